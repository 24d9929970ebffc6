package screen

import (
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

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
