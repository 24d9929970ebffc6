package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"text/tabwriter"

	"iflow/internal/guest/probe"
	"iflow/internal/host/config"
	"iflow/internal/host/notice"
	"iflow/internal/host/program"
	"iflow/internal/host/workspace"
	"iflow/internal/shared/link"
	"iflow/internal/shared/reexec"
)

// Verification is how the sandbox has stood up to a try at each promise.
type Verification struct {
	Provider string    `json:"provider"`
	OK       bool      `json:"ok"`
	Checks   []Outcome `json:"checks"`
}

// Outcome is the result of one check.
type Outcome struct {
	Promise string `json:"promise"`
	Check   string `json:"check"`
	OK      bool   `json:"ok"`
}

// Verify starts the real sandbox, with a folder of canaries beside the workspace,
// and has a probe in it try to break each promise. It aims at nothing but files
// and loopback listeners of its own.
func Verify(ctx context.Context, options Options) (*Verification, error) {
	c, err := newCanaries(options.Config.Project.Record(""))
	if err != nil {
		return nil, err
	}
	defer c.close()
	options.Config = options.Config.With(func(cfg *config.Config) {
		cfg.Flags.ForwardPorts = append(slices.Clone(cfg.Flags.ForwardPorts), c.allowed.port())
	})
	var started atomic.Bool // what it blocks from then on is no news
	loud := options.Notices
	options.Notices = notice.New(options.Config.Redact, func(text string) {
		if !started.Load() {
			loud.Say(text)
		}
	})
	options.Workspace = workspace.New(workspace.Options{Config: options.Config, Notices: options.Notices})
	options.Workspace.Folders = append(options.Workspace.Folders, c.workspace)
	b, err := Start(ctx, options)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	started.Store(true)

	trials := c.trials(b)
	got, err := b.probe(ctx, trials)
	if err != nil {
		return nil, fmt.Errorf("the probe could not run: %w", err)
	}
	v := &Verification{Provider: b.plan.Provider.Name, OK: true}
	for i, trial := range trials {
		v.Checks = append(v.Checks, Outcome{trial.promise, trial.check, trial.holds(got[i])})
		v.OK = v.OK && v.Checks[i].OK
	}
	return v, nil
}

// probe makes the trials' attempts in the sandbox, and returns what each got.
func (b *Sandbox) probe(ctx context.Context, trials []trial) (got []string, err error) {
	var attempts []probe.Attempt
	for _, trial := range trials {
		attempts = append(attempts, trial.Attempt)
	}
	request, _ := json.Marshal(attempts) // it is plain data
	argv := slices.Clone(b.plan.Process.Args)
	argv[len(argv)-1] = reexec.Probe

	var answer bytes.Buffer
	var complaint program.Tail
	status, err := b.Exec(ctx, link.Command{Argv: argv}, link.Stdio{In: bytes.NewReader(request), Out: &answer, Err: &complaint})
	if err != nil {
		return nil, err
	}
	// The last line is the probe's; sandbox.bashrc may have printed others.
	lines := strings.Split(strings.TrimSpace(answer.String()), "\n")
	if json.Unmarshal([]byte(lines[len(lines)-1]), &got) != nil || len(got) != len(trials) {
		return nil, fmt.Errorf("exit status %d: %s", status, complaint.Lines(3))
	}
	return got, nil
}

// WriteTable prints the verification for people.
func (v *Verification) WriteTable(out io.Writer) error {
	t := table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	for _, outcome := range v.Checks {
		t.row(map[bool]string{true: "ok", false: "FAILED"}[outcome.OK], outcome.Promise, outcome.Check)
	}
	t.heading(fmt.Sprintf("Provider %s %s.", v.Provider, map[bool]string{true: "keeps every promise", false: "does not keep every promise"}[v.OK]))
	return t.Flush()
}
