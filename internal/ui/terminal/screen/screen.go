// Package screen draws the interactive terminal and reads its keys.
//
// Finished output goes to the terminal's own scrollback. Below it is a small
// frame with what is still happening, the input or a question, and the footer.
// Each of these parts has its state in a file of its own, and model.go joins them.
//
// The screen does no work. It hands each line to a [Driver], on another goroutine,
// and the driver calls back the blocking methods of [Screen].
package screen

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os/exec"
	"slices"

	tea "charm.land/bubbletea/v2"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/ui/terminal/render"
)

// Driver does what the person asks for.
type Driver interface {
	// Start comes first, and its error ends the program. Lines wait for it.
	Start(ctx context.Context) error
	// Submit deals with a prompt, a "/command" or a "!command", one at a time.
	// Esc ends ctx.
	Submit(ctx context.Context, line string) error
	// Urgent reports whether a line may be submitted beside another, and Steers whether it is
	// for the model. They and SetMode must not block or call the screen.
	Urgent(line string) bool
	Steers(line string) bool
	SetMode(mode policy.Mode) error
	// Suggest completes the text before the cursor.
	Suggest(ctx context.Context, before string) []Suggestion
	// Edit has the person change a text in an editor.
	Edit(ctx context.Context, text string) (string, error)
}

// Look is the settings that the screen obeys.
type Look struct {
	Theme       string
	Vim, Spoken bool
}

// Screen is a running interface. Its methods may be called from any goroutine,
// and do nothing once [Screen.Run] has returned.
type Screen struct {
	program  *tea.Program
	steering *steering
	ctx      context.Context
	cancel   context.CancelFunc
}

// change is a message that says itself what to do with the model.
type change func(m *model)

// New returns a screen on a terminal. It ends with ctx.
func New(ctx context.Context, driver Driver, look Look, in io.Reader, out io.Writer) *Screen {
	ctx, cancel := context.WithCancel(ctx)
	m := newModel(ctx, driver, look)
	program := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(in), tea.WithOutput(out),
		tea.WithoutSignalHandler(), tea.WithFilter(filter))
	return &Screen{program, &m.steering, ctx, cancel}
}

// Steering reports whether a line waits to steer the work in hand. Work that is told so must
// make way, and the line is then the next to be submitted.
func (s *Screen) Steering() bool {
	wanted := s.steering.wanted.Load()
	if wanted {
		s.steering.heeded.Store(true)
	}
	return wanted
}

// filter sees each message before Bubble Tea does.
func filter(current tea.Model, msg tea.Msg) tea.Msg {
	switch msg := msg.(type) {
	case flush:
		return current.(*model).printNext()
	case tea.WindowSizeMsg: // a serial line or a bare pseudo-terminal has no size
		return tea.WindowSizeMsg{Width: cmp.Or(msg.Width, usualWidth), Height: cmp.Or(msg.Height, usualHeight)}
	}
	return msg
}

// Run shows the screen until the person leaves, and restores the terminal.
func (s *Screen) Run() error {
	defer s.cancel()
	last, err := s.program.Run()
	if m, ok := last.(*model); ok && err == nil {
		return m.work.fatal
	}
	return err
}

func (s *Screen) send(c change) { s.program.Send(c) }

// Print adds a block to the conversation.
func (s *Screen) Print(block render.Block) { s.send(func(m *model) { m.talk.print(block) }) }

// Show takes in an event of the session.
func (s *Screen) Show(event session.Event) {
	s.send(func(m *model) {
		if changed, ok := event.(session.ModeChanged); ok {
			m.footer.mode = changed.Mode
		}
		m.talk.show(event)
	})
}

// Replay shows a conversation that was saved.
func (s *Screen) Replay(messages []chat.Message) { s.send(func(m *model) { m.talk.replay(messages) }) }

// Doing says what the work in hand is waiting for.
func (s *Screen) Doing(what string) { s.send(func(m *model) { m.work.doing = what }) }

// SetStatus changes the footer.
func (s *Screen) SetStatus(status Status) { s.send(func(m *model) { m.footer.Status = status }) }

// SetNetwork changes what the footer says of the sandbox's network.
func (s *Screen) SetNetwork(state string, exposed bool) {
	s.send(func(m *model) { m.footer.Network, m.footer.Exposed = state, exposed })
}

// SetContextLeft changes the share of the model's context that the footer shows as free.
func (s *Screen) SetContextLeft(share float64) {
	s.send(func(m *model) { m.footer.contextLeft = share })
}

// SetLook changes the theme and the editing keys.
func (s *Screen) SetLook(look Look) { s.send(func(m *model) { m.dress(look) }) }

// Offer puts text into the input, before whatever is there.
func (s *Screen) Offer(text string) { s.send(func(m *model) { m.giveBack(text) }) }

// Enter queues a line as if it had been typed before any other.
func (s *Screen) Enter(line string) {
	s.send(func(m *model) { m.work.queue = slices.Insert(m.work.queue, 0, queued{line: line}) })
}

// Preload supplies the input's history from earlier runs.
func (s *Screen) Preload(prompts, commands []string) {
	s.send(func(m *model) {
		m.composer.prompts.Preload(prompts)
		m.composer.commands.Preload(commands)
	})
}

// Height returns the number of the window's rows.
func (s *Screen) Height() int {
	height := make(chan int, 1)
	s.send(func(m *model) { height <- m.height })
	select {
	case rows := <-height:
		return rows
	case <-s.ctx.Done():
		return usualHeight
	}
}

// Clear empties the window.
func (s *Screen) Clear() { s.send(func(m *model) { m.scrollback.clear() }) }

// Copy asks the terminal to put text on the clipboard.
func (s *Screen) Copy(text string) { s.send(func(m *model) { m.do(tea.SetClipboard(text)) }) }

// Quit cancels the work in hand, and ends [Screen.Run] when that has returned.
func (s *Screen) Quit() { s.send(func(m *model) { m.work.leave() }) }

// ErrDismissed means that a question was closed without an answer.
var ErrDismissed = errors.New("the question was dismissed")

// Ask waits for an answer. Questions are shown one at a time, in order.
func (s *Screen) Ask(ctx context.Context, q Question) (Answer, error) {
	d := newDialog(q)
	s.send(func(m *model) { m.questions.add(d) })
	select {
	case answer, answered := <-d.reply:
		if !answered {
			return Answer{}, ErrDismissed
		}
		return answer, nil
	case <-ctx.Done():
		s.send(func(m *model) { m.questions.remove(d) })
		return Answer{}, ctx.Err()
	case <-s.ctx.Done():
		return Answer{}, s.ctx.Err()
	}
}

// Lend gives the terminal to a program of the host until that ends.
func (s *Screen) Lend(cmd *exec.Cmd) error {
	ended := make(chan error, 1)
	s.send(func(m *model) {
		m.do(tea.ExecProcess(cmd, func(err error) tea.Msg { ended <- err; return nil }))
	})
	select {
	case err := <-ended:
		return err
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}
