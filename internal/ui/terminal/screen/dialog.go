package screen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/input"
	"iflow/internal/ui/terminal/render"
)

// maxNumbered is how many choices get a digit. Longer lists are searched by typing.
const maxNumbered = 9

// Question is something to ask the person. Without choices it asks for a text.
type Question struct {
	Title string
	// Body scrolls if it must. Notes stay in sight below it.
	Body, Notes render.Block
	Choices     []Choice
	Default     int
	// Several lets any number of the choices be picked.
	Several bool

	// Text is what the field starts with, Placeholder what it shows when empty.
	Text, Placeholder string
	Secret            bool

	// Expected marks a question that the person has just asked for and that
	// grants nothing. Unless they have typed on since, it takes keys at once and
	// rings no bell.
	Expected bool
}

// Choice is one answer on offer.
type Choice struct {
	Label, Detail string
	// Edits marks the choice that the editor's keys pick.
	Edits bool
}

// Answer is the index of a choice, those of several, or a text.
type Answer struct {
	Index  int
	Picked []int
	Text   string
}

// dialog is a question with the state of its answer.
type dialog struct {
	Question
	reply chan Answer
	armed bool
	waits int
	// wary is set while the person seems to be writing a message. No choice is
	// selected then, and no single key answers.
	wary bool

	text     input.Buffer // the answer, or the search among the choices
	selected int          // among the matches
	picked   []int

	body         []string // laid out for bodyWidth
	bodyWidth    int
	scroll, page int
}

func newDialog(q Question) *dialog {
	d := &dialog{Question: q, reply: make(chan Answer, 1), selected: max(q.Default, 0)}
	d.text.Set(q.Text)
	return d
}

func (d *dialog) takesText() bool {
	return d.armed && (len(d.Choices) == 0 || len(d.Choices) > maxNumbered && !d.Several)
}

// isWriting reports whether a key is text that means nothing to the question.
func (d *dialog) isWriting(key tea.KeyPressMsg) bool {
	digit, _ := strconv.Atoi(key.Text)
	picks := 1 <= digit && digit <= len(d.Choices) || d.Several && key.Text == " "
	return !d.Expected && !d.takesText() && !picks && (key.Text != "" || key.Code == tea.KeyBackspace)
}

// matches returns the indexes of the choices that fit the search.
func (d *dialog) matches() (indexes []int) {
	query := strings.ToLower(d.text.Text())
	for i, choice := range d.Choices {
		if strings.Contains(strings.ToLower(choice.Label+" "+choice.Detail), query) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (d *dialog) key(key tea.KeyPressMsg) (_ Answer, done bool) {
	matches := d.matches()
	digit, _ := strconv.Atoi(key.Text)
	switch name := key.String(); {
	case name == "pgdown":
		d.scroll += d.page
	case name == "pgup":
		d.scroll -= d.page
	case name == "enter" && len(d.Choices) == 0:
		return Answer{Text: strings.TrimSpace(d.text.Text())}, true
	case name == "enter" && len(matches) > 0 && !d.wary:
		slices.Sort(d.picked)
		return Answer{Index: matches[d.selected], Picked: d.picked}, true
	case d.wary && slices.Contains([]string{"up", "ctrl+p", "down", "ctrl+n"}, name):
		d.wary = false
	case name == "up" || name == "ctrl+p":
		d.selected = max(d.selected-1, 0)
	case name == "down" || name == "ctrl+n":
		d.selected = max(0, min(d.selected+1, len(matches)-1))
	case name == "ctrl+x" || name == "ctrl+g":
		i := slices.IndexFunc(d.Choices, func(c Choice) bool { return c.Edits })
		return Answer{Index: i}, i >= 0
	case d.takesText():
		if d.text.Key(key) {
			d.selected, d.wary = 0, false
		}
	case name == "space" && d.Several:
		d.toggle(d.selected)
	case digit < 1 || digit > len(d.Choices):
	case d.Several:
		d.toggle(digit - 1)
	case d.wary:
		d.selected, d.wary = digit-1, false
	default:
		return Answer{Index: digit - 1}, true
	}
	return Answer{}, false
}

func (d *dialog) toggle(index int) {
	d.wary = false
	if i := slices.Index(d.picked, index); i >= 0 {
		d.picked = slices.Delete(d.picked, i, i+1)
	} else {
		d.picked = append(d.picked, index)
	}
}

// view fits the question into height lines. The body gets what the rest leaves,
// so that no length of it can push the title or the choices out of sight.
func (d *dialog) view(t *render.Theme, width, height int) ([]string, *tea.Cursor) {
	const frameLines, leastBody, spaciousBody = 2, 3, 20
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
	if d.lay(t, inner); room < min(len(d.body)+4, spaciousBody) {
		gap = nil
	}
	lines := gap
	for _, part := range [][]string{d.visibleBody(t, room-4*len(gap)), notes} {
		if len(part) > 0 {
			lines = slices.Concat(lines, part, gap)
		}
	}
	if cursor != nil {
		cursor.Y += len(lines) + 1
	}
	hint := d.hint()
	if all := len(d.matches()); len(choices) < all {
		hint = fmt.Sprintf("%d of %d. %s", d.selected+1, all, hint)
	}
	lines = slices.Concat(lines, field, choices, gap, []string{t.Muted.Render(hint)})
	border := t.Warn
	if d.Expected {
		border = t.Accent
	}
	return render.Frame(t, border, plain.Line(d.Title, inner), lines, width), cursor
}

// lay lays out the body, unless that has been done for this width.
func (d *dialog) lay(t *render.Theme, width int) {
	if d.Body != nil && d.bodyWidth != width {
		d.body, d.bodyWidth = d.Body(t, width), width
	}
}

func (d *dialog) visibleBody(t *render.Theme, room int) []string {
	if len(d.body) <= max(room, 1) {
		return d.body
	}
	d.page = max(room-1, 1)
	d.scroll = max(0, min(d.scroll, len(d.body)-d.page))
	end := d.scroll + d.page
	place := fmt.Sprintf("Lines %d-%d of %d. PgDn and PgUp scroll, Ctrl+O prints all", d.scroll+1, end, len(d.body))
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
	column := 0
	for _, i := range matches[first:last] {
		if d.Choices[i].Detail != "" {
			column = max(column, ansi.StringWidth(plain.Line(d.Choices[i].Label, width/2)))
		}
	}
	for at := first; at < last; at++ {
		i := matches[at]
		label := plain.Line(d.Choices[i].Label, width)
		label += strings.Repeat(" ", max(0, column-ansi.StringWidth(label)))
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
		lines = append(lines, pointAt(t, label, d.armed && !d.wary && at == d.selected)+"  "+t.Muted.Render(plain.Line(d.Choices[i].Detail, width)))
	}
	return lines
}

func (d *dialog) hint() string {
	switch {
	case !d.armed && d.waits > 1:
		return "What you type still goes to your message; pause to answer"
	case !d.armed:
		return ""
	case d.wary && len(d.Choices) > 0:
		return "Pick with a number or an arrow; then Enter answers"
	case d.Several:
		return "Space picks, Enter answers, Esc cancels"
	}
	return "Enter answers, Esc cancels"
}
