package sandbox

import (
	"fmt"
	"strconv"
	"strings"

	"iflow/internal/host/egress"
	"iflow/internal/host/workspace/audit"
	"iflow/mounts"
	"iflow/runner"
)

// Report is what a sandbox has done, for the person who comes back to it.
type Report struct {
	Provider string        `json:"provider"`
	Files    audit.Changes `json:"files"`
	// Hidden is the secrets that it could not read.
	Hidden []string `json:"hidden"`
	// Blocked is the refusals that showed in the output of commands.
	Blocked     []string        `json:"blocked"`
	Quarantined []audit.Finding `json:"quarantined"`
	Network     egress.Summary  `json:"network"`
	// Checkpoint, if set, is the workspace before the run.
	Checkpoint string `json:"checkpoint,omitempty"`

	open bool // whether it had a network of its own
}

func (r *Report) complete(plan *runner.Plan, changes audit.Changes) {
	r.Provider, r.Files, r.Hidden, r.open = plan.Provider.Name, changes, []string{}, plan.Network == runner.Open
	for _, mount := range plan.View.Mounts {
		if mount.Role == mounts.Hidden {
			r.Hidden = append(r.Hidden, relative(mount.Destination, plan.Process.Cwd))
		}
	}
	r.Blocked, r.Quarantined = append([]string{}, r.Blocked...), append([]audit.Finding{}, r.Quarantined...)
}

// String is one line, and one more for each kind of thing that deserves a look.
func (r *Report) String() string {
	files := r.Files
	summary := []string{count(len(files.Added)+len(files.Modified)+len(files.Deleted), "file") + " changed"}
	if len(r.Hidden) > 0 {
		summary = append(summary, count(len(r.Hidden), "secret")+" hidden")
	}
	if r.open {
		summary = append(summary, "the network was open")
	}
	lines := []string{fmt.Sprintf("%s sandbox: %s", r.Provider, strings.Join(summary, ", "))}
	add := func(label string, names []string) {
		if len(names) > 0 {
			lines = append(lines, fmt.Sprintf("  %s: %s", label, list(names)))
		}
	}
	add("added", files.Added)
	add("modified", files.Modified)
	add("deleted", files.Deleted)
	add("may run on your machine, so read first", files.RunOnHost)
	add("reached", describeTallies(r.Network.Reached, r.Network.MoreReached))
	add("refused", describeTallies(r.Network.Refused, r.Network.MoreRefused))
	for _, cause := range r.Blocked {
		lines = append(lines, "  blocked: "+cause)
	}
	for _, finding := range r.Quarantined[:min(len(r.Quarantined), maxBlocks)] {
		lines = append(lines, "  "+finding.String())
	}
	if r.Checkpoint != "" && len(files.Added)+len(files.Modified)+len(files.Deleted) > 0 {
		lines = append(lines, "  to take it back: iflow undo")
	}
	return strings.Join(lines, "\n")
}

// list joins the first few names. One that could pass for something else is quoted.
func list(names []string) string {
	const shown = 12
	var parts []string
	for _, name := range names[:min(len(names), shown)] {
		if quoted := strconv.Quote(name); quoted != `"`+name+`"` || strings.Contains(name, ", ") {
			name = quoted
		}
		parts = append(parts, name)
	}
	if len(names) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(parts, ", ")
}

func count(n int, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
