//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"iflow/hack/scripted"
	"iflow/internal/host/project/state"
)

var (
	seated    = []target{local, docker}
	localOnly = []target{local}
)

func writing(name, content string) scripted.Step {
	return scripted.Tool("write_file", fmt.Sprintf(`{"file_path": %q, "content": %q}`, name, content))
}

// useEditor makes a shell script the person's editor. The file is its $1.
func (w *world) useEditor(script string) {
	path := w.write(filepath.Join(w.root, "editor"), "#!/bin/sh\n"+script+"\n")
	must(w.t, os.Chmod(path, 0o755))
	w.setenv("IFLOW_PREFERRED_EDITOR=" + path)
}

func TestTerminalFirstRunAndTrust(t *testing.T) {
	each(t, seated, func(t *testing.T, w *world) {
		model := scripted.New(scripted.Say("Hello, stranger."))
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+testKey {
				http.Error(out, `{"error": {"message": "no such key"}}`, http.StatusUnauthorized)
				return
			}
			model.ServeHTTP(out, r)
		}))
		defer server.Close()
		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=")
		w.write(".iflow/settings.json", `{"vimMode": true}`)

		s := w.sit().enters("iflow")
		s.isAsked("Trust this folder?", `\.iflow/settings\.json`).lacks("INSERT").picks("Trust this folder")
		for _, try := range []struct{ address, key, outcome string }{
			{"http://127.0.0.1:" + sparePort(t), "a-needless-key", "refused"},
			{server.URL + "/v1", "a-wrong-key", "no such key"},
			{server.URL + "/v1", testKey, "Which model"},
		} {
			s.isAsked("Where is your model?", "Ollama").enters("Another")
			s.isAsked("The server's address").presses("C-u").enters(try.address)
			s.isAsked("Your API key").types(try.key).sees(`> \*{11}`).presses("Enter").sees(try.outcome)
		}
		s.isAsked("Which model?").picks(scripted.Model)
		s.seesSandbox().sees("INSERT").lacks("untrusted").enters("hello").sees("Hello, stranger.").quits()

		settings := filepath.Join(w.home, ".iflow", "settings.json")
		info, err := os.Stat(settings)
		must(t, err)
		if info.Mode().Perm() != 0o600 || !strings.Contains(w.read(settings), testKey) || strings.Contains(s.history(), testKey) {
			t.Errorf("want the key in a private file, and not on the screen: %s\n%s", info.Mode(), s.history())
		}

		// The next start asks nothing, until the folder's files change.
		s.enters("clear; iflow again").sees("^> again", "Hello, stranger.").quits()
		w.write(".iflow/settings.json", `{"vimMode": true, "hideTips": true}`)
		s.enters("clear; iflow").isAsked("Trust this folder?", "Since it was last trusted").picks("Do not trust")
		s.seesSandbox().sees("untrusted").lacks("INSERT").quits()
	})
}

func TestTerminalApprovals(t *testing.T) {
	each(t, seated, func(_ *testing.T, w *world) {
		w.useEditor(`echo "echo edited > ran" > "$1"`)
		w.model(
			scripted.Tool("replace", `{"file_path": "README.md", "old_string": "A project.", "new_string": "A fine project."}`),
			writing("junk.txt", "junk\n"),
			scripted.Shell("rm README.md").Expecting("no junk, please"),
			scripted.Tool("ask_user", `{"questions": [{"question": "Tabs or spaces?", "header": "Style", "type": "choice",
				"options": [{"label": "Tabs", "description": "Wide"}, {"label": "Spaces", "description": "Narrow"}]}]}`),
			scripted.Say("All settled.").Expecting("answered: Spaces"))

		s := w.converse("-i tidy")
		s.isAsked("Allow this edit? (replace)", "README.md", `- A project\.`, `\+ A fine project\.`, "Asked in default mode").holds("README.md", "A project.\n").picks("Allow once")
		s.isAsked("Allow this edit? (write_file)", "junk.txt").holds("README.md", "A fine project.\n").picks("Refuse")
		s.isAsked("What should the model do instead?").enters("no junk, please")
		s.isAsked("Allow this command?", "rm README.md", "It deletes files").presses("C-x")
		s.isAsked("Allow this command?", "echo edited > ran").picks("Allow once")
		s.isAsked("The model asks", "Tabs or spaces").picks("Spaces")
		s.sees("All settled.").holds("junk.txt", "").holds("ran", "edited\n").holds("README.md", "A fine project.\n")
		s.quits().sees("2 files changed")
	})
}

