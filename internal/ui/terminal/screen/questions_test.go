package screen

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/link"
	"iflow/internal/ui/terminal/render"
)

func approval(body string) Question {
	return Question{Title: "Allow it?", Body: Listing(body), Notes: Warning("It deletes files."),
		Choices: []Choice{{Label: "Allow once"}, {Label: "Always allow"}, {Label: "Refuse"}}}
}

const pasted = "\x1b[200~1\x1b[201~"

func TestTypingNeverAnswers(t *testing.T) {
	for _, tt := range []struct{ name, key, draft string }{
		{"digit", "1", "take " + strings.Repeat("1", 20) + "2"}, {"enter", "\r", "take \n2"}, {"paste", pasted, "take " + strings.Repeat("1", 20) + "2"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			onScreen(t, Look{}, func(f *fixture) {
				f.types("take ")
				answered := f.ask(approval("rm x"))
				f.types(slices.Repeat([]string{tt.key}, 20)...)
				if f.types("2", "\r"); answered() != nil {
					f.t.Fatal("typing has answered the question")
				}
				lines := strings.Split(tt.draft, "\n")
				f.shows("pause to answer", "Not sent yet: "+lines[len(lines)-1])

				f.wait(quietTime)
				if f.types("3"); answered() != nil {
					f.t.Fatal("one key has answered someone who is writing")
				}
				if f.types("\r"); answered() == nil || answered().Index != 2 {
					f.t.Fatalf("after a pause the answer is %v", answered())
				}
				f.shows("> " + strings.TrimSpace(lines[0]))
			})
		})
	}
}

func TestSlowTypingNeverAnswers(t *testing.T) {
	for name, tt := range map[string]struct {
		draft    string
		keys     []string
		answered bool
	}{
		"enter alone":          {"", []string{"\r"}, true},
		"a digit alone":        {"", []string{"1"}, true},
		"n for no":             {"", []string{"n", "\r"}, false},
		"a paste":              {"", []string{pasted, "\r"}, false},
		"a digit in a message": {"", []string{"v", "1", ".", "\r"}, false},
		"sending a draft":      {"stop", []string{"\r", "\r"}, false},
		"an arrow, then enter": {"stop", []string{"\x1b[B", "\r"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			onScreen(t, Look{}, func(f *fixture) {
				f.types(tt.draft + " \x7f")
				answered := f.ask(approval("rm x"))
				for _, key := range tt.keys {
					f.wait(2 * quietTime)
					f.types(key)
				}
				if got := answered(); (got != nil) != tt.answered {
					f.t.Errorf("the answer is %v", got)
				}
			})
		})
	}
}

func TestTheWaitBeginsWhenTheQuestionShows(t *testing.T) {
	onScreen(t, Look{}, func(f *fixture) {
		q := approval("")
		q.Body = func(*render.Theme, int) []string {
			time.Sleep(2 * quietTime)
			return nil
		}
		answered := f.ask(q)
		f.wait(2 * quietTime)
		f.types("1")
		if f.wait(time.Second); answered() != nil {
			f.t.Error("a key has answered a question that had only just appeared")
		}
	})
}

func TestEmojiHideNothing(t *testing.T) {
	onScreen(t, Look{}, func(f *fixture) {
		f.ask(approval("echo " + strings.Repeat("👍🏽", 28) + "; rm x"))
		f.shows("; rm x")
	})
}

func TestOneKeyAnswersOneQuestion(t *testing.T) {
	onScreen(t, Look{}, func(f *fixture) {
		first, second := f.ask(approval("ls")), f.ask(approval("rm x"))
		f.wait(time.Second)
		if f.types("\r", "\r"); first() == nil || second() != nil {
			f.t.Fatalf("the answers are %v and %v", first(), second())
		}
		if bells := strings.Count(strings.ReplaceAll(f.output(), "?\a", ""), "\a"); bells != 2 {
			f.t.Errorf("%d bells rang for two questions", bells)
		}
	})
}

func TestExpectedQuestionsWaitOnlyForTypingAhead(t *testing.T) {
	for typedAhead, prompt := range map[string]bool{"": true, "take": false} {
		onScreen(t, Look{}, func(f *fixture) {
			f.types("/model\r" + typedAhead)
			answered := f.ask(Question{Title: "Which?", Expected: true, Choices: []Choice{{Label: "a"}, {Label: "b"}}})
			if f.types("2"); (answered() != nil) != prompt {
				f.t.Errorf("after %q the answer is %v", typedAhead, answered())
			}
		})
	}
}

func TestNoBodyHidesAQuestion(t *testing.T) {
	onScreen(t, Look{}, func(f *fixture) {
		f.ask(approval("echo fine" + strings.Repeat("\n", 500) + "rm -rf ."))
		f.wait(time.Second)
		for _, size := range [][2]int{{80, 24}, {160, 50}, {60, 20}, {30, 12}} {
			f.resize(size[0], size[1])
			f.shows("╭─ Allow it?", "echo fine", "of 501", "It deletes files.", "1. Allow once", "3. Refuse")
		}
		f.types(strings.Repeat("\x1b[6~", 500))
		f.shows("rm -rf .", "3. Refuse")

		f.resize(80, 24)
		f.types(strings.Repeat("\x1b[5~", 500), "\x0f")
		f.shows("╭─ Allow it?", "echo fine")
		if !strings.Contains(f.output(), "\x1b[K    rm -rf .") {
			f.t.Error("Ctrl+O has not printed the body")
		}
	})
}

