package screen

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/input"
	"iflow/internal/ui/terminal/render"
)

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