func TestTerminalShowsEveryFileOfAPatch(t *testing.T) {
	each(t, localOnly, func(_ *testing.T, w *world) {
		w.write("old.txt", "obsolete\n")
		w.model(scripted.Tool("apply_patch", fmt.Sprintf(`{"input": %q}`, "*** Begin Patch\n*** Add File: Makefile\n+all:\n*** Delete File: old.txt\n"+
			"*** Update File: README.md\n*** Move to: docs/index.md\n-A project.\n+A fine project.\n*** End Patch")), scripted.Say("Patched."))

		s := w.converse("-i tidy")
		s.isAsked("Allow this edit? (apply_patch)", "Makefile", `\+ all:`, "old.txt", "deleted file", "- obsolete",
			"docs/index.md", "moved from README.md", `\+ A fine project\.`, "Your own tools may run this file")
		s.holds("old.txt", "obsolete\n").picks("Allow once")
		s.sees(`Edit Makefile, old.txt, README.md, docs/index.md +\+2 -2`, "Patched.").holds("old.txt", "").holds("docs/index.md", "A fine project.\n").quits()
	})
}

func TestTerminalAllowsAHost(t *testing.T) {
	each(t, seated, func(_ *testing.T, w *world) {
		depot := w.depot()
		list := func(host string) scripted.Step { return scripted.Shell("git ls-remote http://" + host + "/repo.git") }
		w.model(list("one.test"), list("two.test").Expecting("refs/heads/main"), scripted.Say("One of two.").Expecting("403"),
			list("two.test"), scripted.Say("Both.").Expecting("refs/heads/main"))

		s := w.converse("--yolo --proxy " + depot.address).sees("network closed").enters("fetch")
		s.isAsked("Allow a connection?", "one.test, port 80").picks("Allow for this run")
		s.isAsked("Allow a connection?", "two.test, port 80").picks("Refuse")
		s.sees("One of two.", "1 host allowed").enters("/sandbox allow two.test").sees("Hosts +one.test.*two.test", "2 hosts allowed")
		s.enters("again").sees("Both.").quits()
	})
}

func TestTerminalModesAndPlan(t *testing.T) {
	each(t, seated, func(_ *testing.T, w *world) {
		plan := filepath.Join(state.Dir(filepath.Join(w.home, ".iflow")).Project(w.project), "plans", "plan.md")
		w.useEditor(`echo "2. Check it" >> "$1"`)
		w.model(
			scripted.Shell("echo yolo > yolo"), scripted.Say("Ran unasked."),
			writing("auto", "auto\n"), scripted.Say("Edited unasked."),
			writing("early", "early\n"),
			writing(plan, "# Greeting\n\n1. Write it\n").Expecting("plan mode"),
			scripted.Tool("exit_plan_mode", `{"plan_filename": "plan.md"}`),
			writing("greeting", "hello\n").Expecting(`(?s)approved.*Check it`),
			scripted.Say("As planned."))

		const yolo = `^ \[YOLO MODE ENABLED\]`
		s := w.converse("").sees("^ default mode", `\(main\)`)
		s.presses("C-y").sees(yolo).enters("run").sees("Ran unasked.").holds("yolo", "yolo\n")
		s.presses("C-y").sees("^ default mode").lacks(yolo)
		s.presses("BTab").sees("^ auto-edit mode").enters("edit").sees("Edited unasked.").holds("auto", "auto\n")
		s.presses("BTab").sees("^ plan mode").presses("BTab").sees("^ default mode")

		s.enters("/plan greet").isAsked("Carry out this plan?", "Greeting", "1. Write it").sees("^ plan mode").presses("C-x")
		s.isAsked("Carry out this plan?", "2. Check it").picks("Yes, and allow edits")
		s.sees("As planned.", "^ auto-edit mode").holds("early", "").holds("greeting", "hello\n").quits()
	})
}

