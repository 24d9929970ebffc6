//go:build linux

package main

// Only a run's own work is reported and taken back.

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"iflow/hack/scripted"
)

// agentAndUser is [world.agent], with a script that the user runs while the model thinks after the first call.
func (w *world) agentAndUser(script string, commands ...string) (result, *scripted.Server) {
	model := w.model(shellSteps(commands)...)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && requests.Add(1) == 2 {
			if said, err := w.command("sh", "-ec", script).CombinedOutput(); err != nil {
				w.t.Errorf("%s: %v\n%s", script, err, said)
			}
		}
		model.ServeHTTP(out, r)
	}))
	defer server.Close()
	w.setenv("IFLOW_BASE_URL=" + server.URL + "/v1")
	return w.run("--yolo", "-p", "tidy up"), model
}

func TestWorkBetweenCallsIsTheUsers(t *testing.T) {
	each(t, []target{local, docker}, func(t *testing.T, w *world) {
		w.host("seq 9 > shared; git add .; git commit -qm shared")
		r, _ := w.agentAndUser(`echo mine >> README.md; sed -i s/9/mine/ shared; git branch mine; git worktree add -q tree`,
			"touch first; sed -i s/1/theirs/ shared", "touch second; git branch theirs")
		r.exits(0).says("3 files changed, 1 git ref changed").says("added: first, second$").says("branch theirs created").never("README|mine|tree/|quarantined")
		w.run("undo", "--yes").exits(0)
		const want = "README.md shared tree A project. mine 1 2 3 4 5 6 7 8 mine main mine tree ## tree"
		if got := w.host(`echo $(ls; cat README.md shared; git branch --format='%(refname:short)'; git -C tree status -sb)`); got != want {
			t.Errorf("after the undo: %s\nwant: %s", got, want)
		}
	})
}

func TestWorkBetweenTurnsIsTheUsers(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		model := w.model(scripted.Shell("touch first"), scripted.Say("One."), scripted.Shell("touch second"), scripted.Say("Two."), scripted.Say("Three."))
		s := w.converse("--yolo").enters("one").sees("One.").rests()
		w.host("echo mine > README.md; git branch mine; git worktree add -q tree")
		s.enters("two").sees("Two.").rests().enters("/undo").isAsked("Undo the last changes?", `"two"`, "delete +second").picks("Undo them")
		s.sees("The files are back").rests().enters("three").sees("Three.").rests().quits().lacks("README|mine|tree/")
		if !strings.Contains(lastRequest(model), "undone or restored changes to: second.") {
			t.Errorf("the model was not told of the undo: %s", lastRequest(model))
		}
		w.run("undo", "--yes", "--run", "1").exits(0).prints("delete +first")
		w.host("grep mine README.md && git rev-parse mine && git -C tree status && [ ! -e first -a ! -e second ]")
	})
}

func TestWorkBesideABackgroundJobIsUncertain(t *testing.T) {
	each(t, []target{local, docker}, func(_ *testing.T, w *world) {
		before := w.tree()
		r, _ := w.agentAndUser("touch whose", "touch first; sleep 600 > /dev/null 2>&1 &", "true")
		r.exits(0).says("by a background job or by you: whose$")
		w.run("undo").exits(42).prints(`delete +whose \(changed between calls, perhaps by you\)`).prints("delete +first$").check(w.exists("whose"), "it went unasked")
		w.undoesTo(before)
	})
}

func TestWhatTheUserMakesBetweenCallsIsSparedAndHidden(t *testing.T) {
	each(t, []target{local, docker}, func(t *testing.T, w *world) {
		r, model := w.agentAndUser(`mkdir .iflow sub; echo '{"shellTimeout": 54321}' > .iflow/settings.json; echo TOKEN=hunter1 > .env
			printf 'IFLOW_MODEL_NAME=x\nTOKEN=hunter2\n' > sub/.env; echo plain note > note`, "touch first", "cat .env sub/.env note")
		r.exits(0).says("added: first$").never("quarantined")
		w.run("undo", "--yes").exits(0)
		w.host("grep 54321 .iflow/settings.json && grep hunter1 .env && grep IFLOW sub/.env")
		for where, text := range map[string]string{"the model's request": lastRequest(model), "the store": w.stored()} {
			if strings.Contains(text, "hunter") || !strings.Contains(text, "plain note") {
				t.Errorf("want the note in %s, and no secret", where)
			}
		}
	})
}

