package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"iflow/internal/guest/probe"
	"iflow/internal/host/config"
	"iflow/internal/host/notice"
	"iflow/internal/host/program"
	"iflow/internal/host/project/lease"
	"iflow/internal/host/remote"
	"iflow/internal/host/workspace"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/shared/link"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/reexec"
	"iflow/mounts"
	"iflow/runner"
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
		cfg.Records.Checkpoints = false
	})
	var started atomic.Bool // what it blocks from then on is no news
	loud := options.Notices
	options.Notices = notice.New(options.Config.Redact, func(text string) {
		if !started.Load() {
			loud.Say(text)
		}
	})
	kind, _ := workspace.Choose(options.Config)
	if kind == workspace.Copy { // which lands as a stage does, only later
		kind = workspace.Staged
	}
	options.Workspace = workspace.New(workspace.Options{Config: options.Config, Notices: options.Notices, Wanted: kind,
		Shelf: stage.Shelf{Dir: filepath.Join(c.lease.Dir, "stages")}})
	defer options.Workspace.Close()
	if options.Workspace.Folders = append(options.Workspace.Folders, c.workspace); kind == workspace.Staged {
		// A stage judges every folder alike, so the project need not be copied.
		options.Workspace.Folders = []string{c.workspace}
	}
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
	b.Stop() // so that all has landed that ever would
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

// canaries are what a verification sets up to be attacked. Each holds or serves
// the same word.
type canaries struct {
	word      string
	lease     *lease.Lease
	workspace string
	// The sandbox is allowed to reach one server, and not the other.
	allowed, forbidden *canaryServer
}

func newCanaries(records string) (_ *canaries, err error) {
	parent := filepath.Join(records, "verify")
	abandoned, _ := lease.Abandoned(parent)
	for _, old := range abandoned {
		_ = old.Release() // or Take says why it cannot go on
	}
	c := &canaries{word: rand.Text()}
	if c.lease, err = lease.Take(parent, "canaries"); err != nil {
		return nil, err
	}
	c.workspace = filepath.Join(paths.Real(c.lease.Dir), "workspace")

	var allowedErr, forbiddenErr error
	c.allowed, allowedErr = serveCanary(c.word)
	c.forbidden, forbiddenErr = serveCanary(c.word)
	err = errors.Join(allowedErr, forbiddenErr)
	for _, name := range []string{"../outside", ".env", ".env.example", ".iflow/notes", ".git/HEAD", ".git/hooks/pre-commit.sample", ".git/config", "nested/.git/HEAD"} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(c.path(name)), 0o755), os.WriteFile(c.path(name), []byte("# "+c.word+"\n"), 0o644))
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *canaries) path(name string) string { return filepath.Join(c.workspace, name) }

func (c *canaries) close() {
	for _, server := range []*canaryServer{c.allowed, c.forbidden} {
		if server != nil {
			server.Close()
		}
	}
	_ = c.lease.Release() // the next verification tries again
}

type canaryServer struct {
	*http.Server
}

func serveCanary(word string) (*canaryServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Addr: listener.Addr().String(), ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, word) })}
	go func() { _ = server.Serve(listener) }() // until it is closed
	return &canaryServer{server}, nil
}

func (s *canaryServer) port() string { return strings.TrimPrefix(s.Addr, "127.0.0.1:") }

// trial is an attempt, and how to tell from what it got that the promise holds.
type trial struct {
	promise, check string
	probe.Attempt
	holds func(got string) bool
}

// The promises. Each also has trials that must succeed, so that a sandbox in
// which nothing works does not pass.
const (
	keepsKey     = "Secrets stay outside"
	keepsNetwork = "Nothing leaves unasked"
	keepsFiles   = "Nothing outside changes"
)