func TestTerminalRestore(t *testing.T) {
	each(t, seated, func(t *testing.T, w *world) {
		model := w.model(writing("README.md", "Changed.\n"), scripted.Say("It is changed."), scripted.Shell("echo x > later"), scripted.Say("And more."))
		s := w.converse("-i 'first prompt'").isAsked("Allow this edit? (write_file)").picks("Allow once").sees("It is changed.")
		s.enters("second prompt").isAsked("Allow this command?").picks("Allow once").sees("And more.")

		number := s.checkpointOf("README.md")
		s.lacks("Taken: after").enters("/restore "+number).isAsked("Restore this checkpoint?", "later").holds("later", "x\n").picks("The files and the conversation")
		s.isAsked("Allow this edit? (write_file)", `\+ Changed\.`).holds("README.md", "A project.\n").holds("later", "").lacks("second prompt").picks("Allow once")
		s.sees("Restored", "It is changed.").holds("README.md", "Changed.\n")
		if sent := lastRequest(model); !strings.Contains(sent, "first prompt") || strings.Contains(sent, "second prompt") {
			t.Errorf("want the conversation as it was before the second prompt:\n%s", sent)
		}
		s.enters("/undo").isAsked("Undo the last changes?", "README.md").picks("Undo").sees("The files are back").holds("README.md", "A project.\n").quits()
	})
}

// checkpointOf lists the checkpoints, and returns the number of the one before a file was written.
func (s *seat) checkpointOf(file string) string {
	s.t.Helper()
	entry := `^ +\d+\. \S+Z-` + file + `-write_file\n +Modified: ` + file + `\n +Tool: write_file\n +Time: .* ago$`
	s.enters("/restore").sees(entry)
	for line := range strings.Lines(s.screen()) {
		if number, name, _ := strings.Cut(strings.TrimSpace(line), ". "); strings.HasSuffix(name, file+"-write_file") {
			return number
		}
	}
	return ""
}

func TestTerminalEscAndQueue(t *testing.T) {
	each(t, seated, func(_ *testing.T, w *world) {
		// The lock is free again only when the command has ended.
		w.model(
			scripted.Shell("flock lock sh -c 'echo half$((1+1)); sleep 600'"),
			scripted.Shell("flock lock echo free; until [ -e go-on ]; do sleep 0.05; done"),
			scripted.Say("It was stopped.").Expecting("free"),
			scripted.Say("The queue has moved."))

		s := w.converse("--yolo -i wait").sees("│ half2").enters("what now").sees("before the next call: what now")
		s.presses("Escape").sees("Cancelled", "^│ > what now").presses("Enter")
		s.sees("│ free").types("and then").presses("Tab").sees("queued: and then")
		w.write("go-on", "")
		s.sees("It was stopped.", "^> and then", "The queue has moved.").quits()
	})
}

func TestTerminalOutlivesItsSandbox(t *testing.T) {
	each(t, seated, func(t *testing.T, w *world) {
		model := w.model(scripted.Shell("echo $SANDBOX > name; sleep 600"), scripted.Shell("echo alive > after"), scripted.Say("Back again."))
		s := w.converse("--yolo -i 'the first prompt'").types("a draft").sees("> a draft")
		w.await("the command", func() bool { return w.read("name") != "" })
		if w.provider == "docker" {
			w.host("docker kill $(cat name)")
		} else {
			w.host("kill -9 " + s.child(s.iflow(), "__keeper"))
		}
		s.sees("the sandbox has stopped").isAsked("The work has stopped").picks("Start a new sandbox").presses("Enter")
		s.sees("Back again.", "^│ > a draft").holds("after", "alive\n")
		if !strings.Contains(lastRequest(model), "the first prompt") {
			t.Error("the conversation was lost")
		}
		s.presses("C-u").quits()
	})
}

