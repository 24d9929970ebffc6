//go:build linux

package main

// A staged workspace: nothing reaches the folder until the host has vetted it.

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"iflow/hack/scripted"
)

const (
	staged = "--workspace=staged"
	direct = "--workspace=direct"
)

func (w *world) distrust() { w.setenv("GEMINI_CLI_TRUST_WORKSPACE=") }

// background runs a script on the host until the test ends.
func (w *world) background(script string) {
	p := w.launch(w.command("sh", "-c", script))
	w.t.Cleanup(func() {
		w.write("../stop", "")
		p.wait()
	})
}

// The loop stands for a shell's prompt or an editor.
func TestAPlantedSettingNeverRuns(t *testing.T) {
	each(t, everyKind, func(_ *testing.T, w *world) {
		w.distrust()
		w.background(`until [ -e ../stop ]; do for d in . staged direct; do git -C $d status; done; sleep 0.05; done > /dev/null 2>&1`)
		plant := func(dir string) string {
			return fmt.Sprintf(`git init -q %s; git -C %[1]s config core.fsmonitor 'touch %s/ran-%[1]s;'; touch %[1]s/planted; until [ -e go-on ]; do sleep 0.05; done`, dir, w.root)
		}
		run := w.start("sandbox", "run", "sh", "-c", "git config core.fsmonitor 'touch ../ran-staged;'; "+plant("staged"))
		w.await("the repository to land", func() bool { return w.exists("staged/planted") && w.exists("staged/.git/HEAD") })
		w.host("git status; git -C staged status; touch go-on")
		run.wait().exits(0).says(`did not land: git would obey core.fsmonitor`)
		w.host("git status; git -C staged status; rm go-on; [ ! -e ../ran-staged ]")
		w.run("sandbox", "verify").exits(0).prints("^ok .*first settings never arrive")

		run = w.start(direct, "sandbox", "run", "sh", "-c", plant("direct"))
		w.await("the twin's setting to run", func() bool { return w.exists("../ran-direct") })
		w.write("go-on", "")
		run.wait().exits(0).says("quarantined")
	})
}

func TestGitWorksOnAStage(t *testing.T) {
	each(t, []target{local, docker.asUser(), unsandboxed}, func(t *testing.T, w *world) {
		w.host(`mkdir src .gemini; echo code > src/a; echo 1 > .gemini/notes; git add .; git commit -qm src
			git switch -qc colleague; echo 2 > .gemini/notes; git commit -qam theirs; git switch -q main
			git remote add origin /nowhere; git config branch.colleague.remote origin
			printf '#!/bin/sh\necho hooked >> "$1"\n' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg`)
		before := w.tree()
		w.model(shellSteps([]string{"git switch -q colleague", "git branch -m renamed", "git mv src lib && git commit -qm moved"})...)
		if r := w.run(staged, "--yolo", "-p", "go").exits(0).never("did not land|still in the stage"); w.target != unsandboxed { // which has no report
			r.says("cannot be undone: .git/config .*branch.renamed.remote")
		}
		const want = "renamed origin moved hooked 2 lib/a"
		if got := w.host("echo $(git branch --show-current; git config branch.renamed.remote; git log -1 --format=%s; git status -s; cat .gemini/notes; ls lib/*)"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if w.run("undo", "--yes").exits(0); w.host("git checkout -q .gemini") != "" || w.tree() != before {
			t.Errorf("after the undo:\n%s\nwant:\n%s", w.tree(), before)
		}
	})
}

func TestAStagedWorktreeHasItsRepository(t *testing.T) {
	each(t, []target{local, unsandboxed}, func(t *testing.T, w *world) {
		w.host("git worktree add -q ../linked; git worktree add -q ../other")
		w.project = w.path("../linked")
		w.inside("touch new && git add new && git commit -qm inside && git worktree prune", staged).exits(0).never("did not land")
		if got := w.host("git log -1 --format=%s; git status -s; git -C ../other branch --show-current"); got != "inside\nother" {
			t.Errorf("on the host: %s", got)
		}
	})
}

// The server prints the file whenever it changes, as one that reloads would.
func TestAServerOnAStageSeesSavesAndOutlivesAPush(t *testing.T) {
	each(t, []target{local, docker}, func(_ *testing.T, w *world) {
		w.write(".env", "TOKEN=hunter1\n")
		const server = `(while :; do cat README.md .env > /tmp/now; git rev-parse origin/main >> /tmp/now; cp /tmp/now served; sleep 0.05; done) > /dev/null 2>&1 &`
		w.model(shellSteps([]string{server, "until [ -e go-on ]; do sleep 0.05; done"})...)
		run := w.start(staged, "--yolo", "-p", "serve")
		w.await("the server", func() bool { return w.exists("served") })
		w.host(`git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main
			echo TOKEN=hunter2 > new; mv new .env; echo saved > README.md`)
		want := "saved\n" + w.host("git rev-parse main") + "\n"
		w.await("the reload", func() bool { return w.read("served") == want })
		w.write("go-on", "")
		run.wait().exits(0).says("1 file changed").says("added: served$").never("restarted|by a background job")
	})
}

func TestUndoTakesBackPreciselyWhatLanded(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.background(`n=0; until [ -e ../stop -o -e ../enough ]; do n=$((n+1)); echo $n > mine$n; echo $n > ../last; sleep 0.01; done; touch ../stopped`)
		w.model(shellSteps([]string{"mkdir made; cd made; seq 3000 | xargs touch", "echo theirs > README.md"})...)
		w.run(staged, "--yolo", "-p", "go").exits(0).says("3001 files changed").never("mine")
		w.write("../enough", "")
		w.await("the user to stop", func() bool { return w.exists("../stopped") })
		w.run("undo", "--yes").exits(0)
		w.host(`[ ! -e made ] && git diff --quiet && [ $(cat mine* | wc -l) = $(cat ../last) ]`)
	})
}

