package screen

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/vt"

	"iflow/internal/host/policy"
)

// fixture is a screen on an emulated terminal, on a fake clock. It is also the
// screen's driver, whose work on a line lasts until it is cancelled or finished.
type fixture struct {
	*Screen
	t        *testing.T
	terminal *vt.Emulator
	finish   chan error

	mu        sync.Mutex // guards the terminal's cells and the rest
	written   bytes.Buffer
	submitted []string
}

func onScreen(t *testing.T, look Look, test func(f *fixture)) {
	t.Setenv("TERM", "xterm-256color")
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, terminal: vt.NewEmulator(usualWidth, usualHeight), finish: make(chan error)}
		f.Screen = New(t.Context(), f, look, f.terminal, f)
		ended := make(chan error)
		go func() { ended <- f.Run() }()
		defer func() {
			f.Quit()
			if err := <-ended; err != nil {
				t.Error(err)
			}
			f.terminal.InputPipe().(io.Closer).Close()
			f.wait(time.Second)
		}()
		f.wait(time.Second)
		test(f)
	})
}

// Write does the line discipline's part, which Bubble Tea counts on.
func (f *fixture) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.written.Write(p)
	_, err := f.terminal.Write(bytes.ReplaceAll(p, []byte("\n"), []byte("\r\n")))
	return len(p), err
}

func (f *fixture) Start(context.Context) error { return nil }
func (f *fixture) Urgent(string) bool          { return false }
func (f *fixture) Steers(line string) bool     { return !isCommand(line) }
func (f *fixture) SetMode(policy.Mode) error   { return nil }

func (f *fixture) Edit(_ context.Context, text string) (string, error) { return text, nil }

func (f *fixture) Suggest(_ context.Context, before string) (list []Suggestion) {
	for _, name := range []string{"/restore", "/resume"} {
		if strings.HasPrefix(name, before) {
			list = append(list, Suggestion{Text: name + " ", Typed: before})
		}
	}
	return list
}

func (f *fixture) Submit(ctx context.Context, line string) error {
	f.mu.Lock()
	f.submitted = append(f.submitted, line)
	f.mu.Unlock()
	select {
	case err := <-f.finish:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// moment is long enough for a frame and for a lone Esc, and well short of [quietTime].
const moment = 100 * time.Millisecond

func (f *fixture) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// types sends each run of bytes from the keyboard, with a moment after it.
func (f *fixture) types(keys ...string) {
	for _, key := range keys {
		f.terminal.SendText(key)
		f.wait(moment)
	}
}

func (f *fixture) resize(width, height int) {
	f.mu.Lock()
	f.terminal.Resize(width, height)
	f.mu.Unlock()
	f.program.Send(tea.WindowSizeMsg{Width: width, Height: height})
	f.wait(3 * moment)
}

// ask puts a question. The function returns its answer, if it has one by then.
func (f *fixture) ask(q Question) (answered func() *Answer) {
	var got *Answer
	go func() {
		if answer, err := f.Ask(f.t.Context(), q); err == nil {
			f.mu.Lock()
			defer f.mu.Unlock()
			got = &answer
		}
	}()
	f.wait(moment)
	return func() *Answer {
		f.mu.Lock()
		defer f.mu.Unlock()
		return got
	}
}

func (f *fixture) window() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.terminal.String()
}

// output is every byte that the terminal has been sent.
func (f *fixture) output() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.written.String()
}

func (f *fixture) shows(texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		if !strings.Contains(f.window(), text) {
			f.t.Fatalf("want %q in the window:\n%s", text, f.window())
		}
	}
}

func (f *fixture) lacks(text string) {
	f.t.Helper()
	if strings.Contains(f.window(), text) {
		f.t.Fatalf("want no %q in the window:\n%s", text, f.window())
	}
}

func (f *fixture) hasSubmitted(lines ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got, want := strings.Join(f.submitted, " | "), strings.Join(lines, " | "); got != want {
		f.t.Fatalf("the driver got %q, want %q", got, want)
	}
}