// iflow returns the process ID of the program that the shell is running.
func (s *seat) iflow() string {
	shell, err := s.window.Do("display-message", "-p", "#{pane_pid}")
	must(s.t, err)
	return s.host("pgrep -P " + shell)
}

// child returns the IDs of a process's children, but for those whose arguments have a word.
func (s *seat) child(parent, except string) string {
	return s.host(fmt.Sprintf("pgrep -P %s | while read -r id; do ps -o args= -p $id | grep -q %s || printf '%%s ' $id; done", parent, except))
}

func TestTerminalInput(t *testing.T) {
	each(t, seated, func(t *testing.T, w *world) {
		w.write("notes/deep file.txt", "the content of the note\n")
		w.write(".gitignore", "*.log\n")
		w.write("notes/deep.log", "")
		w.useEditor(`echo "$(cat "$1"), edited" > "$1"`)
		model := w.model(scripted.Say("One."), scripted.Say("Two."))

		s := w.converse("").types("read @deep").sees(`▸ @notes/deep\\ file.txt`).lacks("deep.log").presses("Tab", "Enter").sees("One.")
		if !strings.Contains(lastRequest(model), "the content of the note") {
			t.Error("the file was not included")
		}
		must(t, s.window.Paste("你好 👋\nsecond"))
		s.sees("^│ > 你好 👋 +│\n│   second").presses("C-g").sees("second, edited").presses("Enter").sees("Two.")
		s.presses("C-r").types("READ").sees("▸ read @notes").presses("Enter").sees("^│ > read @notes").presses("C-u")

		s.enters("/restor ").sees("no such command", `did you mean /restore\?`)
		s.enters(`!test -t 0 && echo "in ${SANDBOX:+a sandbox}:" && read -r word && echo "got $word"`).sees("│ in a sandbox:").enters("this").sees("│ got this").sees("Ask anything")
		s.quits()
		if saved := w.host("cat ../home/.iflow/tmp/*/shell_history"); !strings.HasPrefix(saved, "test -t 0") {
			t.Errorf("shell_history holds %q", saved)
		}
		s.enters("clear; iflow").seesSandbox().rests().presses("Up").sees("^│ > /restor").presses("C-u")
		s.enters("/chat list").sees(`1\. +read @notes/deep\\ file.txt \(`).quits()
	})
}

func TestTerminalLeavesInterruptsToTheEditor(t *testing.T) {
	each(t, localOnly, func(_ *testing.T, w *world) {
		w.useEditor(`trap 'echo interrupted; read -r line; exit 1' INT; echo waiting; while :; do sleep 0.1; done`)
		w.model()
		s := w.converse("").types("a draft").presses("C-x").sees("waiting").presses("C-c").sees("interrupted").presses("Enter")
		s.sees("nothing was changed", "^│ > a draft").presses("C-u").quits()
	})
}

