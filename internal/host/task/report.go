package task

import (
	"fmt"
	"strconv"
	"strings"

	"iflow/internal/host/egress"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/session"
	"iflow/internal/host/workspace"
	"iflow/runner"
)

// Outcome is what has come of a task.
type Outcome struct {
	// Report is nil if the sandbox was off or never started.
	Report *Report
	Stats  session.Stats
	// Copy names the private copy that has the work, if there is one.
	Copy string
}

// Lines returns the outcome for a person. They are not safe to show as they are.
func (o Outcome) Lines() (lines []string) {
	if o.Report != nil {
		lines = append(lines, o.Report.String())
	}
	if spending := o.Stats.Spending(); spending != "" {
		lines = append(lines, spending)
	}
	if o.Copy != "" {
		lines = append(lines, "the work is in a copy; see iflow changes diff "+o.Copy+", then apply or discard it")
	}
	return lines
}

// Report is what a sandbox has done, for the person who comes back to it.
type Report struct {
	Provider string `json:"provider"`
	workspace.Changes
	// Hidden is the secrets that it could not read.
	Hidden []string `json:"hidden"`
	// Blocked is the refusals that showed in the output of commands.
	Blocked []string       `json:"blocked"`
	Network egress.Summary `json:"network"`

	open bool // whether it had a network of its own
}

func newReport(box *sandbox.Sandbox, changes workspace.Changes) *Report {
	status := statusOf(box)
	return &Report{Provider: status.Provider, Changes: changes, Hidden: append([]string{}, status.Hidden...), Blocked: box.Blocked(),
		Network: box.Gate().Summary(), open: box.Plan().Network == runner.Open}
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
	for _, finding := range r.Quarantined[:min(len(r.Quarantined), 20)] {
		lines = append(lines, "  "+finding.String())
	}
	if r.Checkpoint != "" && len(files.Added)+len(files.Modified)+len(files.Deleted) > 0 {
		lines = append(lines, "  to take it back: iflow undo")
	}
	return strings.Join(lines, "\n")
}

func describeTallies(tallies []egress.Tally, more int) (parts []string) {
	for _, tally := range tallies {
		parts = append(parts, fmt.Sprintf("%s (%d)", tally.Destination, tally.Count))
	}
	if more > 0 {
		parts = append(parts, fmt.Sprintf("others (%d)", more))
	}
	return parts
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
