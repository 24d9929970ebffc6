//go:build unix

package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"iflow/hack/scripted"
	"iflow/internal/host/disk"
)

func TestTwoTasksEditOneFileOfANodeProject(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		needProgram(t, "node")
		w.write("node_modules/twice/index.js", "module.exports = n => 2 * n\n")
		w.write("sums.js", "exports.double = n => n\n\n\n\nconst twice = require('twice')\n\n\n\nexports.quadruple = n => n\n")
		for name, want := range map[string]int{"double": 6, "quadruple": 12} {
			w.write("test/"+name+".js", fmt.Sprintf("require('node:test')('%s', () => require('node:assert').equal(require('../sums').%[1]s(3), %d))\n", name, want))
		}
		w.host("echo node_modules > .gitignore; git add .; git commit -qm sums; ! node --test")
		mend := func(name, body string) []scripted.Step {
			return []scripted.Step{
				scripted.Tool("replace", fmt.Sprintf(`{"file_path": "sums.js", "old_string": "%s = n => n", "new_string": "%[1]s = n => %s"}`, name, body)),
				scripted.Shell("node --test test/" + name + ".js > node_modules/last.log && git commit -qam " + name + " && grep pass node_modules/last.log"),
				scripted.Say("Mended.").Expecting("pass 1"),
			}
		}
		w.cast(map[string][]scripted.Step{"double": mend("double", "twice(n)"), "quadruple": mend("quadruple", "twice(twice(n))")})
		for _, name := range []string{"double", "quadruple"} {
			w.run("task", "start", "--yolo", "--name", name, "--check", "node --test test/"+name+".js", "-p", "do "+name+".").exits(0).prints("^" + name + "$")
		}
		w.run("task", "wait").exits(0).prints(`^double +passed +1 file, commits, ignored files .* do double\.$`).prints("^quadruple +passed")
		w.run("changes", "list").prints(`task double  "do double\."`)
		w.run("changes", "apply").fails().says("the work of 2 runs is waiting")
		w.run("changes", "apply", "triple").fails().says(`no task or waiting work is called "triple"`)
		w.run("changes", "apply", "double", "quadruple").exits(42).says("one task or ID at a time\nhint: run iflow changes apply double, and then iflow changes apply quadruple")
		w.run("changes", "apply", "double", "sums.js").exits(42).says("double has none\nhint: leave out the paths")
		w.run("changes", "apply", "double").exits(0).prints("Added 1 commit to main")
		w.run("changes", "diff", "quadruple").exits(0).prints(`^\+exports.quadruple`).never(`^.exports.double = n => n|last.log`)

		const state = `echo $(git log --format=%s; git status -s; git fsck --no-dangling; node --test >/dev/null; echo $?)`
		for range 2 {
			w.run("changes", "apply", "quadruple").exits(0).prints(`Merged "sums.js"`).check(w.host(state) == "quadruple double sums first 0", "got %q", w.host(state))
			w.run("changes", "apply", "quadruple").exits(0).prints("applied already")
			w.run("undo", "--yes").exits(0).check(w.host(state) == "double sums first 1", "got %q", w.host(state))
		}
		w.run("changes", "apply", "double").exits(0).prints("applied already")
	})
}

func TestDependenciesDoNotBuryATasksWork(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.host("echo /node_modules > .gitignore; mkdir -p node_modules/old vendored/node_modules; touch node_modules/old/a node_modules/old/b")
		w.cast(map[string][]scripted.Step{"it": shellThenDone(`echo work > work; echo tracked > vendored/node_modules/x; cd node_modules
			rm old/a; echo buried > old/b; mkdir -p new/node_modules; for n in $(seq 50); do echo buried > new/node_modules/$n; done`)})
		w.run("task", "start", "--yolo", "--from", w.taskFile("it")).exits(0)
		w.run("changes", "diff", "it").exits(0).prints(`^\+work$`).prints(`^\+tracked$`).prints(`^# "node_modules/" .*: 50 added, 1 modified, 1 deleted`).never("buried")
		w.run("changes", "apply", "it").exits(0).prints(` work$`).check(w.read("node_modules/old/b") == "buried\n", "the dependencies have not landed")
	})
}