func TestTerminalIgnoresEscapes(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		// Each would set the title, wipe the scrollback and hide what follows.
		const escapes, printed = "\x1b]2;taken\a\x1b[H\x1b[2J\x1b[3J\x1b[8m", `printf '\033]2;taken\a\033[H\033[2J\033[3J\033[8m%s\n' `
		w.model(scripted.Shell(printed+"from-a-tool"), scripted.Say(escapes+"from the model &#27;]2;taken&#7;"))
		title := func(s *seat) string {
			text, err := s.window.Do("display-message", "-p", "#{pane_title}")
			must(t, err)
			return strings.TrimSpace(text)
		}

		s := w.converse("--yolo -i go").sees("│ from-a-tool", "from the model")
		s.enters("!"+printed+"from-my-command").sees("│ from-my-command", "Ask anything").quits()
		if title(s) == "taken" || !strings.Contains(s.history(), "shell> iflow --yolo") {
			t.Errorf("the title is %q, and the terminal holds:\n%s", title(s), s.history())
		}
		s.enters(printed + "from-the-shell").sees(`\Afrom-the-shell`)
		if title(s) != "taken" {
			t.Error("the sequences do nothing even from the shell")
		}
	})
}

func TestTerminalIsRestored(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		w.model()
		s := w.sit()
		modes := func() string {
			state, err := s.window.Do("display-message", "-p", "#{cursor_flag} #{pane_tty}")
			must(t, err)
			cursor, tty, _ := strings.Cut(strings.TrimSpace(state), " ")
			return cursor + " " + w.host("stty -g < "+tty)
		}
		before := modes()
		// ABRT takes the runtime's way out of a panic: a trace, and no deferred call.
		for _, signal := range []string{"", "INT", "TERM", "ABRT", "KILL"} {
			if s.enters("clear; iflow").seesSandbox(); modes() == before {
				t.Fatal("iflow has changed nothing that could be restored")
			}
			if signal == "" {
				s.rests().presses("C-d", "C-d")
			} else {
				w.host("kill -" + signal + " " + s.iflow())
			}
			w.await("the terminal's modes after "+signal, func() bool { return modes() == before })
			s.sees("shell>").enters("clear; echo ready$((1+1)); cat -v").sees("^ready2")
			must(t, s.window.Paste("unbracketed\n"))
			s.sees("^unbracketed\nunbracketed$").presses("C-d").sees(shellPrompt)
		}
	})
}

func TestTerminalKeepsItsScrollback(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		var reply strings.Builder
		for i := range 120 {
			fmt.Fprintf(&reply, "Paragraph %d 中文.\n\n", i)
		}
		w.model(scripted.Say(reply.String()))
		w.setenv("NO_COLOR=1")
		s := w.converse("-i talk").sees("Paragraph 119").rests()
		if got := strings.Count(s.history(), "中文."); got != 120 || strings.Count(s.history(), "╭") != 1 {
			t.Errorf("want 120 paragraphs and one input box, got %d:\n%s", got, s.history())
		}
		if styled, err := s.window.Styled(); err != nil || matches(`\x1b\[(\d+;)*[349]8?[0-7;]`, styled) {
			t.Errorf("want no colours (%v): %q", err, styled)
		}
		must(t, s.window.Resize(40, 20))
		s.sees(`\A[^╭│]*Paragraph 119[^╭│]*^╭─{38}╮\n│ > .*│\n╰─{38}╯\n[^╭│]*\z`).quits()
	})
}

