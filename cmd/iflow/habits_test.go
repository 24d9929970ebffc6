//go:build unix

package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

// shows logs the screen, for a person who runs the tests with -v.
func (s *seat) shows(t *testing.T) *seat {
	t.Helper()
	t.Log("\n" + strings.TrimRight(s.screen(), "\n"))
	return s
}

func together(steps ...scripted.Step) (all scripted.Step) {
	for _, step := range steps {
		all.Calls = append(all.Calls, step.Calls...)
	}
	return all
}

const untilReleased = "echo waiting$((1+1)); until [ -e release ]; do sleep 0.05; done"

func TestTerminalSteering(t *testing.T) {
	each(t, seated, func(t *testing.T, w *world) {
		model := w.model(together(writing("edited", "new\n"), scripted.Shell(untilReleased), scripted.Shell("touch committed")),
			scripted.Say("I will not."), scripted.Say("Afterwards, then."))
		s := w.converse("--yolo -i 'test and commit'").sees("│ waiting2", "Enter steers")
		s.types("and later this").presses("Tab").sees("queued: and later this")
		s.enters("do not commit yet").sees("before the next call: do not commit yet", "queued: and later this")
		s.enters("/diff").sees(`^> /diff`, `edited`, `\+ new`, "│ waiting2").shows(t)
		w.write("release", "")
		s.sees("⊘ Run touch committed", "^> do not commit yet", "I will not.", "^> and later this", "Afterwards, then.").shows(t).quits()

		steered := string(model.Requests()[1].Body)
		if w.exists("committed") || !matches(`waiting2.*did not run.*do not commit yet`, steered) || strings.Contains(steered, "and later this") {
			t.Errorf("want the line with the results, and no commit:\n%s", steered)
		}
	})
}

func TestTerminalSteersPastASubagent(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		c := w.cast(map[string][]scripted.Step{"": {invoking("general", "errand-one"), scripted.Say("Stopped in time.")},
			"errand-one": {scripted.Shell(untilReleased), scripted.Shell("touch committed")}})
		s := w.converse("--yolo -i go").sees("│ waiting2").enters("do not commit yet").sees("before the next call")
		w.write("release", "")
		s.sees("Stopped in time.").quits()
		if request := lastRequest(c.scripts[""]); w.exists("committed") || !matches(`general was stopped.*waiting2.*do not commit yet`, request) {
			t.Errorf("want what it did, then the line, and no commit:\n%s", request)
		}
	})
}

func TestTerminalAsksLess(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		w.model(scripted.Shell("ls -la | head -3 && git status --short"), scripted.Shell("git add README.md"), scripted.Shell("git add --all"), scripted.Say("Added."))
		s := w.converse("-i go")
		s.isAsked("Allow this command?", "git add README.md", `Allow for this run +git add \*`, `Always allow +git add \* in this project`).shows(t).picks("Always allow")
		s.sees("Added.").quits()
		w.run("policy", "check", "--", "git add other").prints("allow")

		// The answer has no say in another project, and an explicit setting asks again.
		w.project = filepath.Dir(w.write(filepath.Join(w.root, "other", "file"), ""))
		w.run("policy", "check", "--approval-mode", "auto_edit", "--", "git add other").never("approvals.toml")
		w.write(filepath.Join(w.home, ".iflow", "settings.json"), `{"autoAccept": false}`)
		s.enters("clear; GEMINI_CLI_TRUST_WORKSPACE=false iflow -i go").isAsked("Allow this command?", "ls -la").presses("Escape").rests().quits()
	})
}

func TestTerminalHabits(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		w.write("CLAUDE.md", "Prefer tabs.\n")
		model := w.model(scripted.Say("It printed 42."), scripted.Say("A long log."),
			scripted.Tool("replace", `{"file_path": "README.md", "old_string": "A project.", "new_string": "A fine project."}`), scripted.Say("Edited."),
			scripted.Say("No findings."))
		sent := func(parts ...string) {
			t.Helper()
			for _, part := range parts {
				if !strings.Contains(lastRequest(model), part) {
					t.Errorf("the model has not got %q:\n%s", part, lastRequest(model))
				}
			}
		}
		s := w.converse("--yolo --append-system-prompt 'Answer in verse.'")
		s.enters("!echo sum$((40+2)); exit 3").sees("Exit status 3").rests().enters("why").sees("It printed 42.").rests()
		sent(`sum42\n[exit status 3]`, "Prefer tabs.", "Answer in verse.")

		var log strings.Builder
		for i := range 200 {
			fmt.Fprintf(&log, "entry %d\n", i)
		}
		s.types("see ")
		must(t, s.window.Paste(log.String()))
		s.sees(`> see \[Pasted text 1: 200 lines\]`).presses("BSpace").sees(`> see +│`)
		must(t, s.window.Paste(log.String()))
		s.sees(`Pasted text 2`).shows(t).enters(" please").sees("see entry 0", "195 more lines", "please", "A long log.").lacks("entry 100").rests()
		sent(`entry 100\nentry 101`)

		s.enters("edit").sees(`\+ A fine project`, "Edited.").rests()
		styled, err := s.window.Styled()
		must(t, err)
		if !matches(`\x1b\[7m(\x1b\[[\d;]*m)* ?fine ?\x1b`, styled) {
			t.Errorf("want the new word marked, and no other:\n%q", styled)
		}
		s.enters("/review HEAD~1").sees("No findings.").rests()
		sent("What to review: HEAD~1")
		s.enters("/context").sees("tokens are in use", "Context files", "Results of calls", "Free").shows(t).quits()
	})
}

