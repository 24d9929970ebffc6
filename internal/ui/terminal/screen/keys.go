package screen

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"iflow/internal/host/policy"
	"iflow/internal/ui/terminal/render"
)

// Keys describes the keys, for help.
func Keys() []render.Row {
	return []render.Row{
		{Label: "Enter", Text: "During work: steer it. Calls that have not begun wait for the model to read your line"},
		{Label: "Esc", Text: "Cancel the work. Twice when idle: /rewind"},
		{Label: "Shift+Tab", Text: "Cycle the default, auto-edit and plan modes"},
		{Label: "Ctrl+Y", Text: "Turn yolo mode on or off"},
		{Label: "Ctrl+J", Text: `Start a new line; so do Shift+Enter and \ before Enter`},
		{Label: "Tab", Text: "Complete a /command or an @path. During work: queue the line for afterwards"},
		{Label: "Up, Ctrl+R", Text: "Go through the history, or search it"},
		{Label: "Ctrl+X, Ctrl+G", Text: "Open the input, or what a question is about, in an editor"},
		{Label: "Ctrl+O", Text: "Show the output and reasoning that were folded"},
		{Label: "!", Text: "Run a command yourself, in the sandbox. With Enter: shell mode"},
		{Label: "Ctrl+L, Ctrl+Z", Text: "Clear the window; suspend"},
		{Label: "Ctrl+C, Ctrl+D", Text: "Twice: quit"},
	}
}

// press gives a key to the part that has the focus.
func (m *model) press(key tea.KeyPressMsg) {
	name, repeated := key.String(), key.String() == m.footer.awaited
	m.footer.awaited, m.footer.hint, m.attentive = "", "", false
	d := m.questions.current()
	switch {
	case m.pane != nil && d == nil:
		if !m.pane.key(key) {
			m.work.cancel()
		}
	case name == "shift+tab" || name == "ctrl+y":
		m.switchMode(nextMode(m.footer.mode, name == "ctrl+y"))
	case name == "ctrl+z":
		m.do(tea.Suspend)
	case d != nil:
		m.answer(d, key)
	case !m.composer.intercept(key):
		m.compose(key, repeated)
	}
}

func (m *model) compose(key tea.KeyPressMsg, repeated bool) {
	empty := m.composer.Text() == ""
	switch name := key.String(); {
	case name == "enter":
		m.submit(m.composer.enter(), false)
	case name == "tab" && m.work.busy() && !empty:
		m.submit(m.composer.enter(), true)
	case name == "ctrl+c" && m.work.leaving:
		m.do(tea.Quit)
	case (name == "esc" || name == "ctrl+c") && m.work.busy():
		m.work.cancel()
	case name == "esc" && m.composer.shell:
		m.composer.shell = false
	case name == "ctrl+c" && !empty, name == "esc" && !empty && repeated:
		m.composer.Set("")
	case name == "esc" && !empty:
		m.footer.await(name, "Esc again clears the input")
	case name == "esc" && repeated:
		m.submit("/rewind", false)
	case name == "esc":
		m.footer.await(name, "Esc again rewinds")
	case (name == "ctrl+c" || name == "ctrl+d") && empty && repeated:
		m.work.leave()
	case (name == "ctrl+c" || name == "ctrl+d") && empty:
		m.footer.await(name, "Press it again to quit")
	case name == "up" && empty && len(m.work.queue) > 0:
		for _, line := range m.composer.takeBack(m.work.queue.takeAll()) {
			m.work.queue = append(m.work.queue, queued{line: line})
		}
	case name == "ctrl+x" || name == "ctrl+g":
		m.editInput()
	case name == "ctrl+o":
		m.talk.unfold()
	case name == "ctrl+l":
		m.scrollback.clear()
	default:
		m.composer.key(key)
	}
}

func (m *model) paste(text string) {
	m.attentive = false
	d := m.questions.current()
	switch {
	case d != nil && d.takesText():
		d.text.Insert(text)
		d.selected = 0
		return
	case m.pane != nil:
		m.pane.Paste(text)
	default:
		m.composer.Insert(m.composer.pastes.fold(text))
	}
	if d != nil {
		m.typedPast(d, text)
	}
}

func (m *model) editInput() {
	text := m.composer.pastes.unfold(m.composer.Text())
	m.beside(func(ctx context.Context) (err error) {
		text, err = m.driver.Edit(ctx, text)
		return err
	}, func() { m.composer.Set(text) })
}

// nextMode leaves yolo out of the cycle, so that nobody passes through it.
func nextMode(mode policy.Mode, toggleYolo bool) policy.Mode {
	switch {
	case mode == policy.Yolo:
	case toggleYolo:
		return policy.Yolo
	case mode == policy.Default:
		return policy.AutoEdit
	case mode == policy.AutoEdit:
		return policy.Plan
	}
	return policy.Default
}

func (m *model) switchMode(mode policy.Mode) {
	err := m.driver.SetMode(mode)
	if err == nil {
		m.footer.mode = mode
		return
	}
	m.talk.print(Warning(err.Error()))
	if mode == policy.AutoEdit {
		m.switchMode(policy.Plan)
	}
}
