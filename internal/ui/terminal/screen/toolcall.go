package screen

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/render"
)

// How many lines of output and of a diff are shown before Ctrl+O.
const (
	outputLines = 8
	diffLines   = 24
)

var verbs = map[string]string{
	"read_file": "Read", "read_many_files": "Read", "write_file": "Write", "replace": "Edit", policy.PatchTool: "Edit",
	"list_directory": "List", "glob": "Find", "grep_search": "Search", policy.ShellTool: "Run",
	"write_todos": "To do", policy.AskTool: "Ask", policy.EnterPlanTool: "Plan", policy.ExitPlanTool: "Plan",
	policy.AgentTool: "Agent", policy.SkillTool: "Skill",
}

// toolCall is one call, from its start to its result.
type toolCall struct {
	chat.Call
	subject      string
	diff, output string
	result       chat.Result
	// replayed calls come from a transcript, which does not say whether they failed.
	replayed bool
	// agent is the sub-agent that has made the call, and errand the work of one that it has started.
	agent  string
	errand errand
}

func (c *toolCall) verb() string { return cmp.Or(verbs[c.Name], c.Name) }

// onlyRead reports whether the call could change nothing, and was not denied.
func (c *toolCall) onlyRead() bool {
	call, err := policy.Understand(c.Call)
	return c.result.Failure != chat.Denied && (err != nil || call.Effect == chat.Reads || c.Name == policy.SkillTool)
}

// allow takes the call as it will run, since the person may have changed it.
func (c *toolCall) allow(e session.ToolAllowed) {
	c.Name, c.subject, c.diff = e.Tool, cmp.Or(e.Subject, c.subject), e.Diff
}

func (c *toolCall) heading(t *render.Theme, mark string, width int) string {
	verb, subject := t.Bold.Render(plain.Line(c.verb(), 40)), c.subject
	if c.agent != "" {
		verb = t.Muted.Render(plain.Line(c.agent, 24)+": ") + verb
	}
	var counts string
	if c.Name == policy.AgentTool {
		errand := session.ErrandOf(c.Call)
		subject = errand.Agent + ": " + errand.Prompt
		if c.result.Text != "" && !c.replayed {
			counts = t.Muted.Render("  " + render.Count(c.errand.count, "call"))
		}
	}
	if added, removed := c.result.LinesAdded, c.result.LinesRemoved; added+removed > 0 {
		counts = "  " + t.Good.Render(fmt.Sprint("+", added)) + " " + t.Bad.Render(fmt.Sprint("-", removed))
	}
	return mark + verb + " " + plain.Line(subject, max(width-lipgloss.Width(mark+verb+counts)-1, 1)) + counts
}

func (c *toolCall) running(t *render.Theme, width int) []string {
	lines := []string{c.heading(t, t.Mark(t.Accent, "○", "Running"), width)}
	lines = append(lines, c.errand.view(t, width)...)
	if c.output == "" || t.Spoken {
		return lines
	}
	return append(lines, quoted(t, render.Tail(render.Verbatim(t.Muted, c.output, width-4), outputLines))...)
}

func quoted(t *render.Theme, lines []string) []string { return render.Indent("  "+t.Gutter(), lines) }

// text returns the result without the parts that are meant for the model, and
// whether it tells of a failure.
func (c *toolCall) text() (_ string, failed bool) {
	text := c.result.Text
	// A command's own output comes before its status, so it cannot pass for a note.
	for ending(text) == "" && strings.Contains(text, sandboxNote) {
		text = text[:strings.LastIndex(text, sandboxNote)]
	}
	switch status := ending(text); {
	case c.result.Failure == chat.Denied:
		text, _, _ = strings.Cut(text, " Do not repeat it, or seek")
	case c.Name == policy.AgentTool && c.result.Failure != "":
		text, _, _ = strings.Cut(strings.Replace(text, ": "+context.Canceled.Error(), "", 1), " Its work so far")
	case c.result.Failure == chat.Cancelled:
		text, _, _ = strings.Cut(text, " Make it again if")
		text = strings.Replace(text, ": "+context.Canceled.Error(), "", 1)
	case c.Name == policy.ShellTool && status == "[exit status 0]":
		return strings.TrimSuffix(strings.TrimPrefix(text, "[No output.]\n"), status), false
	case c.Name == policy.ShellTool && status != "":
		return text, true
	}
	return text, c.result.Failure != ""
}

