package screen

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/render"
)

// quietTime is how long the keyboard must have been still, with a question on
// the screen, before a key can answer it.
const quietTime = 400 * time.Millisecond

// questions are those that wait for an answer. The first is shown.
type questions []*dialog

func (q *questions) add(d *dialog) { *q = append(*q, d) }

func (q *questions) remove(d *dialog) {
	*q = slices.DeleteFunc(*q, func(other *dialog) bool { return other == d })
}

func (q questions) current() *dialog {
	if len(q) == 0 {
		return nil
	}
	return q[0]
}

// present announces a question that has come to the front.
func (m *model) present() {
	switch d := m.questions.current(); {
	case d == nil || d.armed || d.waits > 0:
	case d.Expected && m.attentive:
		d.armed = true
	default:
		d.wary = m.composer.Text() != ""
		m.frame() // laying out a long body takes time, in which the question is not yet seen
		m.do(tea.Raw(string(rune(ansi.BEL))))
		m.awaitQuiet(d)
	}
}

func (m *model) awaitQuiet(d *dialog) {
	d.waits++
	latest := d.waits
	m.after(quietTime, func(*model) { d.armed = d.armed || d.waits == latest })
}

// typedPast notes input that was not meant for a question, which then waits for quiet again.
func (m *model) typedPast(d *dialog, text string) {
	d.armed, d.wary = false, d.wary || text != ""
	m.awaitQuiet(d)
}

// draft shows the end of the message that waits behind a question, if there is one.
func (m *model) draft() string {
	text := strings.TrimSpace(m.composer.Text())
	if text == "" {
		return ""
	}
	return "  " + m.theme.Muted.Render(plain.Line("Not sent yet: "+text[strings.LastIndexByte(text, '\n')+1:], m.width-2))
}

// answer gives a key to a question, unless it was typed for the input or a command.
func (m *model) answer(d *dialog, key tea.KeyPressMsg) {
	if key.Code == tea.KeyEnter && d.wary && m.pane == nil && len(d.Choices) > 0 && !d.takesText() && !strings.HasSuffix(m.composer.Text(), "\n") {
		m.composer.Insert("\n") // it neither answers nor sends, and the next line must not run on from this one
	}
	switch name := key.String(); {
	case !d.armed && (name == "esc" || name == "ctrl+c"):
		m.work.cancel()
	case !d.armed || d.isWriting(key):
		if m.pane != nil {
			m.pane.key(key)
		} else {
			m.composer.Key(key)
		}
		m.typedPast(d, key.Text)
	case name == "esc" || name == "ctrl+c":
		m.questions.remove(d)
		close(d.reply)
	case name == "ctrl+o" && d.Body != nil:
		m.talk.print(func(t *render.Theme, width int) []string { return render.Indent("  ", d.Body(t, width-2)) })
	default:
		if answer, done := d.key(key); done {
			m.questions.remove(d)
			d.reply <- answer
			m.attentive = true
		}
	}
}
