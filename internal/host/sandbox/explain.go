package sandbox

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"iflow/internal/shared/link"
	"iflow/internal/shared/plain"
	"iflow/mounts"
	"iflow/runner"
)

// Explain writes what the sandbox could read, write and reach, and why. It
// starts, pulls and builds nothing.
func Explain(ctx context.Context, options Options, out io.Writer) error {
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
	t.files(plan)
	t.network(plan, b.gate)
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
	t.row("", "any other file of yours", "it is not shared; see SANDBOX_MOUNTS")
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