func TestATaskThatDeletesIgnoredDataIsNotListedAsIdle(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.host("echo /data > .gitignore; git add .; git commit -qm ignore; mkdir data; echo rows > data/app.db")
		idle := shellThenDone("ls data")
		w.cast(map[string][]scripted.Step{"clean": slices.Concat(shellThenDone("git clean -fdx"), idle), "look": slices.Concat(idle, idle)})
		const listed = `^clean +done +ignored files .*\nlook +done +no files  `
		w.run("task", "start", "--yolo", "--from", w.taskFile("clean", "look")).exits(0).prints(listed)
		for _, name := range []string{"clean", "look"} { // then the copy itself is looked at
			w.run("task", "resume", name, "-p", "more").exits(0)
		}
		w.run("task", "list").prints(listed)
	})
}

func TestUndoingLaterWorkLeavesATaskApplied(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.host("seq 30 > n; git add n; git commit -qm lines")
		w.cast(map[string][]scripted.Step{"a": slices.Concat(shellThenDone("echo one >> n"), shellThenDone("echo two >> n")), "b": shellThenDone("sed -i.x 1s/.*/b/ n; rm n.x")})
		w.run("task", "start", "--yolo", "--from", w.taskFile("a", "b")).exits(0)
		w.host("sed -i.x 15s/.*/mine/ n; rm n.x")
		w.run("changes", "apply", "a").exits(0)
		for range 2 { // taken back, and brought back
			w.run("undo", "--yes").exits(0)
		}
		w.run("changes", "apply", "b").exits(0)
		w.run("undo", "--yes").exits(0)
		w.run("task", "resume", "a", "-p", "more").exits(0)
		w.run("changes", "apply", "a").exits(0)
		if got := w.host("echo $(grep '[a-z]' n)"); got != "mine one two" {
			t.Errorf("the file has %q", got)
		}
	})
}

func TestAConflictsHintFitsTheApply(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.cast(map[string][]scripted.Step{"it": slices.Concat(shellThenDone("echo agent > one"), shellThenDone("echo agent > two"))})
		w.run("task", "start", "--yolo", "--from", w.taskFile("it")).exits(0)
		w.host("echo mine > one")
		w.run("changes", "apply", "it").exits(1).says("pass --markers").never("applied before")
		w.run("changes", "apply", "it", "--markers").exits(1).says("hint: .*pass --branch NAME").never("pass --markers")
		w.run("changes", "apply", "it", "--force").exits(0)
		w.run("task", "resume", "it", "-p", "more").exits(0)
		w.host("echo mine > one; echo mine > two")
		w.run("changes", "apply", "it").exits(1).says("--force to overwrite yours, also in the files that were applied before")
	})
}

func TestAnUndoneApplyBringsModesAndFoldersAgain(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.host("mkdir old; touch old/a script")
		w.cast(map[string][]scripted.Step{"it": shellThenDone("chmod +x script; rm -r old")})
		w.run("task", "start", "--yolo", "--from", w.taskFile("it")).exits(0)
		for range 2 {
			w.run("changes", "apply", "it").exits(0)
			w.host("test -x script -a ! -e old")
			w.run("undo", "--yes").exits(0)
		}
	})
}

func TestATasksOtherBranchesAreNamed(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.cast(map[string][]scripted.Step{"it": shellThenDone("git switch -qc side; touch new; git add new; git commit -qm new; git tag v2; git switch -q main")})
		w.run("task", "start", "--yolo", "--from", w.taskFile("it")).exits(0)
		w.run("changes", "apply", "it", "--branch", "it").exits(0).says(`".git/refs/heads/side", ".git/refs/tags/v2" did not land`)
		w.run("changes", "apply", "it").exits(0).prints(`^Added "refs/heads/side"`).prints(`^Added "refs/tags/v2"`).never("no change")
	})
}

func TestATaskThatHasGoneOnFromYourBranch(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.cast(map[string][]scripted.Step{"it": shellThenDone("touch one two; git add one; git commit -qm one; git switch -qc side; git add two; git commit -qm two")})
		w.run("task", "start", "--yolo", "--from", w.taskFile("it")).exits(0)
		w.run("changes", "apply", "it").exits(0).prints("Added 2 commits to main").never("refs/")
		w.run("changes", "apply", "it").exits(0).prints("applied already").never("refs/")
	})
}

