package screen

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"iflow/internal/ui/plain"
	"iflow/internal/ui/terminal/input"
	"iflow/internal/ui/terminal/render"
)

// view fits the question into height lines. The body gets what the rest leaves,
// so that no length of it can push the title or the choices out of sight.
func (d *dialog) view(t *render.Theme, width, height int) ([]string, *tea.Cursor) {
	const frameLines, leastBody = 2, 2
	inner := max(width-4, 4)
	field, cursor := d.field(t, inner)
	var notes []string
	if d.Notes != nil {
		notes = d.Notes(t, inner)
	}
	room := height - frameLines - len(field) - 1
	choices := d.choices(t, inner, max(1, min(maxNumbered+1, room-leastBody-min(len(notes), 2))))
	room -= len(choices)
	notes = notes[:max(0, min(len(notes), room-leastBody))]
	room -= len(notes)

	gap := []string{""}
	if room < 8 {
		gap = nil
	}
	var lines []string
	for _, part := range [][]string{d.visibleBody(t, inner, room-3*len(gap)), notes} {
		if len(part) > 0 {
			lines = slices.Concat(lines, part, gap)
		}
	}
	if cursor != nil {
		cursor.Y += len(lines) + 1
	}
	lines = slices.Concat(lines, field, choices, gap, []string{t.Muted.Render(d.hint())})
	border := t.Warn
	if d.Expected {
		border = t.Accent
	}
	return render.Frame(t, border, plain.Line(d.Title, inner), lines, width), cursor
}

func (d *dialog) visibleBody(t *render.Theme, width, room int) []string {
	if d.Body == nil {
		return nil
	}
	if d.bodyWidth != width {
		d.body, d.bodyWidth = d.Body(t, width), width
	}
	if len(d.body) <= room {
		return d.body
	}
	d.page = max(room-1, 1)
	d.scroll = max(0, min(d.scroll, len(d.body)-d.page))
	end := d.scroll + d.page
	place := fmt.Sprintf("Lines %d to %d of %d: PgDn and PgUp show the rest", d.scroll+1, end, len(d.body))
	return append(slices.Clone(d.body[d.scroll:end]), t.Warn.Bold(true).Render(place))
}

func (d *dialog) field(t *render.Theme, width int) ([]string, *tea.Cursor) {
	if len(d.Choices) > 0 && !d.takesText() {
		return nil, nil
	}
	shown := d.text
	if d.Secret {
		shown = input.Buffer{}
		shown.Set(strings.Repeat("*", utf8.RuneCountInString(d.text.Text())))
	}
	rows, x, y := shown.Layout(width-2, 3)
	if shown.Text() == "" && len(d.Choices) > 0 {
		rows[0] = t.Muted.Render("Type to search")
	} else if shown.Text() == "" {
		rows[0] = t.Muted.Render(plain.Line(d.Placeholder, width-2))
	}
	return render.Hang(t.Accent.Render("> "), rows), tea.NewCursor(x+4, y)
}

func (d *dialog) choices(t *render.Theme, width, room int) (lines []string) {
	matches := d.matches()
	first, last := window(d.selected, len(matches), room)
	for at := first; at < last; at++ {
		i := matches[at]
		label := plain.Line(d.Choices[i].Label, width)
		if d.Several && slices.Contains(d.picked, i) {
			label = "[x] " + label
		} else if d.Several {
			label = "[ ] " + label
		}
		if len(d.Choices) <= maxNumbered {
			label = fmt.Sprintf("%d. %s", i+1, label)
		}
		if !d.armed {
			label = t.Muted.Render(label)
		}
		lines = append(lines, pointAt(t, label, d.armed && at == d.selected)+"  "+t.Muted.Render(plain.Line(d.Choices[i].Detail, width)))
	}
	return lines
}

func (d *dialog) hint() string {
	switch {
	case !d.armed && d.waits > 1:
		return "What you type still goes to your message; pause to answer"
	case !d.armed:
		return ""
	case d.Several:
		return "Space picks, Enter answers, Esc cancels"
	}
	return "Enter answers, Esc cancels"
}
