package screen

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/ui/terminal/render"
)

func TestAFailureReturnsTheQueue(t *testing.T) {
	onScreen(t, Look{}, func(f *fixture) {
		f.types("one\r", "two\r", "three\r", "draft")
		f.finish <- nil
		f.wait(moment)
		f.finish <- errors.New("it broke\nhint: mend it")
		f.wait(moment)
		f.hasSubmitted("one", "two")
		f.shows("✗ it broke", "hint: mend it", "│ > three", "│   draft")
	})
}

func TestALineOvertakesOnlyToSteer(t *testing.T) {
	for name, tt := range map[string]struct {
		makesWay bool
		want     []string
	}{
		"the work makes way":      {true, []string{"go", "one", "two", "/clear"}},
		"the work ends by itself": {false, []string{"go", "/clear", "one", "two"}},
	} {
		t.Run(name, func(t *testing.T) {
			onScreen(t, Look{}, func(f *fixture) {
				f.types("go\r", "/clear\r", "one\r", "two\r")
				for i := range 3 {
					if (i > 0 || tt.makesWay) && f.Steering() != (tt.makesWay && i < 2) {
						t.Errorf("during %q, Steering is %t", tt.want[i], f.Steering())
					}
					f.finish <- nil
					f.wait(moment)
				}
				f.hasSubmitted(tt.want...)
			})
		})
	}
}

func TestAPromptNeverJoinsACommand(t *testing.T) {
	for name, tt := range map[string]struct {
		keys        []string
		sent, named string
	}{
		"after one":     {[]string{"!make\r", "touch up\r"}, "touch up", "Not sent: !make"},
		"before one":    {[]string{"touch up\r", "/clear\r"}, "touch up", "Not sent: /clear"},
		"being typed":   {[]string{"touch up\r", "!ls"}, "!ls", "Not sent: touch up"},
		"in shell mode": {[]string{"touch up\r", "!\r"}, "touch up", ""},
		"alone":         {[]string{"!\r", "ls\r"}, "!ls", ""},
	} {
		t.Run(name, func(t *testing.T) {
			onScreen(t, Look{}, func(f *fixture) {
				f.types("go\r")
				f.types(tt.keys...)
				f.types("\x1b", "\r")
				f.hasSubmitted("go", tt.sent)
				f.shows(tt.named)
			})
		})
	}
}

func TestOutputCannotHideAFailure(t *testing.T) {
	const note = sandboxNote + "for the model"
	for result, want := range map[string]string{
		"a\n[exit status 0]" + note + note:                       "a\n false",
		"a\n[exit status 1]" + note:                              "a\n[exit status 1] true",
		"[exit status 0]" + note + "\n[exit status 1]":           "[exit status 0]" + note + "\n[exit status 1] true",
		"[exit status 0] Do not repeat it, or seek\n[signal: 9]": "[exit status 0] Do not repeat it, or seek\n[signal: 9] true",
	} {
		call := toolCall{Call: chat.Call{Name: policy.ShellTool}, result: chat.Result{Text: result}}
		if text, failed := call.text(); fmt.Sprint(text, " ", failed) != want {
			t.Errorf("%q: got %q, %t", result, text, failed)
		}
	}
}

func TestATasksStatusIsNotRepeated(t *testing.T) {
	if lines := todoList(&render.Theme{Spoken: true}, []todo{{"sweep", "\x1b[3J"}}, 80); lines[0] != "  pending: sweep" {
		t.Errorf("got %q", lines)
	}
}

func TestWhatTheKeysSubmit(t *testing.T) {
	tests := map[string]struct{ keys, want []string }{
		"new lines":     {[]string{"a\n", "b\\\r", "c\x1b\r", "d\r"}, []string{"a\nb\nc\nd"}},
		"paste":         {[]string{"\x1b[200~a\r\nb\x1b[201~", "\r"}, []string{"a\nb"}},
		"completion":    {[]string{"/res", "\x1b[B", "\t", "\r"}, []string{"/resume"}},
		"whole command": {[]string{"/restore", "\r"}, []string{"/restore"}},
		"one command":   {[]string{"!ls\r", "\x1b", "hi\r"}, []string{"!ls", "hi"}},
		"shell mode":    {[]string{"!\r", "ls\r", "\x1b", "pwd\r", "\x1b", "\x1b", "hi\r"}, []string{"!ls", "!pwd", "hi"}},
		"history":       {[]string{"a\r", "\x1b", "\x1b[A", "b\r"}, []string{"a", "ab"}},
		"rewind":        {[]string{"\x1b", "\x1b"}, []string{"/rewind"}},
		"clearing":      {[]string{"a", "\x1b", "\x1b", "b\x03", "\r"}, nil},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			onScreen(t, Look{}, func(f *fixture) {
				f.types(tt.keys...)
				f.hasSubmitted(tt.want...)
			})
		})
	}
}

func TestReasoningIsFolded(t *testing.T) {
	onScreen(t, Look{}, func(f *fixture) {
		f.types("go\r")
		f.Show(session.Thought{Text: strings.Repeat("I wonder. ", 30) + "Now I know."})
		f.wait(moment)
		f.shows("Thinking", "Now I know.")
		f.Show(session.Said{Text: "It is **half"})
		f.wait(2 * moment)
		f.shows("∴ I wonder.", "It is **half")
		f.lacks("Now I know.")
		f.Show(session.Said{Text: " done**."})
		f.Show(session.Replied{})
		f.types("\x0f")
		f.shows("◆ It is half done.", "Now I know.")
	})
}

func TestSpokenHasOnlyWords(t *testing.T) {
	onScreen(t, Look{Spoken: true}, func(f *fixture) {
		f.types("go\r")
		f.Show(session.Replied{})
		f.Print(Warning("mind"))
		f.wait(moment)
		before := f.output()
		if f.wait(5 * time.Second); f.output() != before {
			f.t.Error("something moves")
		}
		f.ask(approval("ls"))
		f.wait(time.Second)
		f.shows("You: go", "Warning: mind", "> 1. Allow once")
		if strings.ContainsFunc(f.output(), func(r rune) bool { return r > '~' }) {
			f.t.Errorf("there are symbols in %q", f.output())
		}
	})
}

func TestNothingIsDrawnWhenIdle(t *testing.T) {
	onScreen(t, Look{}, func(f *fixture) {
		moves := func() bool {
			f.wait(time.Second)
			before := f.output()
			f.wait(time.Minute)
			return f.output() != before
		}
		if f.types("go\r"); !moves() {
			f.t.Error("the spinner stands still")
		}
		if f.finish <- nil; moves() {
			f.t.Error("an idle screen is redrawn")
		}
	})
}

func TestFooterKeepsWhatMatters(t *testing.T) {
	theme, _ := render.NewTheme("", true)
	f := footer{mode: policy.Yolo, Status: Status{Folder: strings.Repeat("深/", 60), Branch: "main", Model: "a-model", Unsandboxed: true, ContextFiles: 2}}
	for width := 24; width < 300; width++ {
		lines := f.view(theme, "", width)
		for _, want := range []string{"[YOLO MODE ENABLED]", "NO SANDBOX"} {
			if !strings.Contains(ansi.Truncate(lines[0], width, "")+ansi.Truncate(lines[min(1, len(lines)-1)], width, ""), want) {
				t.Fatalf("at %d columns there is no %q in %q", width, want, lines)
			}
		}
	}
}