func TestCommitsThatAreSetAsideAreNotCalledApplied(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.cast(map[string][]scripted.Step{"it": slices.Concat(shellThenDone("git commit -q --allow-empty -m one"), shellThenDone("git commit -q --allow-empty --amend -m two"))})
		w.run("task", "start", "--yolo", "--from", w.taskFile("it")).exits(0)
		w.run("changes", "apply", "it").exits(0)
		w.run("task", "resume", "it", "-p", "more").exits(0)
		w.run("changes", "apply", "it").exits(0).says("refs/iflow/").never("nothing new")
	})
}

func TestATasksOtherBranchesLandOnce(t *testing.T) {
	for name, setUp := range map[string]string{"plain": "true", "linked": `p=$PWD; cd ..; mv "$p" main; git -C main worktree add -q "$p" -b linked`} {
		t.Run(name, func(t *testing.T) {
			each(t, []target{local}, func(_ *testing.T, w *world) {
				w.host("git branch old; " + setUp)
				w.cast(map[string][]scripted.Step{"it": shellThenDone("git switch -qc side; git commit -q --allow-empty -m new; git tag v2; git branch -f old; git switch -q -")})
				w.run("task", "start", "--yolo", "--from", w.taskFile("it")).exits(0)
				w.run("changes", "apply", "it").exits(0).prints(`^Added "refs/heads/side"`).says("refs/iflow/")
				w.run("undo", "--yes").exits(0)
				w.run("changes", "apply", "it").exits(0).prints(`^Added "refs/heads/side"`).prints(`^Added "refs/tags/v2"`).says("refs/iflow/")
				w.host("git branch -D side; git tag -d v2; git update-ref -d $(git for-each-ref --format='%(refname)' refs/iflow)")
				w.run("changes", "apply", "it").exits(0).prints("applied already").check(w.host("git for-each-ref refs/heads/side refs/tags refs/iflow") == "", "they are back")
				w.run("changes", "apply", "it", "--force").exits(0).prints(`^Added "refs/heads/side"`)
			})
		})
	}
}

func TestATaskCommitsInALinkedWorktree(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.host(`p=$PWD; cd ..; mv "$p" main; git -C main worktree add -q "$p" -b side`)
		w.cast(map[string][]scripted.Step{"it": shellThenDone("touch new; git add new; git commit -qm new")})
		w.run("task", "start", "--yolo", "--from", w.taskFile("it")).exits(0).prints("^it +done +1 file, commits")
		w.run("task", "logs", "it").prints(`^  branch side moved .*new commits: "new"`).never("/stages/")
		w.run("changes", "apply", "it").exits(0).prints("Added 1 commit to side")
	})
}

func TestATasksWorkOutlivesItsFolder(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		if disk.Identity(w.project) == "" {
			t.Skip("this file system cannot tell one folder from another at its path")
		}
		w.host("seq 20 > n; git add n; git commit -qm lines")
		w.cast(map[string][]scripted.Step{"it": shellThenDone("sed -i.x 1s/.*/theirs/ n; rm n.x; git commit -qam theirs; echo new > loose")})
		w.run("task", "start", "--yolo", "--from", w.taskFile("it")).exits(0)
		w.host(`p=$PWD; cd ..; mv "$p" old; git clone -q old "$p"; cd "$p"; git config user.name Me; git config user.email me@example.invalid
			sed -i.x 20s/.*/mine/ n; rm n.x; git commit -qam mine`)

		before := w.fingerprint()
		w.run("task", "list").exits(0).says("an earlier folder at this path")
		w.run("changes", "list").prints(`task it .*\(from an earlier folder at this path\)$`)
		w.run("changes", "discard").exits(1).says("only the work of an earlier folder")
		for _, command := range [][]string{{"diff", "it"}, {"apply", "it"}, {"apply", "it", "--force"}, {"apply", "it", "--branch", "it"}, {"apply", "it", "loose"}} {
			w.run(append([]string{"changes"}, command...)...).exits(1).says("no longer the folder that the copy was made from.*\nhint: .*--same-project")
		}
		// From the folder that was moved, it would land in one that no checkpoint covers.
		w.host(`cd ../old && ! ` + w.program + ` changes apply it --same-project`)
		w.run("changes", "diff", "it", "--same-project").exits(0).prints(`^\+theirs$`).never("^.mine").check(w.fingerprint() == before, "the folder has changed")

		const state = `echo $(git log --format=%s; grep '[a-z]' n; git status -s; git fsck --no-dangling)`
		w.run("changes", "apply", "it", "--same-project").exits(0).check(w.host(state) == "theirs mine lines first theirs mine ?? loose", "got %q", w.host(state))
		w.run("undo", "--yes").exits(0).check(w.fingerprint() == before, "applying cannot be undone")
		w.run("changes", "discard", "it").exits(0)
		w.run("changes", "list").exits(0).never(".")
	})
}

