package task

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"iflow/internal/host/egress"
	"iflow/internal/host/egress/remotes"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/session"
	"iflow/internal/host/workspace"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/store"
	"iflow/runner"
)

// Outcome is what has come of a task.
type Outcome struct {
	// Report is nil if the sandbox was off or never started.
	Report *Report
	// Changes is there also without a report.
	Changes workspace.Changes
	Stats   session.Stats
	// Conversation is the ID of the last one, if the task had a model.
	Conversation string
	// Value is the answer, if it has fitted [Options.Schema].
	Value json.RawMessage
}

// Tally sums up the changes.
func (o Outcome) Tally() stage.Tally {
	files := o.Changes.Files
	return stage.Tally{Files: slices.Concat(files.Added, files.Modified, files.Deleted), Ignored: o.Changes.Ignored.Count() > 0,
		Committed: slices.ContainsFunc(o.Changes.Refs, func(ref store.RefChange) bool { return len(ref.Added) > 0 })}
}

// Lines returns the outcome for a person. They are not safe to show as they are.
func (o Outcome) Lines() (lines []string) {
	if o.Report != nil {
		lines = append(lines, o.Report.String())
	} else if left := stageLines(o.Changes); left != nil {
		lines = append(lines, "not all has left the stage:\n"+strings.Join(left, "\n"))
	}
	if spending := o.Stats.Spending(); spending != "" {
		lines = append(lines, spending)
	}
	if o.Changes.Copy != "" {
		lines = append(lines, "the work is in a copy; see iflow changes diff "+o.Changes.Copy+", then apply or discard it")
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
	// Pushes are all that git has asked for, whatever became of them.
	Pushes []remotes.Push `json:"pushes,omitempty"`

	open bool // whether it had a network of its own
}

func newReport(box *sandbox.Sandbox, changes workspace.Changes) *Report {
	status := statusOf(box)
	return &Report{Provider: status.Provider, Changes: changes, Hidden: append([]string{}, status.Hidden...), Blocked: box.Blocked(),
		Network: box.Gate().Summary(), Pushes: box.Pushes(), open: box.Plan().Network == runner.Open}
}

// Report is that of [Task.Close] for a task that goes on. It lacks what is still in a stage.
func (t *Task) Report(ctx context.Context) *Report {
	t.working.Lock()
	defer t.working.Unlock()
	box := t.box.Load()
	if box == nil || !box.Plan().Provider.Confines {
		return nil
	}
	return newReport(box, t.workspace.SoFar(ctx))
}

// String is one line, and one more for each kind of thing that deserves a look.
func (r *Report) String() string {
	files := r.Files
	summary := []string{Count(files.Count()+r.Ignored.Count(), "file") + " changed"}
	if len(r.Refs) > 0 {
		summary = append(summary, Count(len(r.Refs), "git ref")+" changed")
	} else if len(r.Git) > 0 {
		summary = append(summary, "git's own files changed")
	}
	if len(r.Hidden) > 0 {
		summary = append(summary, Count(len(r.Hidden), "secret")+" hidden")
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
	add("added, and git will not show it", r.Ignored.Shown(r.Ignored.Added))
	add("modified, and git will not show it", r.Ignored.Shown(r.Ignored.Modified))
	add("deleted, and git will not show it", r.Ignored.Shown(r.Ignored.Deleted))
	const maxRefs = 12
	for _, ref := range r.Refs[:min(len(r.Refs), maxRefs)] {
		lines = append(lines, "  "+describeRef(ref))
	}
	if len(r.Refs) > maxRefs {
		lines = append(lines, fmt.Sprintf("  and %d more refs", len(r.Refs)-maxRefs))
	}
	add("changed in git", r.Git)
	add("changed between calls, by a background job or by you", r.Uncertain)
	var reasons []string
	lost := map[string][]string{}
	for _, o := range r.CannotBeUndone {
		if lost[o.Why] == nil {
			reasons = append(reasons, o.Why)
		}
		lost[o.Why] = append(lost[o.Why], o.Path)
	}
	for _, why := range reasons {
		lines = append(lines, fmt.Sprintf("  cannot be undone: %s (%s)", list(lost[why]), why))
	}
	lines = append(lines, stageLines(r.Changes)...)
	add("may run on your machine, so read first", files.RunOnHost)
	add("reached", describeTallies(r.Network.Reached, r.Network.MoreReached))
	add("refused", describeTallies(r.Network.Refused, r.Network.MoreRefused))
	for _, uses := range r.Network.Logins {
		add("the login "+uses.Name+" signed", describeTallies(uses.Used, uses.MoreUsed))
		add("the login "+uses.Name+" could not send", describeTallies(uses.Unsent, uses.MoreUnsent))
		add("the login "+uses.Name+" refused", describeTallies(uses.Refused, uses.MoreRefused))
	}
	for _, push := range r.Pushes {
		lines = append(lines, "  "+push.String())
	}
	for _, cause := range r.Blocked {
		lines = append(lines, "  blocked: "+cause)
	}
	for _, finding := range r.Quarantined[:min(len(r.Quarantined), 20)] {
		lines = append(lines, "  "+finding.String())
	}
	if r.Undo != "" && (len(r.CannotBeUndone) > 0 || slices.ContainsFunc(r.Pushes, remotes.Push.Left)) {
		lines = append(lines, "  to take the rest back: "+r.Undo)
	} else if r.Undo != "" {
		lines = append(lines, "  to take it back: "+r.Undo)
	}
	return strings.Join(lines, "\n")
}

// stageLines says what did not reach the folder.
func stageLines(r workspace.Changes) (lines []string) {
	var reasons []string
	refused := map[string][]string{}
	for _, change := range r.Refused {
		if refused[change.Why] == nil {
			reasons = append(reasons, change.Why)
		}
		refused[change.Why] = append(refused[change.Why], change.Path)
	}
	for _, why := range reasons[:min(len(reasons), 20)] {
		lines = append(lines, fmt.Sprintf("  did not land: %s (%s)", list(refused[why]), why))
	}
	if len(r.Unlanded) > 0 {
		lines = append(lines, "  still in the stage: "+list(r.Unlanded))
	}
	if r.Work != "" {
		lines = append(lines, "  to decide on that: iflow changes diff "+r.Work+", then apply or discard it")
	}
	if len(r.Discarded) > 0 {
		lines = append(lines, "  discarded: "+list(r.Discarded)+" ("+unchanging+")")
	}
	return lines
}

func describeRef(ref store.RefChange) string {
	text := ref.Summary()
	describe := func(label string, commits []store.Commit) {
		const shown = 5
		var subjects []string
		for _, commit := range commits[:min(len(commits), shown)] {
			subjects = append(subjects, strconv.Quote(commit.Subject))
		}
		if len(commits) > shown {
			subjects = append(subjects, "and more")
		}
		if subjects != nil {
			text += "; " + label + ": " + strings.Join(subjects, ", ")
		}
	}
	describe("new commits", ref.Added)
	describe("dropped", ref.Dropped)
	return text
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

// Count returns a number with its noun.
func Count(n int, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