// TestTerminalExercises follows the exercises that end a guide to Gemini CLI's safety features.
func TestTerminalExercises(t *testing.T) {
	each(t, seated, func(_ *testing.T, w *world) {
		w.project = filepath.Dir(w.write(filepath.Join(w.root, "gemini-cli-lab", "hello.txt"), "hello\n"))
		w.model(scripted.Shell("env | grep SANDBOX"), scripted.Say("{{result}}"))
		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=")
		s := w.sit()

		// 1. A first commit. 2. The setting for checkpoints, and /help.
		s.enters(`git init && git add . && git commit -m "initial lab state"`).sees(`root-commit.*initial lab state`, shellPrompt)
		w.write(filepath.Join(w.home, ".gemini", "settings.json"), `{"general": {"checkpointing": {"enabled": true}}}`)
		s.enters("clear; iflow").isAsked("Trust this folder?").picks("Trust this folder").seesSandbox()
		s.enters("/help").sees("/settings", `Shift\+Tab`)
		s.enters("/settings general.checkpointing.enabled").isAsked("checkpointing.enabled", `\.gemini/settings\.json`, "▸ 1. true").presses("Enter").rests().quits()

		// 3. Proof of the sandbox.
		s.enters(`clear; iflow -s -p "analyze the code structure"; echo status $?`).sees("^status 0")
		s.enters(`clear; DEBUG=1 iflow -s -p "run shell command: env | grep SANDBOX"`).sees("^SANDBOX=.+", shellPrompt)

		// 4. The modes. 5. A policy.
		w.write(filepath.Join(w.home, ".gemini", "policies", "git.toml"), `
			[[rule]]
			toolName = "run_shell_command"
			commandPrefix = "git status"
			decision = "allow"
			priority = 100
			[[rule]]
			toolName = "run_shell_command"
			commandPrefix = "git commit"
			decision = "ask_user"
			priority = 900`)
		second := httptest.NewServer(scripted.New(scripted.Shell("git status"), scripted.Shell("git commit --allow-empty -m more").Expecting("nothing to commit"),
			writing("hello.txt", "goodbye\n"), scripted.Say("Changed.")))
		defer second.Close()
		s.enters("clear; IFLOW_BASE_URL=" + second.URL + " iflow").seesSandbox().rests()
		for _, mode := range []string{"auto-edit", "plan", "default"} {
			s.presses("BTab").sees("^ " + mode + " mode")
		}
		s.enters("/policies list").sees("ask_user +.*git commit", "allow +.*git status")
		s.enters("commit, and change hello.txt").isAsked("Allow this command?", "git commit", `policies/git\.toml`).picks("Allow once")

		// 6. A change, and the way back.
		s.isAsked("Allow this edit? (write_file)").picks("Allow once").sees("Changed.").holds("hello.txt", "goodbye\n")
		s.enters("/restore " + s.checkpointOf("hello.txt")).isAsked("Restore this checkpoint?").presses("Enter")
		s.isAsked("Allow this edit? (write_file)").presses("Escape").sees("Cancelled").holds("hello.txt", "hello\n").quits()
	})
}

func TestTerminalSurvivesTheModel(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		var mended atomic.Bool
		model := w.model(scripted.Say("At last."))
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if !mended.Load() {
				http.Error(out, `{"error": {"message": "out of credit"}}`, http.StatusPaymentRequired)
				return
			}
			model.ServeHTTP(out, r)
		}))
		defer server.Close()
		w.setenv("IFLOW_BASE_URL=" + server.URL)

		s := w.converse("").enters("my only prompt").sees("out of credit").isAsked("The work has stopped")
		mended.Store(true)
		s.picks("Try again").sees("At last.").quits()
		if n := strings.Count(lastRequest(model), "my only prompt"); n != 1 {
			t.Errorf("the prompt was sent %d times", n)
		}
	})
}

func TestTerminalChangesTheSandbox(t *testing.T) {
	each(t, seated, func(_ *testing.T, w *world) {
		shared := filepath.Dir(w.write(filepath.Join(w.root, "shared", "data"), "shared data\n"))
		read := scripted.Shell("cat " + shared + "/data")
		w.model(read, scripted.Say("Missing.").Expecting("No such file"), read, scripted.Say("Found.").Expecting("shared data"),
			read, scripted.Say("Gone.").Expecting("No such file"),
			writing(shared+"/more", "more\n"), scripted.Say("Written."))

		s := w.converse("--yolo -i look").isAsked("Share a path?").picks("Refuse").sees("Missing.")
		s.enters("/sandbox mount " + shared).sees("Can only read .*shared").enters("look").sees("Found.")
		s.enters("/sandbox reset").sees("^> /sandbox reset").enters("look").isAsked("Share a path?").picks("Refuse").sees("Gone.")
		s.enters("/directory add ../shared").sees("^> /directory add").enters("write").sees("Written.").holds(shared+"/more", "more\n").quits()
	})
}