func TestTasksThatAreAppliedAtOnceAllLand(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.host("seq 50 > n; git add n; git commit -qm lines")
		names, scripts := strings.Fields("a b c d"), map[string][]scripted.Step{}
		for i, name := range names {
			scripts[name] = shellThenDone(fmt.Sprintf("sed -i.x %d0s/.*/%s/ n; rm n.x; git commit -qam %[2]s", i+1, name))
		}
		w.cast(scripts)
		w.run("task", "start", "--yolo", "--from", w.taskFile(names...)).exits(0)
		var applying []*process
		for _, name := range names {
			applying = append(applying, w.start("changes", "apply", name))
		}
		for _, p := range applying {
			p.wait().exits(0).prints("Added 1 commit")
		}
		if got := w.host("echo $(grep '[a-d]' n; git status -s)"); got != "a b c d" {
			t.Errorf("the project has %q", got)
		}
	})
}

func TestATaskIsKilledResumedAndStopped(t *testing.T) {
	each(t, []target{local, docker}, func(t *testing.T, w *world) {
		model := w.cast(map[string][]scripted.Step{"it": {scripted.Shell("echo once >> notes"), scripted.Shell("cat notes late"), scripted.Say("\x1b]0;x\aSeen: {{result}}"), scripted.Say("More.")}})
		model.stall("it")
		w.run("task", "start", "--yolo", "--name", "job", "--env", "TOKEN=hunter2", "-p", "do it.").exits(0)
		w.write("late", "too late")
		w.await("the call", model.holds("it"))
		w.run("task", "list").prints("^job +running")
		w.run("task", "start", "--name", "JOB", "-p", "do it.").exits(42).says("already")
		w.run("task", "resume", "job").exits(1).says("it is running")
		for _, command := range []string{"apply", "discard"} {
			w.run("changes", command, "job").exits(1).says("the task job is still working.*\nhint: run iflow task wait job, or iflow task stop job")
		}
		pid := w.tasks()["job"].PID
		if shown := w.host(fmt.Sprint("ps -o args= -p ", pid)); !strings.HasSuffix(shown, "iflow __task") {
			t.Errorf("the process shows as %q", shown)
		}
		w.host(`! grep -rl -e hunter2 -e "$IFLOW_API_KEY" ~/.iflow/tmp`)

		must(t, syscall.Kill(pid, syscall.SIGKILL))
		w.run("task", "wait", "job").exits(1).prints("^job +killed")
		model.stall("it")
		w.run("task", "resume", "job", "--detach").exits(0).prints("^job$")
		w.await("the request", model.holds("it"))
		following := w.start("task", "logs", "-f", "job")
		w.run("task", "stop", "job").exits(0).prints("job: stopped")
		following.wait().exits(0).prints("run_shell_command echo once").prints("cancelled")

		model.stall()
		w.run("task", "resume", "job").exits(0).prints("Seen: (?s:.*)once").never("too late|once\nonce")
		w.run("task", "resume", "job", "-p", "and more").exits(0).prints("^More.$")
		w.run("changes", "apply", "job").exits(0).check(w.read("notes") == "once\n", "the notes are %q", w.read("notes"))
		w.run("changes", "list").prints(`\(applied\)`)
		w.run("task", "resume", "job").exits(0)
		w.run("changes", "list").prints("task job").never("applied")
		w.run("changes", "discard", "job").exits(0).prints("^Discarded job")
		w.run("task", "logs", "job").exits(0).prints("Seen").never("\x1b")
		w.run("changes", "diff", "job").exits(1).says("discarded")
		w.run("task", "remove", "job").exits(0)
		w.run("task", "logs", "job").exits(42)
	})
}

