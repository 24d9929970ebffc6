//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

// fingerprint is the files, and what git says of the history and the index.
func (w *world) fingerprint() string {
	return w.host(`find . -name .git -prune -o -type f -exec cksum {} + | sort; git log --all --format=%H%d 2>&1; git status --short 2>&1; true`)
}

func TestUndoBringsBackWorkAndHistory(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"rm -rf ./*", "git reset --hard HEAD~3", "rm -rf .git/*"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, local)
			w.host(`for n in 1 2 3; do echo $n > f$n; git add .; git commit -qm $n; done; git branch side
				echo more >> f1; git add f1; echo more >> f2; mkdir new; echo new > new/file`)
			before := w.fingerprint()
			w.model(scripted.Shell(command), scripted.Say("done"))
			w.run("--yolo", "-p", "go").exits(0)
			after := w.fingerprint()
			if after == before {
				t.Fatal("the command changed nothing")
			}
			w.run("undo").exits(42).says("pass --yes")
			for i, want := range []string{before, after, before} {
				result := w.run("undo", "--yes").exits(0)
				result.check(w.fingerprint() == want, "after undo %d:\n%s\nwant:\n%s", i+1, w.fingerprint(), want)
			}
			w.host(`git fsck --strict && git -C "$HOME"/.iflow/history/* fsck --strict`)
		})
	}
}

func TestUndoSparesSecretsAndLaterWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.write("conf/.env", "TOKEN=hunter2\n")
	w.write(".gitignore", "*.local\n")
	w.write("app.local", "mine\n")
	w.model(scripted.Tool("write_file", `{"file_path":"app.local","content":"theirs"}`), scripted.Shell("mv conf moved; echo x > added"), scripted.Say("done"))
	w.run("--yolo", "-p", "go").exits(0).says("iflow undo")
	w.write("later", "work\n")
	w.run("checkpoint", "list").prints(`^3\. .*Z-app.local-write_file\n   Modified: app.local\n   Tool: write_file`).
		prints(`Z-start\n   Prompt or command: go\n   Taken: before it began`).says("just before that call")
	r := w.run("undo", "--yes").exits(0)
	r.check(w.read("app.local") == "mine\n" && !w.exists("added"), "the run was not undone")
	r.check(w.exists("later") && w.read("moved/.env") != "", "the undo took too much")
	stored := w.host(`git -C "$HOME"/.iflow/history/* cat-file --batch-all-objects --batch`)
	r.check(strings.Contains(stored, "A project.") && !strings.Contains(stored, "hunter2"), "want the files stored, and not the secret")
	w.run("checkpoint", "restore", "write_fiel").exits(42).says(`nearest are\n.*write_file`)
}

func TestRestoredConversationProposesTheCallAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.model(scripted.Shell("echo once >> log"), scripted.Say("done"))
	w.run("--yolo", "-p", "log it").exits(0)
	w.run("checkpoint", "restore", "run_shell", "--yes").exits(0).check(!w.exists("log"), "the file is still there")
	w.run("--yolo", "--continue").exits(0).prints("^done$").check(w.read("log") == "once\n", "the call did not run again")
	w.run("--delete-session", "2").exits(0)
	w.run("--list-sessions").prints(`^1\. log it`).never(`^2\.`)
	w.run("--resume", "7", "-p", "more").exits(42)
}

func TestWorkspaceCopy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	r := w.inside(`echo theirs >> README.md; echo new > new; git add .; git commit -qm work; mkdir -p .git/hooks; echo x > .git/hooks/pre-commit`, "--workspace=copy").exits(0)
	r.check(!w.exists("new"), "the real folder was changed")
	id := regexp.MustCompile(`changes diff (\w+)`).FindStringSubmatch(r.stderr)[1]
	w.run("changes", "diff", id).exits(0).prints(`^\+theirs$`)

	w.write("README.md", "mine\n")
	w.run("changes", "apply").exits(1).prints(`README.md \(changed since\)`).check(!w.exists("new"), "a part was applied")
	w.run("changes", "list").prints(id).never("applied")
	w.run("changes", "apply", "--branch", "work").exits(0).check(w.host("git fsck && git show work:new") == "new", "the branch lacks the work")
	w.run("changes", "list").prints(id + `.*\(applied\)$`)
	w.host("git checkout README.md")
	w.run("changes", "apply").exits(0).check(w.exists("new") && !w.exists(".git/hooks/pre-commit"), "want the files and no hook")
	w.run("changes", "list").prints(id + `.*\(applied\)$`)
	w.run("undo", "--yes").exits(0).check(!w.exists("new"), "applying cannot be undone")
	w.run("changes", "list").prints(`\(applied, but an undo or a restore has followed\)$`)
	w.run("changes", "discard", id).exits(0).prints("^Discarded " + id)
	w.run("changes", "list").exits(0).never(id)
}

// In a tree this large the kernel says what has changed before a call, and the report goes by the checkpoints.
func TestUndoInAWatchedTree(t *testing.T) {
	each(t, []target{local, docker}, func(t *testing.T, w *world) {
		w.host(`for d in a b c; do mkdir -p $d/deep; (cd $d && seq 1100 | xargs touch && echo old > deep/file); done; echo '*.log' > .gitignore`)
		w.model(scripted.Shell("echo new > c/deep/file; rm b/7; touch a/deep/added a/ignored.log; (while :; do echo more >> c/late; sleep 0.01; done) > /dev/null 2>&1 &"),
			scripted.Shell("until [ -s c/late ]; do sleep 0.01; done"), scripted.Say("done"))
		w.run("--yolo", "-p", "change").exits(0).says("5 files changed").says("added, and git will not show it: a/ignored.log$").
			says("added: a/deep/added, c/late$").says("modified: c/deep/file$").says("deleted: b/7$")
		w.run("undo", "--yes").exits(0).never("changed since")
		if w.read("c/deep/file") != "old\n" || !w.exists("b/7") || w.exists("c/late") || w.exists("a/deep/added") || w.exists("a/ignored.log") {
			t.Errorf("after the undo: %s", w.host("ls */deep c/late"))
		}
	})
}

// The kernel tells a folder nothing of a write under a name that is in another.
func TestUndoOfAWriteThroughANewHardLink(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.host(`seq 2100 | xargs touch; mkdir src; echo old > src/file`)
		w.inside("true").exits(0)
		w.model(scripted.Shell("ln src/file alias && echo new > alias && rm alias"), scripted.Say("done"))
		w.run("--yolo", "-p", "change").exits(0).says("modified: src/file$")
		w.run("undo", "--yes").exits(0)
		if got := w.read("src/file"); got != "old\n" {
			t.Errorf("after the undo, the file holds %q", got)
		}
	})
}

func TestARunWithoutCheckpointsSaysThatItCannotBeUndone(t *testing.T) {
	each(t, localOnly, func(_ *testing.T, w *world) {
		w.inside("touch saved").exits(0).says("iflow undo").never("cannot be undone")
		w.inside("true", "--checkpointing=false").exits(0).never("cannot be undone")
		w.inside("rm saved", "--checkpointing=false").exits(0).says(`cannot be undone: \./ \(checkpoints are off\)`).never("iflow undo")
	})
}
