package screen

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/input"
	"iflow/internal/ui/terminal/render"
)

const maxInputRows = 10

// composer is the box in which the person writes.
type composer struct {
	input.Buffer
	vim               *input.Vim // nil unless it is wanted
	shell             bool       // whether lines are commands for the sandbox
	staying           bool       // whether that outlasts the next line
	prompts, commands input.History
	completion        completion
	pastes            pastes
}

func (c *composer) useVim(on bool) {
	if !on {
		c.vim = nil
	} else if c.vim == nil {
		c.vim = new(input.Vim)
	}
}

func (c *composer) vimMode() string {
	switch {
	case c.vim == nil:
		return ""
	case c.vim.Normal:
		return "NORMAL"
	}
	return "INSERT"
}

func (c *composer) history() *input.History {
	if c.shell {
		return &c.commands
	}
	return &c.prompts
}

// takeBack puts lines before the text, and returns those that it cannot. A command
// goes only into an empty input: joined to a prompt, it would run that.
func (c *composer) takeBack(lines []string) (left []string) {
	var prompts []string
	for _, line := range lines {
		switch draft := c.Text(); {
		case line == "":
		case isCommand(line) || isCommand(draft) || c.shell && draft != "":
			left = append(left, line)
		default:
			prompts = append(prompts, line)
		}
	}
	switch {
	case prompts != nil:
		c.shell = false
		c.Set(strings.TrimSuffix(strings.Join(append(prompts, c.Text()), "\n"), "\n"))
	case left != nil && c.Text() == "":
		var command string
		command, c.shell = strings.CutPrefix(left[0], "!")
		c.Set(command)
		left = left[1:]
	default:
		return left
	}
	c.completion.dismiss(c.Before())
	return left
}

func isCommand(line string) bool { return strings.HasPrefix(line, "/") || strings.HasPrefix(line, "!") }

// intercept reports whether the list of completions or vim has used a key that
// would otherwise mean something to the screen.
func (c *composer) intercept(key tea.KeyPressMsg) bool {
	return c.completion.key(&c.Buffer, key) || c.vim != nil && c.vim.Key(&c.Buffer, key)
}

func (c *composer) key(key tea.KeyPressMsg) {
	switch name, empty := key.String(), c.Text() == ""; {
	case name == "!" && empty:
		c.shell, c.staying = !c.shell, false
	case name == "backspace" && empty:
		c.shell = false
	case name == "backspace" && c.pastes.labelAtEnd(c.Before()) != "":
		c.Replace(len(c.pastes.labelAtEnd(c.Before())), "")
	case name == "ctrl+j" || key.Code == tea.KeyEnter:
		c.Insert("\n")
	case name == "ctrl+r":
		c.completion = completion{searching: true, asked: "\n"}
	case c.Key(key):
	case name == "up" || name == "ctrl+p":
		c.recall(1)
	case name == "down" || name == "ctrl+n":
		c.recall(-1)
	}
}

func (c *composer) recall(steps int) {
	c.history().Move(&c.Buffer, steps)
	c.completion.dismiss(c.Before())
}