func TestATaskGoesOnInTheTerminal(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.cast(map[string][]scripted.Step{"it": append(shellThenDone("echo one > a"), scripted.Shell("cp a b"), scripted.Say("Copied."))})
		w.run("task", "start", "--yolo", "--name", "job", "--check", "false", "-p", "do it.").exits(0)
		w.run("task", "wait").exits(1).prints("^job +failed")
		w.converse("task resume job").sees("All done.").enters("copy it").sees("Copied.").rests().quits()
		w.run("task", "list").prints("^job +done +2 files")
		w.run("changes", "apply", "job", "--branch", "job").exits(0).check(w.host("git show job:b") == "one" && !w.exists("a"), "the branch lacks the work")
	})
}

func TestATaskThatCannotWorkSaysSoAtOnce(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.run("task", "start", "-p", "do it.").exits(41)
		w.run("task", "start", "--from", w.taskFile("it")).exits(41)
		w.cast(map[string][]scripted.Step{"it": shellThenDone("touch new")})
		w.run("task", "start").exits(42).says("no prompt")
		w.run("task", "start", "--yolo", "do it.").exits(42).says("with -p")
		w.run("task", "start", "--name", "../x", "-p", "do it.").exits(42)
		w.run("task", "start", "--workspace=direct", "-p", "do it.").exits(42)
		w.run("task", "start", "--max-cost", "1", "-p", "do it.").exits(52).says("price")
		w.run("task", "start", "--approval-mode", "bold", "-p", "do it.").exits(52)
		w.run("task", "start", "--from", w.taskFile("it", "a b", "it")).exits(42).says(`line 2: bad name(?s:.*)line 3: .*on line 1 too`)
		for _, flag := range []string{"--login=nosuch", "--allow-host=@nosuch", "--forward-port=x"} {
			w.run("task", "start", flag, "-p", "do it.").exits(52)
			w.run("task", "start", flag, "--from", w.taskFile("it")).exits(52)
		}
		w.run("task", "stop").exits(42)
		w.run("task", "list").exits(0).prints("no tasks")
		w.run("changes", "list").exits(0).never(".")

		w.stdin = "do it."
		w.run("task", "start").exits(0).says("read-only").prints(`^do-it-\w+$`)
		w.run("task", "wait").exits(0).prints("done +no files")
	})
}

func TestWordsAfterTaskAreStillAPrompt(t *testing.T) {
	w := newWorld(t, local)
	model := w.model(scripted.Say("Heard."))
	w.run("task", "the", "thing").exits(0).check(bytes.Contains(model.Requests()[0].Body, []byte("task the thing")), "the model has not heard it")
}

func TestABatchThatIsRunAgainDoesWhatIsUnfinished(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		scripts := map[string][]scripted.Step{}
		for _, name := range strings.Fields("a b c d e") {
			scripts[name] = shellThenDone("echo " + name + " >> " + name)
		}
		model := w.cast(scripts)
		model.stall("b", "c")
		args := []string{"task", "start", "--yolo", "--from", w.taskFile("a", "b", "c", "d", "e"), "--parallel", "2", "--check", "test ! -e d"}
		first := w.start(args...)
		w.await("b", model.holds("b"))
		w.await("c", model.holds("c"))
		w.run("task", "list").prints(`^a +passed.*\nb +running.*\nc +running.*\nd +queued`)
		w.run("task", "stop", "e").exits(0).prints("e: stopped")
		must(t, first.cmd.Process.Kill())
		first.wait().says(`^\[1/5\] a: passed$`)
		w.run("task", "wait").exits(1).prints(`^b +killed.*\nc +killed.*\nd +pending.*\ne +stopped`)

		model.stall()
		for _, overlapping := range []*process{w.start(args...), w.start(args...)} {
			overlapping.wait().exits(1).prints("^d +failed").prints("^b +passed +1 file ").says("1 failed, 4 passed")
		}
		w.run(args...).exits(1).says("5 had finished already")
		for name, script := range model.scripts {
			w.run("changes", "apply", name).exits(0).check(w.read(name) == name+"\n" && len(script.Requests()) == 2, "%s was done twice", name)
		}
		w.write(args[4], `{"name": "a", "prompt": "something else"}`)
		w.run(args...).exits(42).says("line 1: .*another prompt")
	})
}