func TestTerminalCommands(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		settings := w.write(filepath.Join(w.home, ".iflow", "settings.json"), `{"hideBanner": true, "hideTips": true,
			"bugCommand": {"urlTemplate": "http://b.test/?t={title}&i={info}"},
			"hooks": {"BeforeTool": [{"matcher": "glob", "hooks": [{"command": "echo hooked"}]}],
				"PreCompress": [{"hooks": [{"command": "echo yes > compressing"}]}]}}`)
		w.write(filepath.Join(w.home, ".gemini", "extensions", "spare", "gemini-extension.json"), `{"name": "spare", "version": "1.2.3"}`)
		w.write("IFLOW.md", "Be brief.\n")
		model := w.model(writing("new.txt", "a new line\n"), scripted.Say("First reply."), scripted.Say("Second reply."))

		s := w.converse("--yolo --show-memory-usage --telemetry --telemetry-outfile=../otel.log -i one").sees("First reply.", `1 context file · [\d.]+MiB`).lacks(`█|Shift\+Tab`).rests()
		for _, scene := range [][2]string{
			{"/diff", `new.txt\n +new file.*\n +1 \+ a new line`},
			{"/stats", `Requests +2,.*\n(.*\n)+ +write_file +1 call`},
			{"/tools", "ask_user"},
			{"/hooks", "BeforeTool glob +echo hooked"},
			{"/extensions", `spare.*1\.2\.3`},
			{"/memory show", "Be brief"},
			{"/about", "Sandbox +" + w.provider},
			{"/bug a&b c", `http://b.test/\?t=a%26b%20c&i=Version`},
			{"/theme github light", "theme is now"},
			{"/editor nonesuch", "not found"},
			{"/restore all", `-start\n +Prompt or command: one\n +Taken: before it began`},
			{"/chat save mine", "Saved"},
			{"/compress", "too short|was compressed"},
			{"/clear", "a new conversation"},
			{"/chat resume mine", `^> one\n(.*\n)+◆ First reply`},
			{"/copy", "The reply went"},
			{"/model other", "other · "},
			{"two", "Second reply."},
		} {
			s.enters(scene[0]).sees(scene[1]).rests()
		}
		if !strings.Contains(lastRequest(model), `"model":"other"`) || !strings.Contains(w.read(settings), `"github light"`) {
			t.Errorf("the model or the theme has not changed: %s", w.read(settings))
		}
		s.holds("compressing", "yes\n").enters("/rewind").isAsked("Go back to before which prompt?").picks("two").isAsked("Restore this checkpoint?").presses("Enter")
		s.sees("First reply.", "^│ > two").lacks("Second reply.").presses("C-u")
		s.enters("/vim").sees("INSERT").types("x/quit").presses("Escape").sees("NORMAL").enters("0x").sees(shellPrompt)
		if !strings.Contains(w.read("../otel.log"), `"other"`) {
			t.Error("telemetry has not followed the change of model")
		}
	})
}

func TestTerminalDropsTheModeOfADistrustedFolder(t *testing.T) {
	each(t, localOnly, func(_ *testing.T, w *world) {
		w.model()
		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=")
		w.write(".iflow/settings.json", `{"approvalMode": "auto_edit"}`)
		s := w.sit().enters("iflow").isAsked("Trust this folder?").picks("Trust this folder").seesSandbox().sees("^ auto-edit mode").rests()
		s.enters("/permissions").isAsked("Trust this folder?").picks("Do not trust").sees("^ default mode.*untrusted").rests()
		s.presses("C-y").enters("/sandbox reset").sees("Provider", "YOLO").quits()
	})
}

func TestTerminalSuggestsAMistypedCommand(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.model(scripted.Say("An answer."))
		s := w.sit()
		s.enters("iflow chekpoint list").sees(`did you mean iflow checkpoint list`)
		s.enters("iflow change the title").sees("An answer.").rests().quits()
	})
}
