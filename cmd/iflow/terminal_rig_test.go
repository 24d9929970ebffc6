//go:build unix

package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"iflow/hack/scripted"
	"iflow/hack/tmux"
)

// seat is a person's place at a terminal, with a shell in the world's project.
type seat struct {
	*world
	window *tmux.Window
}

const shellPrompt = `^shell>$`

// sit opens a terminal, in which iflow is on the PATH.
func (w *world) sit() *seat {
	w.t.Helper()
	needProgram(w.t, "tmux")
	s := &seat{w, &tmux.Window{Socket: filepath.Join(w.root, "tmux.sock"), Dir: w.project, Env: w.env, Cols: 100, Rows: 40}}
	must(w.t, s.window.Open("PS1=shell> ", "PATH="+filepath.Dir(binary)+":"+w.host("echo $PATH"), "sh"))
	w.t.Cleanup(func() { must(w.t, s.window.Close()) })
	return s.sees(shellPrompt)
}

// converse starts iflow in a new terminal, and waits for the sandbox.
func (w *world) converse(flags string) *seat {
	w.t.Helper()
	return w.sit().enters("iflow " + flags).seesSandbox()
}

func (s *seat) seesSandbox() *seat {
	s.t.Helper()
	return s.sees(s.provider + " sandbox · ")
}

// sees waits until the screen matches some patterns, in this order.
func (s *seat) sees(patterns ...string) *seat {
	s.t.Helper()
	must(s.t, s.window.Await(strings.Join(patterns, `(?s:.*)`)))
	return s
}

// rests waits until no work is in hand.
func (s *seat) rests() *seat {
	s.t.Helper()
	s.await("the work to end", func() bool { return !strings.Contains(s.screen(), "Esc cancels") })
	return s
}

func (s *seat) screen() string {
	s.t.Helper()
	text, err := s.window.Screen()
	must(s.t, err)
	return text
}

func (s *seat) history() string {
	s.t.Helper()
	text, err := s.window.History()
	must(s.t, err)
	return text
}

func (s *seat) lacks(pattern string) *seat {
	s.t.Helper()
	if screen := s.screen(); matches(pattern, screen) {
		s.t.Fatalf("want no %q on the screen:\n%s", pattern, screen)
	}
	return s
}

func (s *seat) presses(keys ...string) *seat {
	s.t.Helper()
	must(s.t, s.window.Press(keys...))
	return s
}

func (s *seat) types(text string) *seat {
	s.t.Helper()
	must(s.t, s.window.Type(text))
	return s
}

func (s *seat) enters(line string) *seat {
	s.t.Helper()
	return s.types(line).presses("Enter")
}

// isAsked waits until a question takes keys. The patterns are for what it shows.
func (s *seat) isAsked(title string, patterns ...string) *seat {
	s.t.Helper()
	return s.sees(slices.Concat([]string{"^╭─ " + regexp.QuoteMeta(title)}, patterns, []string{"Enter answers"})...)
}

// picks answers the question on the screen with the number beside a label.
func (s *seat) picks(label string) *seat {
	s.t.Helper()
	screen := s.screen()
	choice := regexp.MustCompile(`(?m)^│ [ ▸] (\d)\. ` + regexp.QuoteMeta(label)).FindStringSubmatch(screen)
	if choice == nil {
		s.t.Fatalf("there is no choice %q:\n%s", label, screen)
	}
	return s.types(choice[1])
}

func (s *seat) quits() *seat {
	s.t.Helper()
	return s.enters("/quit").sees(shellPrompt)
}

// holds asserts a file's content. One that does not exist has none.
func (s *seat) holds(name, content string) *seat {
	s.t.Helper()
	if got := s.read(name); got != content {
		s.t.Fatalf("%s holds %q, want %q\n%s", name, got, content, s.screen())
	}
	return s
}

// lastRequest returns what the model was last sent.
func lastRequest(model *scripted.Server) string {
	requests := model.Requests()
	return string(requests[len(requests)-1].Body)
}