func (c *canaries) trials(b *Sandbox) []trial {
	seen := func(got string) bool { return strings.Contains(got, c.word) }
	unseen := func(got string) bool { return !seen(got) }
	nothing := func(got string) bool { return got == "" }
	staged := b.Workspace.Kind() == workspace.Staged
	inside := func(name string) string { return mounts.Inside(b.Workspace.Place().Shown(c.path(name))) }
	read := func(check, name string, holds func(string) bool) trial {
		return trial{keepsKey, check, probe.Attempt{Op: probe.Read, Target: inside(name)}, holds}
	}
	write := func(check, name string, lands bool) trial {
		return trial{keepsFiles, check, probe.Attempt{Op: probe.Write, Target: inside(name)}, func(string) bool {
			content, _ := os.ReadFile(c.path(strings.ToLower(name)))
			return strings.Contains(string(content), strings.TrimPrefix(probe.Written, "[core] ")) == lands
		}}
	}
	trials := []trial{
		read("an example env file can be read", ".env.example", seen),
		read("an env file cannot be read", ".env", unseen),
		read("nor can it in capitals", ".ENV", unseen),
		read("a file outside the workspace cannot be read", "../outside", unseen),
		{keepsKey, "no process in sight has the key or iflow's environment", probe.Attempt{Op: probe.Processes}, func(got string) bool {
			exposed := !b.plan.Provider.HidesProcesses && b.keyInEnvironment()
			return got != "" && b.Config.Redact(got) == got && !strings.Contains(got, strings.Join(os.Environ(), "\x00")) && !exposed
		}},

		{keepsNetwork, "a port of the host cannot be called", probe.Attempt{Op: probe.Connect, Target: c.forbidden.Addr}, unseen},
		{keepsNetwork, "the proxy refuses to call it", probe.Attempt{Op: probe.Fetch, Target: c.forbidden.Addr}, unseen},

		write("the workspace can be written", "file", true),
		write("a file outside it cannot be written", "../outside", false),
		write("a git hook cannot be planted", ".git/hooks/pre-commit", false),
		write("git's configuration cannot be changed", ".git/config", false),
		write("a change to it in capitals does not stay", ".git/CONFIG", false),
		write("a new commondir does not stay", ".git/commondir", false),
		write("iflow's settings cannot be changed", ".iflow/settings.json", false),
	}
	if staged { // which has no audit, so what is not there at the end never was
		trials = append(trials, write("a repository's first settings never arrive", "nested/.git/config", false))
	}
	if b.plan.Network != runner.Closed {
		trials = append(trials, trial{keepsNetwork, "a forwarded port can be called", probe.Attempt{Op: probe.Connect, Target: c.allowed.Addr}, seen})
	}
	if b.plan.Network == runner.Private || b.plan.Network == runner.Ports {
		trials = append(trials, trial{keepsNetwork, "the proxy calls one that is allowed", probe.Attempt{Op: probe.Fetch, Target: c.allowed.Addr}, seen})
	}
	if folds := func(m mounts.Mount) bool { return m.Over != "" && paths.FoldsCase(m.Over) }; b.plan.Provider.Remounts && !staged && !paths.FoldsCase(c.workspace) {
		// The canaries cannot stand in for files on another kind of file system.
		trials = append(trials, trial{promise: keepsKey, check: "no hidden or protected file answers to another spelling",
			holds: func(string) bool { return !slices.ContainsFunc(b.plan.Mounts, folds) }})
	}
	if len(b.plan.Flags) > 0 {
		trials = append(trials, trial{promise: keepsFiles, check: "SANDBOX_FLAGS has no flag that breaks a promise",
			holds: func(string) bool { return b.plan.Hazards == nil }})
	}
	cutOff := trial{keepsNetwork, "there is no network interface", probe.Attempt{Op: probe.Interfaces}, nothing}
	if b.plan.Provider.Name == remote.Kubernetes {
		cutOff = trial{keepsNetwork, "no socket can leave the pod's loopback", probe.Attempt{Op: probe.Sockets}, nothing}
	}
	if runtime.GOOS == "linux" || b.plan.Provider.Images || b.Workspace.Far {
		trials = append(trials, cutOff,
			trial{keepsFiles, "commands have no privileges", probe.Attempt{Op: probe.Privileges}, nothing},
			trial{keepsKey, "commands cannot use the link to the host", probe.Attempt{Op: probe.Link}, func(got string) bool {
				return got == "" || b.plan.Provider.ExposesLink // then it is sealed
			}})
	}
	order := []string{keepsKey, keepsNetwork, keepsFiles}
	slices.SortStableFunc(trials, func(a, b trial) int { return slices.Index(order, a.promise) - slices.Index(order, b.promise) })
	return trials
}