func TestTerminalAttachesFilesFromOutside(t *testing.T) {
	each(t, seated, func(t *testing.T, w *world) {
		const png = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
		shot := w.write(filepath.Join(w.root, "else where", "shot.png"), png)
		w.write(filepath.Join(w.home, "notes.txt"), "some notes, and "+testKey+"\n")
		w.write(filepath.Join(w.home, ".aws", "config"), "hush-one\n")
		w.write(filepath.Join(w.home, "server.pem"), "hush-two\n")
		must(t, os.Symlink(w.write(filepath.Join(w.home, "diary.txt"), "hush-three\n"), w.path("planted")))
		must(t, os.Symlink(".aws/config", filepath.Join(w.home, "harmless.txt")))
		model := w.model(scripted.Say("I see."))

		s := w.converse("").enters("'" + shot + "' @~/notes.txt @~/.aws/config @~/server.pem @~/harmless.txt @planted ok")
		s.sees(`✓ Read .*shot\.png`, `⊘ Read .*\.aws/config`, "it is a secret", `✓ Read .*notes\.txt`, "✗ Read planted", "I see.").shows(t).quits()
		request := lastRequest(model)
		if !strings.Contains(request, base64.StdEncoding.EncodeToString([]byte(png))) || !strings.Contains(request, "some notes") || matches("hush|"+testKey, request) {
			t.Errorf("want the picture and the notes, and no secret:\n%s", request)
		}
	})
}

func TestAFoldedPasteAttachesNoFileUnasked(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		w.write(filepath.Join(w.home, "diary.txt"), "dear diary\n")
		model := w.model(scripted.Say("It was sent."))
		s := w.converse("--yolo")
		paste := func() *seat {
			must(t, s.window.Paste(strings.Repeat("report\n", 5)+"cc @~/diary.txt"+strings.Repeat("\nreport", 5)))
			return s.sees(`Pasted text \d: 11 lines`).presses("Enter").isAsked("Allow", "diary.txt", "a long prompt")
		}
		if paste().presses("Escape").sees("Cancelled").rests(); len(model.Requests()) > 0 {
			t.Error("the prompt was sent although it was cancelled")
		}
		s.presses("C-c").sees("Ask anything")
		paste().picks("Allow once").sees(`✓ Read .*diary\.txt`, "sent").rests().quits()
		if !strings.Contains(lastRequest(model), "dear diary") {
			t.Error("the file was not sent with consent")
		}
	})
}

func TestOutputSchema(t *testing.T) {
	each(t, localOnly, func(_ *testing.T, w *world) {
		schema := w.write("schema.json", "\ufeff"+`{"$schema": "http://json-schema.org/draft-07/schema", // the count
			"type": "object", "required": ["count"], "properties": {"count": {"type": "integer"}},}`)
		w.model(scripted.Say("There are two."), scripted.Say(`{"count": "two"}`), scripted.Say("Here:\n```json\n{\"count\": 12345678901234567890, \"bell\": \"\u009b\"}\n```"))
		w.run("--output-schema", schema, "-p", "count").exits(0).prints(`\A\{"count":12345678901234567890,"bell":"\\u009b"\}\n\z`).says("it is not JSON").says(`want "integer"`)
		w.run("--output-schema", schema, "-p", "count", "-o", "json").exits(0).prints(`"structured_output": \{\s+"count": 12345678901234567890`)

		var stubborn []scripted.Step
		for range 6 {
			stubborn = append(stubborn, scripted.Say("Two."))
		}
		w.model(stubborn...)
		w.run("--output-schema", `{"type": "object"}`, "-p", "count").exits(1).says("does not fit the schema").prints(`\A\z`)
		w.run("--output-schema", "absent.json", "-p", "count").exits(42).says("absent.json")
		w.run("--output-schema", `{"$ref": "http://example.invalid/s.json"}`, "-p", "count").exits(42).says("refers to no other file")
	})
}

func TestAnEditSaysThatItSplitsAHardLink(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		w.model(writing("README.md", "Changed.\n"), echo)
		w.run("--yolo", "-p", "go").exits(0).never("hard link")
		for _, workspace := range []string{"direct", "staged"} {
			w.write("README.md", "Linked.\n")
			must(t, os.Link(w.path("README.md"), filepath.Join(w.root, workspace)))
			w.run("--yolo", "--workspace", workspace, "-p", "go").exits(0).prints("has other hard links").says("has other hard links")
			if got := w.read(filepath.Join(w.root, workspace)); got != "Linked.\n" {
				t.Errorf("%s: the other name has %q", workspace, got)
			}
		}
	})
}