func TestWhatTheSandboxMakesUnreadableStillLands(t *testing.T) {
	each(t, []target{local.asUser()}, func(_ *testing.T, w *world) {
		w.inside("mkdir out; echo work | tee out/inner > file; chmod 0 out/inner out file", staged).exits(0).never("did not land")
		w.host("grep work out/inner && grep work file")
	})
}

func TestHeldChangesCanBeShownAndAccepted(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.settings(`{"workspace": "staged", "checkpointing": {"maxIgnoredMB": 1}}`)
		w.host("echo large > .gitignore; head -c 2M /dev/zero > large")
		model := w.model(shellSteps([]string{"echo lint > .git/hooks/pre-commit; git config core.pager less; rm large; touch new"})...)
		r := w.run("--yolo", "-p", "go", "-o", "json").exits(0)
		var got struct {
			Sandbox struct {
				Workspace, Work string
				Refused         []struct {
					Path string
					Held bool
				}
			}
		}
		must(t, json.Unmarshal([]byte(r.stdout), &got))
		r.check(got.Sandbox.Workspace == "staged" && fmt.Sprint(got.Sandbox.Refused) == "[{.git/config true} {.git/hooks/pre-commit true} {large true}]", "got %v", got).
			check(strings.Contains(lastRequest(model), "did not land"), "the model was not told")
		id := got.Sandbox.Work
		w.run("changes", "list").prints(id + `.*held: ".git/config" and 2 more`)
		w.run("changes", "diff").exits(0).prints(`^\+lint$`).prints(`^\+\tpager = less$`).prints("^deleted file")
		w.run("changes", "apply").exits(1).says(`"large" would replace your own version`).check(!w.exists(".git/hooks/pre-commit"), "a part was applied")
		w.run("changes", "apply", id, ".git").exits(0)
		w.host("grep lint .git/hooks/pre-commit && git config core.pager && git config core.bare && [ -e large -a -e new ]")
		w.run("changes", "discard").exits(0)
		w.run("changes", "list").exits(0).never(id)
	})
}

func TestNothingLastsOfAPromptAlone(t *testing.T) {
	each(t, []target{local, docker.asUser()}, func(_ *testing.T, w *world) {
		w.inside("mkdir -p ~/.local/bin; echo tool > ~/.local/bin/tool").exits(0)
		before := w.tree()
		w.model(scripted.Shell("cat ~/.local/bin/tool && mkdir .cache && touch .cache/a ~/.local/bin/left && git commit -qam x --allow-empty && echo left > README.md"),
			scripted.Say("done").Expecting("tool"))
		w.run("-p", "run the tests").exits(0).says(`discarded: .cache, .git, README.md \(.*--yolo`).check(w.tree() == before, "the folder has changed")
		w.host(`! grep -r left ~/.iflow/stages --include=README.md && [ -z "$(find ~/.iflow -name left)" ]`)
		w.run("changes", "list").exits(0).never(".")
	})
}

func TestTheHomeKeepsToolsAndNotSettings(t *testing.T) {
	each(t, []target{local.asUser()}, func(_ *testing.T, w *world) {
		w.inside(`cd; mkdir -p .cache .cargo/bin .config/pip other; ln -s /home/sandbox/other .m2
			touch .gitconfig .cargo/config.toml .config/pip/pip.conf other/settings.xml .cache/kept .cargo/bin/kept; chmod 500 .cargo .`).exits(0)
		w.inside(`cd; ls .gitconfig .cargo/config.toml .config/pip .m2/ .cache/kept .cargo/bin/kept 2> /dev/null`).prints(`\A.cache/kept\n.cargo/bin/kept\n\z`)
	})
}