const sandboxNote = "\n\n[sandbox] "

// ending returns the last line of a result, if that says how a command ended.
func ending(text string) string {
	last := text[strings.LastIndexByte(text, '\n')+1:]
	if strings.HasPrefix(last, "[exit status ") || strings.HasPrefix(last, "[signal: ") {
		return last
	}
	return ""
}

func (c *toolCall) mark(t *render.Theme) string {
	switch _, failed := c.text(); {
	case c.result.Failure == chat.Denied:
		return t.Mark(t.Warn, "⊘", "Denied")
	case c.result.Failure == chat.Cancelled:
		return t.Mark(t.Warn, "⊘", "Cancelled")
	case failed:
		return t.Mark(t.Bad, "✗", "Failed")
	case c.replayed:
		return t.Mark(t.Muted, "·", "Earlier")
	}
	return t.Mark(t.Good, "✓", "Done")
}

// brief reports whether the heading says enough.
func (c *toolCall) brief() bool {
	text, failed := c.text()
	speaks := c.Name == policy.ShellTool || c.Name == policy.AskTool
	return !failed && c.diff == "" && c.todos() == nil && (!speaks || text == "")
}

func (c *toolCall) folded(t *render.Theme, width int) []string {
	lines := []string{c.heading(t, c.mark(t), width)}
	more := func(n int) string { return t.Muted.Render("… " + render.Count(n, "more line") + " (Ctrl+O)") }
	switch text, failed := c.text(); {
	case c.brief():
	case c.todos() != nil:
		lines = append(lines, todoList(t, c.todos(), width)...)
	case c.diff != "" && !failed:
		diff := render.Diff(t, c.diff, c.Name == policy.PatchTool, width-2)
		if hidden := len(diff) - diffLines; hidden > 1 {
			diff = append(diff[:diffLines], more(hidden))
		}
		lines = append(lines, render.Indent("  ", diff)...)
	default:
		layout := render.Verbatim
		if c.Name != policy.ShellTool || c.result.Failure == chat.Denied {
			layout = render.Text
		}
		output := layout(t.Muted, text, width-4)
		if hidden := len(output) - outputLines; hidden > 1 {
			output = append([]string{more(hidden)}, output[hidden:]...)
		}
		lines = append(lines, quoted(t, output)...)
	}
	return lines
}

func (c *toolCall) whole(t *render.Theme, width int) []string {
	lines := render.Hang(c.mark(t), render.Verbatim(t.Bold, c.Name+" "+render.Exact(c.subject), width-lipgloss.Width(c.mark(t))))
	if c.diff != "" && c.result.Failure == "" {
		return append(lines, render.Indent("  ", render.Diff(t, c.diff, c.Name == policy.PatchTool, width-2))...)
	}
	return append(lines, quoted(t, render.Verbatim(lipgloss.Style{}, c.result.Text, width-4))...)
}

// todo is an item of the model's to-do list.
type todo struct{ Description, Status string }

// todos returns the list that a call has written, if it has.
func (c *toolCall) todos() []todo {
	if c.Name != "write_todos" || c.result.Failure != "" {
		return nil
	}
	var args struct{ Todos []todo }
	if call, err := policy.Understand(c.Call); err == nil {
		_ = json.Unmarshal([]byte(call.JSON()), &args) // it has been understood
	}
	return args.Todos
}

func inProgress(todos []todo) string {
	for _, item := range todos {
		if item.Status == "in_progress" {
			return item.Description
		}
	}
	return ""
}

func todoList(t *render.Theme, todos []todo, width int) (lines []string) {
	for _, item := range todos {
		mark, style := t.Mark(t.Muted, "□", "pending"), lipgloss.Style{}
		switch item.Status {
		case "in_progress":
			mark, style = t.Mark(t.Accent, "▸", "in progress"), t.Accent
		case "completed":
			mark, style = t.Mark(t.Good, "■", item.Status), t.Muted
		case "cancelled", "blocked":
			mark, style = t.Mark(t.Warn, "⊘", item.Status), t.Muted
		}
		lines = append(lines, render.Marked("  "+mark, style, item.Description, width)...)
	}
	return lines
}