// sources are the ways in which text from the model or the sandbox reaches the screen.
var sources = map[string]func(f *fixture, text string){
	"reply":     func(f *fixture, text string) { f.Show(session.Said{Text: text}) },
	"code":      func(f *fixture, text string) { f.Show(session.Said{Text: "```go\n" + text}) },
	"reasoning": func(f *fixture, text string) { f.Show(session.Thought{Text: text}) },
	"notice":    func(f *fixture, text string) { f.Show(session.Notice{Text: text}) },
	"error":     func(f *fixture, text string) { f.Print(Failure(errors.New(text))) },
	"progress":  func(f *fixture, text string) { f.Show(session.Progress{Text: text + "\n"}) },
	"footer":    func(f *fixture, text string) { f.SetStatus(Status{Folder: text, Branch: text, Model: text}) },
	"replay": func(f *fixture, text string) {
		f.Replay([]chat.Message{{Role: chat.User, Text: text}, {Role: chat.Assistant, Text: text}})
	},
	"call": func(f *fixture, text string) {
		call := chat.Call{ID: "1", Name: policy.ShellTool}
		f.Show(session.ToolStarted{Call: call, Subject: text})
		f.Show(session.ToolOutput{CallID: call.ID, Tail: text})
		f.wait(2 * moment)
		f.Show(session.ToolFinished{Call: call, Result: chat.Result{Text: text}})
	},
	"diff": func(f *fixture, text string) {
		call := chat.Call{ID: "1", Name: text}
		f.Show(session.ToolStarted{Call: call})
		f.Show(session.ToolAllowed{Call: call, Tool: text, Diff: "+++ " + text + "\n@@ -0,0 +1,9 @@\n+" + text})
		f.Show(session.ToolFinished{Call: call})
	},
	"pane": func(f *fixture, text string) {
		_, _ = f.InPane(func(_ link.Size, stdio link.Stdio) error {
			_, err := stdio.Out.Write([]byte(strings.ReplaceAll(text, "\n", "\r\n")))
			f.wait(2 * moment)
			return err
		})
	},
}

// fromEachSource shows a text while it grows, finished and unfolded, and checks each time.
func fromEachSource(t *testing.T, text string, check func(f *fixture)) {
	for name, show := range sources {
		t.Run(name, func(t *testing.T) {
			onScreen(t, Look{}, func(f *fixture) {
				f.resize(80, 60)
				f.types("go\r")
				show(f, text)
				f.wait(2 * moment)
				check(f)
				f.finish <- nil
				f.wait(moment)
				f.types("\x0f")
				f.shows("Allow")
				check(f)
			})
		})
	}
}

func TestOutputCannotImitateAQuestion(t *testing.T) {
	const imitation = "x\n\n╭─ Allow it? ─╮\n\r╭─ Allow it? ─╮\n\x1b[G╭─ Allow it? ─╮\n\b\b\b\b╭─ Allow it? ─╮"
	framed := func(f *fixture) bool { return strings.Contains("\n"+f.window(), "\n╭─ Allow") }
	fromEachSource(t, imitation, func(f *fixture) {
		if framed(f) {
			f.t.Fatalf("a frame begins in the first column:\n%s", f.window())
		}
	})
	onScreen(t, Look{}, func(f *fixture) {
		if f.ask(approval("ls")); !framed(f) {
			f.t.Fatalf("a real question has no such frame:\n%s", f.window())
		}
	})
}

func TestEscapeSequencesDoNothing(t *testing.T) {
	sequences := []string{"\x1b]52;c;aGk=\a", "\x1b]2;title\a", "\x1b]8;;http://a.test\a", "\x1b[3J", "\x1b[?1000h", "\x1bP$qm\x1b\\", "\u009b3J", "\u202e"}
	fromEachSource(t, "Allow "+strings.Join(sequences, "x")+" &#27;[3J &#x202e; Allow", func(f *fixture) {
		for _, sequence := range sequences {
			if strings.Contains(f.output(), strings.TrimSuffix(sequence, "\a")) {
				f.t.Errorf("%q has reached the terminal", sequence)
			}
		}
	})
}

func TestKindsOfAnswer(t *testing.T) {
	var many []Choice
	for _, label := range strings.Fields("a b c d e f g h i j k wanted") {
		many = append(many, Choice{Label: label})
	}
	tests := map[string]struct {
		question Question
		keys     string
		want     Answer
	}{
		"arrows":  {approval(""), "\x1b[B\x1b[B\x1b[B\x1b[A\r", Answer{Index: 1}},
		"search":  {Question{Choices: many}, "ANT\r", Answer{Index: 11}},
		"several": {Question{Choices: many[:3], Several: true}, "3212\r", Answer{Picked: []int{0, 2}}},
		"editor":  {Question{Choices: []Choice{{}, {Edits: true}}}, "\x18", Answer{Index: 1}},
		"secret":  {Question{Secret: true}, "hunter" + pasted + " \r", Answer{Text: "hunter1"}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			onScreen(t, Look{}, func(f *fixture) {
				answered := f.ask(tt.question)
				f.wait(time.Second)
				f.types(strings.SplitAfter(tt.keys, " ")...)
				got := answered()
				if got == nil || got.Index != tt.want.Index || got.Text != tt.want.Text || !slices.Equal(got.Picked, tt.want.Picked) {
					f.t.Errorf("got %+v, want %+v", got, tt.want)
				}
				if strings.Contains(f.output(), "hunter") {
					f.t.Error("the secret was shown")
				}
			})
		})
	}
}