func TestWhatTheUserMakesWithNoCheckpointIsSpared(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ flags, order string }{
		"before any prompt":    {"", "user"},
		"before the first":     {"", "user agent"},
		"with checkpoints off": {"--checkpointing=false", "agent user"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, localOnly, func(_ *testing.T, w *world) {
				const plant = "mkdir -p .claude/skills/%s; touch .claude/skills/%[1]s/SKILL.md; git init -q %[1]s; git -C %[1]s config core.pager less"
				w.model(scripted.Shell(fmt.Sprintf(plant, "theirs")), scripted.Say("Planted."))
				s := w.converse("--yolo " + c.flags).enters("/skills").sees("There are no skills").rests()
				for who := range strings.FieldsSeq(c.order) {
					if who == "agent" {
						s.enters("plant").sees("Planted.").rests()
					} else {
						w.host(fmt.Sprintf(plant, "mine"))
					}
				}
				s.quits()
				if got := w.host("echo $(ls .claude/skills/*/SKILL.md; grep -l pager */.git/config)"); got != ".claude/skills/mine/SKILL.md mine/.git/config" {
					t.Errorf("what is left: %s", got)
				}
			})
		})
	}
}

func TestLaterWorkStopsAnUndoOnlyWhereItOverlaps(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ run, later, stops, want string }{
		"another line":   {"sed -i s/1/theirs/ f", "sed -i s/5/mine/ f", "", "1 2 3 4 mine f"},
		"the same line":  {"sed -i s/1/theirs/ f", "sed -i s/theirs/mine/ f", "f: it has been changed since", "1 2 3 4 5 f"},
		"a later commit": {"sed -i s/1/theirs/ f", "git commit -qm mine --allow-empty", "", "1 2 3 4 5 mine"},
		"on its commit": {"sed -i s/1/theirs/ f; git commit -qam theirs", "git commit -qm mine --allow-empty",
			`(?s)drops \w+ "?mine.*drops \w+ "?theirs.*refs/heads/main: it has been moved since`, "1 2 3 4 5 f"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, local)
			w.host("seq 5 > f; git add .; git commit -qm f")
			w.agent(c.run).exits(0)
			w.host(c.later)
			later, r := w.tree(), w.run("undo", "--yes")
			if c.stops != "" {
				r.exits(1).says("--force").check(matches(c.stops, r.stdout+r.stderr), "want %q", c.stops).check(w.tree() == later, "it changed something")
				r = w.run("undo", "--yes", "--force")
			}
			got := w.host("echo $(cat f; git log -1 --format=%s)")
			r.exits(0).check(got == c.want, "after the undo: %s\nwant: %s", got, c.want)
			w.undoesTo(later).prints("^Redoing ")
		})
	}
}

func TestUndoReachesFurtherBack(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		model := w.model(scripted.Shell("touch first"), scripted.Say("done"), scripted.Say("I see."))
		w.run("--yolo", "-p", "an old prompt").exits(0)
		w.inside("touch second").exits(0)
		w.run("undo", "--yes", "--run", "3").exits(1).says("only 2 runs")
		w.run("undo", "--yes", "--run", "0").exits(42)
		w.run("undo", "--yes", "--run", "2").exits(0).prints(`"an old prompt"`).check(!w.exists("first") && w.exists("second"), "it took the wrong run")
		w.run("--yolo", "--continue", "-p", "go on").exits(0).
			check(strings.Contains(lastRequest(model), "undone or restored changes to: first."), "the model was not told of the undo")
	})
}

// serveDatabase keeps app.db open, with rows that are only in its journal.
func (w *world) serveDatabase() (stop func()) {
	cmd := w.command(needProgram(w.t, "sqlite3"), "app.db")
	input, err := cmd.StdinPipe()
	must(w.t, err)
	server := w.launch(cmd)
	fmt.Fprintln(input, "pragma journal_mode=wal; create table t(row); insert into t values('old');\n.shell touch ../serving")
	w.await("the database", func() bool { return w.exists("../serving") })
	return func() {
		must(w.t, cmd.Process.Kill())
		server.wait()
	}
}

func TestADatabaseIsNeverRestoredUnderItsServer(t *testing.T) {
	const rows = "sqlite3 app.db 'pragma integrity_check; select * from t' | xargs"
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.write(".gitignore", "app.db*\n")
		stop := w.serveDatabase()
		r, _ := w.agentAndUser(`sqlite3 app.db "insert into t values('mine')"`, "touch first", "touch second")
		r.exits(0).never("app.db")
		w.run("undo", "--yes").exits(0).check(w.host(rows) == "ok old mine", "the user's row went")

		w.agent(`sqlite3 app.db "delete from t"; touch third`).exits(0).says("app.db-wal")
		w.run("undo", "--yes").exits(1).says(`app.db: process \d+ \(sqlite3\) has the database open`).check(w.host(rows) == "ok" && w.exists("third"), "it changed something")
		stop()
		w.run("undo", "--yes").exits(0).check(w.host(rows) == "ok old mine", "the rows did not come back")
	})
}
