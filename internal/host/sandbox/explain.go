package sandbox

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"iflow/internal/host/config"
	"iflow/internal/host/workspace"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/link"
	"iflow/internal/shared/plain"
	"iflow/internal/shared/words"
	"iflow/mounts"
	"iflow/runner"
)

// Explain writes what the sandbox could read, write and reach, and why. It
// starts, pulls and builds nothing.
func Explain(ctx context.Context, options Options, out io.Writer) error {
	kind, why := workspace.Choose(options.Config)
	options.Workspace = workspace.New(workspace.Options{Config: options.Config, Notices: options.Notices, Wanted: kind, Rehearse: true})
	b, plan, err := prepare(ctx, options, true)
	if err != nil {
		return err
	}
	defer plan.Close()
	setup, err := b.setup(plan)
	if err != nil {
		return failedStart(ctx, err)
	}

	t := table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	choice, _ := b.Config.Get("sandbox") // the key is our own
	t.row("Provider", plan.Provider.Name, fmt.Sprintf("%s (%s)", plan.Choice, choice.Origin))
	if !plan.Provider.Confines {
		t.row("", "", "commands can read, write and reach whatever you can")
		return t.Flush()
	}
	if plan.Image != "" {
		t.row("Image", plan.Image, "its programs, read-only")
	}
	user := plan.Process.User
	t.row("User", fmt.Sprintf("%s (%d:%d)", user.Username, user.UID, user.GID), "no capabilities, and no way to gain any")
	t.row("Folder", b.Config.Trust.Level.String(), b.Config.Trust.Origin)
	t.row("Workspace", string(kind), why)
	t.files(plan)
	t.network(plan, b.gate)
	t.logins(b.gate)
	t.remembered(b.Config)
	t.variables(setup)
	return t.Flush()
}

type table struct{ *tabwriter.Writer }

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = plain.Line(cell, 400)
	}
	fmt.Fprintln(t, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

func (t table) heading(title string) { fmt.Fprintf(t, "\n%s\n", title) }

func (t table) files(plan *runner.Plan) {
	section := func(title string, wanted func(mounts.Mount) bool) {
		t.heading(title)
		for _, m := range plan.Mounts {
			if name := m.Destination; wanted(m) {
				if m.Role == mounts.Shared && m.Source != name {
					name += " (" + m.Source + ")"
				}
				t.row("", name, m.Why)
			}
		}
	}
	system := func(m mounts.Mount) bool { return m.Type != "bind" && m.Type != "tmpfs" }
	section("Can write", mounts.Mount.Writable)
	section("Can only read", func(m mounts.Mount) bool { return !m.Writable() && m.Role != mounts.Hidden && !system(m) })
	if slices.ContainsFunc(plan.Mounts, system) {
		t.row("", "/usr and parts of /etc", "the system's programs")
	}
	section("Cannot read", func(m mounts.Mount) bool { return m.Role == mounts.Hidden })
	t.row("", "any other file of yours", "it is not shared; see --mount")
}

func (t table) remembered(cfg *config.Config) {
	hosts, _ := cfg.Project.Hosts() // the gate has read them
	if len(cfg.Answers)+len(hosts) == 0 {
		return
	}
	t.heading("Remembered for this project")
	for _, grant := range cfg.Answers {
		t.row("", string(grant.Kind)+" "+grant.Name(), "iflow sandbox forget "+words.Join([]string{grant.Name()}))
	}
	for _, host := range hosts {
		t.row("", "allow "+host, "iflow sandbox forget "+words.Join([]string{host}))
	}
}

func (t table) variables(setup link.Setup) {
	var names []string
	for _, entry := range setup.Env {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	t.heading("Variables")
	fmt.Fprintf(t, "  %s\n", plain.Text(strings.Join(slices.Compact(names), " ")))
}

func (b *Sandbox) debug(format string, args ...any) {
	if b.Config.Debug {
		fmt.Fprintln(b.Progress, "iflow: debug:", plain.Text(b.Config.Redact(fmt.Sprintf(format, args...))))
	}
}

// describeLaunch prints, when debugging, all that is about to be started.
func (b *Sandbox) describeLaunch(plan *runner.Plan, setup link.Setup) {
	if !b.Config.Debug {
		return
	}
	b.debug("provider: %s, because %s", plan.Provider.Name, plan.Choice)
	if plan.Image != "" {
		b.debug("image: %s", plan.Image)
	}
	for _, command := range plan.Commands() {
		shown := make([]string, len(command))
		for i, word := range command {
			shown[i] = redactVariable(word)
		}
		b.debug("launch: %s", words.Join(shown))
	}
	user := plan.Process.User
	b.debug("user: %s (%d:%d)", user.Username, user.UID, user.GID)
	for _, mount := range plan.Mounts {
		b.debug("mount: %s from %s, %s: %s", mount.Destination, mount.Source, access(mount), mount.Why)
	}
	for _, entry := range setup.Env {
		b.debug("env: %s", redactVariable(entry))
	}
}

var (
	secretVariable = lazy.Regexp(`(?is)^((?:--env=|-e)?\w*(?:TOKEN|SECRET|PASS|KEY|AUTH|CRED|PRIVATE)\w*=).+`)
	urlPassword    = lazy.Regexp(`://[^/\s]*@`)
)

// redactVariable hides the value of a NAME=value that looks like a secret, and
// the password in any URL.
func redactVariable(entry string) string {
	if !strings.HasPrefix(entry, "GIT_AUTHOR_") {
		entry = secretVariable().ReplaceAllString(entry, "${1}[redacted]")
	}
	return urlPassword().ReplaceAllString(entry, "://[redacted]@")
}

// stopwatch reports how long each step takes.
type stopwatch struct {
	last   time.Time
	report func(format string, args ...any)
}

func newStopwatch(report func(string, ...any)) *stopwatch { return &stopwatch{time.Now(), report} }

func (s *stopwatch) lap(step string) {
	now := time.Now()
	s.report("timing: %s took %v", step, now.Sub(s.last).Round(100*time.Microsecond))
	s.last = now
}