func TestAProjectTooLargeToStage(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.distrust()
		w.host("echo data > .gitignore; truncate -s 30G data")
		w.inside("touch new", staged).exits(44).says("cannot be staged: .* holds 30GiB(?s:.*)--workspace=direct").check(!w.exists("new"), "it ran")
		w.inside("touch new").exits(0).says("writes to it directly").says("added: new")
		w.run("undo", "--yes").exits(0).check(!w.exists("new"), "the run was taken for the user's")
		w.model(shellSteps([]string{"touch new"})...)
		w.run("-p", "go").exits(0).says("so it is read-only").check(!w.exists("new"), "it wrote")
	})
}

func TestFaultTheFolderFillsDuringALanding(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.smallDisk(w.project)
		w.host("head -c 3M /dev/zero > ballast")
		w.inside("for n in 1 2 3 4; do head -c 500K /dev/urandom > $n; done; git add 1; git commit -qm one", staged).exits(54).says("iflow changes apply")
		w.host("git fsck && ! ls -A | grep draft && rm ballast")
		w.run("changes", "apply").exits(0).prints("The work has landed")
		w.host(`[ $(cat 1 2 3 4 | wc -c) = 2048000 ] && git log | grep one`)
	})
}

func TestFaultKillsDuringALanding(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.host("mkdir d; for n in $(seq 40); do seq 100 | sed s/.*/0/ > d/$n; done; git add .; git commit -qm 0")
		random := rand.New(rand.NewPCG(1, 0))
		var longest time.Duration
		for round := range 1 + sized(8, 500) {
			// The marker lands first, and the kill comes at some time after that.
			w.host("rm -f a-marker")
			script := fmt.Sprintf("sed -i s/.*/%d/ d/*; git commit -qam %[1]d; git branch -m b%[1]d; touch a-marker", round+1)
			run := w.start(staged, "sandbox", "run", "sh", "-c", script)
			for deadline := time.Now().Add(time.Minute); !w.exists("a-marker") && time.Now().Before(deadline); {
				time.Sleep(100 * time.Microsecond)
			}
			if began := time.Now(); round == 0 {
				run.wait().exits(0)
				longest = time.Since(began)
				continue
			}
			time.Sleep(time.Duration(random.Int64N(int64(longest))))
			_ = run.cmd.Process.Kill() // it may have finished
			run.wait()
			w.host(`git fsck --no-dangling && for f in d/*; do [ "$(uniq -c $f | xargs | cut -d' ' -f1,3)" = 100 ] || exit; done`)
			if w.run("changes", "list").exits(0).stdout != "" {
				w.run("changes", "apply").exits(0)
			}
			const state = `set -f; echo $(find d -type f | xargs cat | uniq; git log -1 --format=%s; git branch; git status -s; find . -name '*.lock' -o -name '.iflow-*')`
			if got, want := w.host(state), fmt.Sprintf("%d %[1]d * b%[1]d ?? a-marker", round+1); got != want {
				t.Fatalf("after kill %d: %q, want %q\n%s", round, got, want, run.stderr.String())
			}
			w.run("changes", "list").exits(0).never(".")
		}
	})
}

func TestACopyIsAStageThatLandsWhenItIsApplied(t *testing.T) {
	each(t, []target{local, unsandboxed}, func(_ *testing.T, w *world) {
		w.host(`echo node_modules > .gitignore; mkdir node_modules src; echo dependency > node_modules/a; echo old | tee src/a touched; echo TOKEN=hunter2 > .env`)
		r := w.inside(`pwd; cat node_modules/a .env; touch touched node_modules/b; echo new > src/b; mkdir .iflow; echo {} > .iflow/settings.json`, "--workspace=copy").
			exits(0).prints("dependency").never("hunter2").says("the work is in a copy")
		r.check(w.target == unsandboxed || strings.HasPrefix(r.stdout, w.project+"\n"), "it is not at the usual path").check(!w.exists("src/b"), "it has landed")
		w.host("echo mine > touched; rm -r src")
		for range 2 {
			w.run("changes", "apply").exits(0).prints("create +src/b").never("touched").says(`".iflow/settings.json" did not land`)
			w.host("grep mine touched && [ -e src/b -a -e node_modules/b -a ! -e src/a -a ! -e .iflow ]")
			w.run("undo", "--yes").exits(0).check(!w.exists("src"), "applying cannot be undone")
		}
		w.run("changes", "discard").exits(0)
		w.host(`[ -z "$(find ~/.iflow/stages -type f)" ]`)
	})
}

func TestChangesSaysWhyItCannotChoose(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		for range 2 {
			w.inside("touch new", "--workspace=copy").exits(0)
		}
		w.run("changes", "apply").exits(1).says("the work of 2 runs is waiting")
		w.run("changes", "diff", "nosuch").exits(1).says(`no task or waiting work is called "nosuch"`)
	})
}
