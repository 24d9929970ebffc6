// Package tmux runs a program in a real terminal, types into it and reads its
// screen. The tests of the interactive session and the README's picture share it.
package tmux

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// patience is generous, since the machine may be busy.
const patience = 2 * time.Minute

// Window is the one window of a tmux server of its own.
type Window struct {
	// Socket is where the server listens. Dir and Env are those of the program.
	Socket, Dir string
	Env         []string
	Cols, Rows  int
	// Background is the colour that the terminal reports, such as "#ffffff".
	Background string
}

// Do runs a tmux command and returns its output.
func (w *Window) Do(args ...string) (string, error) {
	cmd := exec.Command("tmux", append([]string{"-u", "-f", "/dev/null", "-S", w.Socket}, args...)...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("tmux %s: %w: %s", args[0], err, out)
	}
	return string(out), nil
}

func (w *Window) do(args ...string) error {
	_, err := w.Do(args...)
	return err
}

// Open starts the server with a program. The caller must close the window.
func (w *Window) Open(argv ...string) error {
	args := []string{"set", "-g", "status", "off", ";"}
	if w.Background != "" {
		args = append(args, "set", "-g", "window-style", "bg="+w.Background, ";")
	}
	args = append(args, "new-session", "-d", "-x", strconv.Itoa(w.Cols), "-y", strconv.Itoa(w.Rows), "env")
	return w.do(append(args, argv...)...)
}

// Close ends the server, which hangs up on the program.
func (w *Window) Close() error { return w.do("kill-server") }

// Press presses keys by tmux's names for them: "Enter", "C-y", "BTab".
func (w *Window) Press(keys ...string) error { return w.do(append([]string{"send-keys"}, keys...)...) }

// Type types text, key by key.
func (w *Window) Type(text string) error { return w.do("send-keys", "-l", "--", text) }

// Paste pastes text, in brackets if the program has asked for them.
func (w *Window) Paste(text string) error {
	return w.do("set-buffer", "--", text, ";", "paste-buffer", "-p")
}

// Resize changes the size of the window.
func (w *Window) Resize(cols, rows int) error {
	w.Cols, w.Rows = cols, rows
	return w.do("resize-window", "-x", strconv.Itoa(cols), "-y", strconv.Itoa(rows))
}

// Screen returns the text in the window.
func (w *Window) Screen() (string, error) { return w.Do("capture-pane", "-p") }

// Styled is [Window.Screen] with the colours, as escape sequences.
func (w *Window) Styled() (string, error) { return w.Do("capture-pane", "-p", "-e", "-N") }

// History returns the scrollback and then the window.
func (w *Window) History() (string, error) { return w.Do("capture-pane", "-p", "-S", "-") }

// Await waits until the screen matches a pattern in which ^ and $ match at each line.
func (w *Window) Await(pattern string) error {
	wanted := regexp.MustCompile("(?m)" + pattern)
	for deadline := time.Now().Add(patience); ; time.Sleep(40 * time.Millisecond) {
		screen, err := w.Screen()
		if err != nil || wanted.MatchString(screen) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the screen never showed %q:\n%s", pattern, strings.TrimRight(screen, "\n"))
		}
	}
}
