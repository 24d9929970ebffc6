package screen

import (
	"context"
	"image/color"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"iflow/internal/ui/terminal/render"
)

const (
	// backgroundPatience is how long printing waits for the terminal to tell its colour.
	backgroundPatience = 80 * time.Millisecond
	// resizePatience lets the dragging of a window end before it is repainted.
	resizePatience = 120 * time.Millisecond
	// In a window lower than roomyHeight, a question takes the footer's place.
	roomyHeight = 20

	usualWidth, usualHeight = 80, 24
)

// model holds the parts of the screen, and passes messages to them.
type model struct {
	ctx    context.Context
	driver Driver

	look          Look
	background    color.Color // nil until the terminal has told it
	dark          bool
	theme         *render.Theme
	width, height int
	resizes       int

	scrollback scrollback
	talk       conversation
	work       work
	composer   composer
	questions  questions
	pane       *pane // nil unless a command of the user's runs
	footer     footer

	steering steering

	// attentive is whether the last key gave an answer or sent a line that did not
	// have to wait, so that the person is looking for what comes of it.
	attentive bool
	commands  []tea.Cmd // for this update to return
}

func newModel(ctx context.Context, driver Driver, look Look) *model {
	m := &model{ctx: ctx, driver: driver, dark: true, width: usualWidth, height: usualHeight}
	m.talk.out, m.scrollback.held, m.footer.contextLeft = &m.scrollback, true, 1
	m.dress(look)
	return m
}

func (m *model) dress(look Look) {
	m.theme, _ = render.NewTheme(look.Theme, m.dark)
	m.look, m.theme.Spoken = look, look.Spoken
	if m.background != nil && m.scrollback.profile == colorprofile.TrueColor {
		m.theme.Tint(m.background)
	}
	m.composer.useVim(look.Vim)
}

func (m *model) do(cmd tea.Cmd) { m.commands = append(m.commands, cmd) }

func (m *model) after(wait time.Duration, c change) {
	m.do(tea.Tick(wait, func(time.Time) tea.Msg { return c }))
}

func (m *model) Init() tea.Cmd {
	m.do(tea.RequestBackgroundColor)
	m.after(backgroundPatience, func(m *model) { m.scrollback.held = false })
	m.begin("Starting", m.driver.Start, func(err error) { m.work.abort(err) })
	return m.settle()
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case change:
		msg(m)
	case tea.KeyPressMsg:
		m.press(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case tea.WindowSizeMsg:
		m.resize(msg.Width, msg.Height)
	case tea.BackgroundColorMsg:
		m.background, m.dark, m.scrollback.held = msg.Color, msg.IsDark(), false
		m.dress(m.look)
	case tea.ColorProfileMsg:
		m.scrollback.profile = msg.Profile
		m.dress(m.look)
	}
	return m, m.settle()
}

// settle starts whatever the new state calls for.
func (m *model) settle() tea.Cmd {
	m.advance()
	m.steering.wanted.Store(m.work.queue.firstSteering() >= 0)
	m.present()
	m.animate()
	m.complete()
	m.do(m.scrollback.schedule())
	if m.work.leaving && !m.work.busy() && m.scrollback.idle() {
		m.do(tea.Quit)
	}
	batch := tea.Batch(m.commands...)
	m.commands = nil
	return batch
}

func (m *model) resize(width, height int) {
	// A terminal that has wrapped the old frame leaves parts of it behind.
	if shrunk := width < m.width && m.resizes > 0; shrunk && !m.look.Spoken {
		m.scrollback.stale = true
	}
	m.width, m.height = width, height
	m.resizes++
	if m.pane != nil {
		m.pane.resize(m.paneSize())
	}
	if latest := m.resizes; m.scrollback.stale {
		m.after(resizePatience, func(m *model) {
			if m.resizes == latest {
				frame, _ := m.frame()
				m.scrollback.repaint(m.theme, m.width, m.height-len(frame))
			}
		})
	}
}

func (m *model) View() tea.View {
	lines, cursor := m.frame()
	view := tea.NewView(strings.Join(lines, "\n"))
	view.Cursor = cursor
	return view
}

// frame returns what stands below the scrollback. It leaves a row free, which
// printing needs.
func (m *model) frame() (lines []string, cursor *tea.Cursor) {
	if m.work.leaving && !m.work.busy() {
		return nil, nil
	}
	room := max(m.height-1, 1)
	footer := m.footer.view(m.theme, m.composer.vimMode(), m.width)
	var above, focus []string
	switch d := m.questions.current(); {
	case d != nil && m.height < roomyHeight:
		footer = nil
		focus, cursor = d.view(m.theme, m.width, room)
	case d != nil:
		above = []string{m.draft()}
		focus, cursor = d.view(m.theme, m.width, room-len(footer)-1)
	case m.pane != nil:
		focus, cursor = m.pane.view(m.theme)
	default:
		focus, cursor = m.composer.view(m.theme, m.work.busy() && m.work.doing == "", m.width, room-len(footer))
		above = slices.Concat(m.talk.view(m.theme, m.width), m.work.view(m.theme, m.talk.doing(), m.width), []string{""})
	}
	lines = slices.Concat(above, focus, footer)
	cut := max(0, len(lines)-room)
	for i := cut; i < len(lines); i++ {
		lines[i] = ansi.Truncate(lines[i], m.width, "…")
	}
	if cursor != nil {
		cursor.Y, cursor.Blink = max(0, cursor.Y+len(above)-cut), false
	}
	return lines[cut:], cursor
}