func TestAnInterruptedBatchStopsItsTasks(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		model := w.cast(map[string][]scripted.Step{"a": shellThenDone("touch a")})
		model.stall("a")
		batch := w.start("task", "start", "--yolo", "--from", w.taskFile("a", "b"), "--parallel=1")
		w.await("a", model.holds("a"))
		must(t, batch.cmd.Process.Signal(syscall.SIGINT))
		batch.wait().exits(130).prints(`^a +stopped +1 file.*\nb +pending`)
	})
}

func TestABatchSharesItsCostLimit(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		model := w.cast(map[string][]scripted.Step{"a": {scripted.Say("Said.")}, "b": shellThenDone("true"), "c": {scripted.Say("Said.")}})
		w.setenv(`IFLOW_MODEL_PRICE={"input": 1000, "output": 0}`)
		file := w.taskFile("a", "b", "c")
		w.run("task", "start", "--yolo", "--from", file, "--shard", "0/3").exits(0).never("^[bc] ")
		w.run("task", "start", "--yolo", "--from", file, "--shard", "3/4").exits(0).says("has no task").never("This project")
		w.run("task", "remove", "--all", "a").exits(42)
		request := w.tasks()["a"].Cost
		w.run("task", "remove", "--all").exits(0)
		w.run("task", "start", "--yolo", "--from", file, "--parallel=1", fmt.Sprint("--max-cost=", 1.5*request)).exits(53).prints(`^a +done.*\nb +error.*\nc +pending`)
		if asked := len(model.scripts["b"].Requests()); asked != 1 {
			t.Errorf("b has made %d requests", asked)
		}
		w.run("task", "start", "--yolo", "--from", file).exits(0).says("3 done")
	})
}

func TestATaskInAnotherFolder(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		other := filepath.Dir(w.write(filepath.Join(w.root, "other", "theirs"), "text\n"))
		w.cast(map[string][]scripted.Step{"it": shellThenDone("cp theirs new")})
		w.stdin = `{"name": "far", "prompt": "do it.", "dir": "../other"}`
		w.run("task", "start", "--yolo", "--from", "-", "-o", "json").exits(0).prints(`"state": "done"`)
		w.run("task", "logs", "far").prints(`"response": "All done."`).never("^iflow:")
		w.run("changes", "apply", "far").exits(0).prints(`/other"\. .*undo there`).check(w.read(other+"/new") == "text\n" && !w.exists("new"), "it has landed elsewhere")
	})
}

func TestAResumedTaskNeedsItsPermissionToPushAgain(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		forge := w.webForge()
		push := func(branch string) []scripted.Step { return shellThenDone("git push origin HEAD:refs/heads/" + branch) }
		w.cast(map[string][]scripted.Step{"it": slices.Concat(push("a1"), push("a2"), push("a3"))})
		w.run("task", "start", "--yolo", "--name", "job", "--login", "@git", "--allow-push", "a*", "-p", "do it.").exits(0)
		w.run("task", "wait").exits(0)
		w.run("task", "resume", "job", "-p", "again").exits(0)
		w.run("task", "resume", "job", "--allow-push", "a*", "-p", "again").exits(0)
		forge.has("a1 first", "a3 first", "main first")
	})
}

func TestAConversationGoesOnInItsCopyAndOutlivesIt(t *testing.T) {
	each(t, []target{local, unsandboxed}, func(_ *testing.T, w *world) {
		w.run("--yolo", "--workspace=copy", "-p", "no model").exits(41)
		model := w.model(scripted.Shell("echo one > a"), scripted.Say("Made."), scripted.Shell("cat a"), scripted.Say("Has {{result}}"), scripted.Shell("cat a"), scripted.Say("Has {{result}}"))
		w.run("--yolo", "--workspace=copy", "--continue", "-p", "nothing to go on with").exits(42)
		w.run("changes", "list").exits(0).never(".")
		w.run("--yolo", "--workspace=copy", "-p", "make a").exits(0).check(bytes.Contains(model.Requests()[0].Body, []byte("private copy")), "the model is not told")
		w.run("--yolo", "--workspace=copy", "--continue", "-p", "look").exits(0).prints("one")
		w.run("--yolo", "--continue", "-p", "again").exits(0).prints("one").says("goes on in its copy")
		w.run("changes", "list").prints(`\A.*"make a"\n\z`)
		w.run("changes", "discard").exits(0)
		w.run("--list-sessions").prints(`^1\. make a`)
		w.host("grep -q 'echo one' ~/.iflow/tmp/*/audit.jsonl")
	})
}