// enter takes the line out, unless a backslash continues it.
func (c *composer) enter() string {
	if strings.HasSuffix(c.Before(), `\`) {
		c.Replace(1, "\n")
		return ""
	}
	shown := strings.TrimSpace(c.Text())
	line := strings.TrimSpace(c.pastes.unfold(shown))
	if c.Set(""); line == "" {
		c.staying = c.shell
		return ""
	}
	if c.vim != nil {
		*c.vim = input.Vim{}
	}
	if c.history().Add(line); c.shell {
		c.shell = c.staying
		return "!" + line
	}
	// A paste may begin so, as Markdown does with a picture, and its label did not show that.
	if line[0] == '!' && shown[0] != '!' {
		return " " + line
	}
	return line
}

func (c *composer) view(t *render.Theme, busy bool, width, height int) ([]string, *tea.Cursor) {
	prompt, border, title, placeholder := t.Accent.Render("> "), t.Muted, "", "Ask anything, @ for files, / for commands, ! for the shell"
	if busy {
		placeholder = "Enter steers the work, Tab queues a line for afterwards"
	}
	if c.shell {
		prompt, border, title, placeholder = t.Warn.Render("$ "), t.Warn, "Shell command", "Type one, or press Enter to stay in the shell"
		if c.staying {
			title, placeholder = "Shell mode", "Esc goes back to the conversation"
		}
	}
	if c.completion.searching {
		title, placeholder = "Search the history", ""
	}
	list := c.completion.view(t, width, height/3)
	if list != nil {
		list = append(list, "")
	}
	rows, x, y := c.Layout(width-6, max(1, min(maxInputRows, height-len(list)-4)))
	if c.Text() == "" && !t.Spoken {
		rows[0] = t.Muted.Render(placeholder)
	}
	cursor := tea.NewCursor(x+2+lipgloss.Width(prompt), y+1)
	if c.vim != nil && !c.vim.Normal {
		cursor.Shape = tea.CursorBar
	}
	return append(render.Frame(t, border, title, render.Hang(prompt, rows), width), list...), cursor
}

const maxSuggestions = 8

// Suggestion is a way to go on with what is being typed.
type Suggestion struct {
	// Text takes the place of Typed, which ends at the cursor.
	Text, Typed string
	Detail      string
}

// completion is the list under the input: suggestions, or lines of the history.
type completion struct {
	asked     string // the text that was last looked up
	answered  string // the text that items are for
	items     []Suggestion
	selected  int
	searching bool
}

// dismiss closes the list until the text changes.
func (c *completion) dismiss(before string) { *c = completion{asked: before} }

// complete looks up the text before the cursor, if that has changed.
func (m *model) complete() {
	c, before := &m.composer.completion, m.composer.Before()
	switch {
	case before == c.asked:
	case c.searching:
		*c = completion{asked: before, answered: before, searching: true}
		for _, line := range m.composer.history().Search(before) {
			c.items = append(c.items, Suggestion{Text: line, Typed: before})
		}
	case m.composer.shell || !strings.ContainsAny(before, "/@"):
		c.dismiss(before)
	default:
		c.asked = before
		m.do(func() tea.Msg {
			items := m.driver.Suggest(m.ctx, before)
			return change(func(*model) {
				if c.asked == before && !c.searching {
					*c = completion{asked: before, answered: before, items: items}
				}
			})
		})
	}
}

// key reports whether the list has used a key.
func (c *completion) key(b *input.Buffer, key tea.KeyPressMsg) bool {
	name := key.String()
	if name == "esc" && (c.searching || len(c.items) > 0) {
		c.dismiss(b.Before())
		return true
	}
	if len(c.items) == 0 || c.answered != b.Before() {
		return c.searching && name == "enter"
	}
	switch item := c.items[c.selected]; name {
	case "up", "ctrl+p":
		c.selected = (c.selected + len(c.items) - 1) % len(c.items)
	case "down", "ctrl+n", "ctrl+r":
		c.selected = (c.selected + 1) % len(c.items)
	case "tab", "enter":
		if name == "enter" && !c.searching && c.selected == 0 && (item.Typed == "" || item.Typed == strings.TrimSpace(item.Text)) {
			return false // it is complete, so Enter sends it
		}
		if b.Replace(len(item.Typed), item.Text); c.searching {
			c.dismiss(b.Before())
		}
	default:
		return false
	}
	return true
}

func (c *completion) view(t *render.Theme, width, height int) (lines []string) {
	first, last := window(c.selected, len(c.items), max(1, min(height, maxSuggestions)))
	column := 0
	for _, item := range c.items[first:last] {
		column = max(column, ansi.StringWidth(plain.Line(item.Text, width-4)))
	}
	for i := first; i < last; i++ {
		text := plain.Line(c.items[i].Text, width-4)
		detail := strings.Repeat(" ", column+2-ansi.StringWidth(text)) + t.Muted.Render(plain.Line(c.items[i].Detail, width))
		lines = append(lines, "  "+pointAt(t, text, i == c.selected)+detail)
	}
	if hidden := len(c.items) - len(lines); hidden > 0 {
		lines = append(lines, t.Muted.Render(fmt.Sprintf("    … and %d more", hidden)))
	}
	return lines
}

// window returns the part of a list to show, so that the selected item is in it.
func window(selected, length, room int) (first, last int) {
	first = max(0, min(selected-room/2, length-room))
	return first, min(length, first+room)
}

func pointAt(t *render.Theme, text string, selected bool) string {
	switch {
	case !selected:
		return "  " + text
	case t.Spoken:
		return "> " + text
	}
	return t.Accent.Bold(true).Render("▸ " + text)
}
