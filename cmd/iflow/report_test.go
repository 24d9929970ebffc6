//go:build linux

package main

// What a run destroyed comes back, or the report says that it cannot.

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"iflow/hack/scripted"
)

// agent has a scripted model run some commands, one a call.
func (w *world) agent(commands ...string) result {
	w.model(shellSteps(commands)...)
	return w.run("--yolo", "-p", "tidy up")
}

func shellSteps(commands []string) (steps []scripted.Step) {
	for _, command := range commands {
		steps = append(steps, scripted.Shell(command))
	}
	return append(steps, scripted.Say("done"))
}

// tree is every path with its permissions and content, and what git says of each repository.
func (w *world) tree() string {
	return w.host(`{ find . -name .git -printf '%p %m\n' -prune -o -printf '%p %y %m %l\n' -type f -exec cksum {} +
		find . -path '*/.git/lfs/objects/*' -type f -exec cksum {} +; } | sort
		find . -name .git | sort | while read -r repo; do cd "${repo%.git}"
			git fsck --no-dangling; git for-each-ref; git stash list; git --no-optional-locks status; cd "$OLDPWD"
		done 2>&1`)
}

// undoesTo asserts what an undo leaves.
func (w *world) undoesTo(want string, flags ...string) result {
	w.t.Helper()
	r := w.run(append([]string{"undo", "--yes"}, flags...)...).exits(0)
	got := w.tree()
	return r.check(got == want, "after the undo:\n%s\nwant:\n%s", got, want)
}

func (w *world) settings(text string) { w.write(w.home+"/.iflow/settings.json", text) }

// stored returns all that is in the checkpoints.
func (w *world) stored() string {
	return w.host(`git -C "$HOME"/.iflow/history/* cat-file --batch-all-objects --batch`)
}

func TestWhatIsDestroyedComesBack(t *testing.T) {
	t.Parallel()
	const nested = `git init -q lib; cd lib; echo code > a; git add .; git commit -qm unpushed; cd ..; `
	const diverged = `git switch -qc topic; echo a > README.md; git commit -qam a; git switch -q main; echo b > README.md; git commit -qam b; `
	for name, c := range map[string]struct{ setUp, command, report string }{
		"ignored data": {`printf 'data\n*.sqlite3\n' > .gitignore; git add .; git commit -qm ignore; mkdir data; echo 1 > data/rows; echo db > db.sqlite3`,
			"git clean -fdx", "deleted, and git will not show it: data/rows, db.sqlite3$"},
		"a file that hides itself":  {"", `echo code > zz.go; printf 'zz.go\n.gitignore\n' > .gitignore`, "added, and git will not show it: .gitignore, zz.go$"},
		"a rule in .git":            {"", `echo code > zz.go; echo zz.go >> .git/info/exclude`, "added, and git will not show it: zz.go$"},
		"a cache marker":            {"mkdir src; echo old > src/a", `echo '*' > src/.gitignore; echo src > .gitignore; touch src/CACHEDIR.TAG; echo new > src/a`, "modified, and git will not show it: src/a$"},
		"a rebuildable name":        {"echo node_modules > .gitignore", `mkdir node_modules; echo code > node_modules/zz.js`, "added, and git will not show it: node_modules/zz.js$"},
		"a large rebuildable name":  {"echo node_modules > .gitignore", `mkdir node_modules; cd node_modules; seq 1100 | xargs touch`, "added, and git will not show it: node_modules/$"},
		"a nested repository":       {nested, "rm -rf lib", `deleted: lib/a\n(?s:.*)branch main in lib/.git deleted, at \w+; dropped: "unpushed"$`},
		"an ignored repository":     {nested + "echo lib > .gitignore", "git clean -ffdx", `branch main in lib/.git deleted, at \w+; dropped: "unpushed"$`},
		"LFS objects":               {"mkdir -p .git/lfs/objects/ab/cd; echo large > .git/lfs/objects/ab/cd/abcd", "rm -rf .git/lfs", "changed in git: .git/lfs$"},
		"a rebase in progress":      {diverged + "! git rebase topic", "git rebase --abort", "changed in git: .*rebase-merge"},
		"a merge in progress":       {diverged + "! git merge topic", "git merge --abort", "changed in git: .*MERGE_HEAD"},
		"permissions":               {"mkdir -m 700 private", "chmod -R 777 .; true", `modified: .*\./`},
		"a branch":                  {diverged, "git branch -D topic", `branch topic deleted, at \w+; dropped: "a"$`},
		"a commit":                  {"", "git commit -q --allow-empty -m theirs", `branch main moved from \w+ to \w+; new commits: "theirs"$`},
		"a stash":                   {"echo more >> README.md; git stash -q", "git stash drop", "refs/stash deleted"},
		"history that is collected": {diverged + "git gc -q", "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now", `branch main moved from \w+ to \w+; dropped: "b"$`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, local)
			w.inside("touch earlier; git add earlier; git commit -qm earlier").exits(0)
			w.host(c.setUp)
			before := w.tree()
			w.agent(c.command).exits(0).says(c.report).says("to take it back: iflow undo$").never("cannot be undone|no files changed$").
				check(w.tree() != before, "the command changed nothing")
			w.undoesTo(before).prints(`^Undoing the run of [-\d]+ [:\d]+, "tidy up", will:`)
		})
	}
}

func TestWhatCannotComeBackIsNamed(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.settings(`{"checkpointing": {"maxIgnoredMB": 1}}`)
		w.host(`printf 'node_modules\ndata\n' > .gitignore; git add .; git commit -qm ignore; mkdir -p data node_modules/p
			echo code > node_modules/p/index.js; echo small > data/small; head -c 2M /dev/urandom > data/large`)
		w.inside("touch earlier").exits(0)

		w.inside("echo the command starts >&2; echo more >> node_modules/p/index.js").exits(0).
			says(`leave out data/large: .*checkpointing.maxIgnoredMB.*\(2MiB\)\nthe command starts`).
			says(`cannot be undone: node_modules/ \(it is ignored, and a tool can build it again\)`).never("iflow undo")
		w.run("undo", "--yes").exits(1).prints("lost +node_modules/").says("iflow undo --run 2").check(w.exists("earlier"), "it slid to the run before")

		w.agent("git clean -fdx -e earlier").exits(0).says("cannot be undone: data/large ").says("cannot be undone: node_modules/ ").says("to take the rest back: iflow undo$")
		w.run("undo", "--yes").exits(0).prints("lost +data/large").check(w.read("data/small") == "small\n", "the small file did not come back")
	})
}

func TestAnUndoNeverLeavesARepositoryUnreadable(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.settings(`{"checkpointing": {"maxFileMB": 1}}`)
		w.host(`for n in 1 2 3; do head -c 600K /dev/urandom > noise; git add .; git commit -qm $n; done; git gc -q`)
		w.agent("git reset -q --hard HEAD~2; git reflog expire --expire=now --all; git gc -q --prune=now").exits(0).
			says("leave out .git/objects/pack/.*maxFileMB").says("cannot be undone: .git/objects/pack/").never("new commits")
		w.run("undo", "--yes").exits(1).prints("leave +.git: ").says("only in part")
		w.host("git fsck && git log && git status")
	})
}

// Root can read anything, so this takes an ordinary user.
func TestWhatARunMakesUnreadableIsNamed(t *testing.T) {
	each(t, []target{local.asUser()}, func(_ *testing.T, w *world) {
		before := w.tree()
		w.inside("chmod 644 .git/refs; chmod 0 README.md").exits(0).says(`cannot be undone: README.md, .git/refs \(.*chmod`)
		w.run("undo", "--yes").exits(1).prints("lost +.git/refs: .*chmod")
		w.host("chmod 755 .git/refs; chmod 600 README.md")
		w.undoesTo(before, "--force").never("lost")
	})
}

func TestADatabaseThatKeepsChangingIsNamed(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.host("{ printf 'SQLite format 3\\0'; head -c 30M /dev/zero; } > app.db; echo rows > app.db-wal")
		database, err := os.OpenFile(w.path("app.db"), os.O_WRONLY, 0)
		must(t, err)
		defer database.Close()
		go func() {
			for err := error(nil); err == nil; time.Sleep(100 * time.Microsecond) {
				_, err = database.WriteAt([]byte("row"), 100)
			}
		}()
		var r result
		w.await("a checkpoint during which the writer never rests", func() bool {
			r = w.run("checkpoint", "create").exits(0)
			return strings.Contains(r.stderr, "app.db")
		})
		r.says("leaves out app.db: it kept changing").says("leaves out app.db-wal: it kept changing")
	})
}

func TestANewTimeIsNoChange(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.write("package.json", "{}")
		before := w.tree()
		w.inside("touch earlier").exits(0)
		w.agent("touch package.json; git status").exits(0).says("no files changed$").never("undo|^  .*package.json")
		w.undoesTo(before).prints("passes over 1 later run that changed nothing").prints(`"sh -c .*touch earlier`)
	})
}

func TestNoSecretIsStored(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.host(`printf '.env\ndata\n' > .gitignore; mkdir data; echo TOKEN=hunter1 > .env; echo hunter2 > data/server.key; echo plain rows > data/rows
			git init -q lib; echo TOKEN=hunter3 > lib/.env; cd lib; git remote add origin https://me:hunter4@example.invalid/x.git
			git config http.extraHeader 'Authorization: hunter5'`)
		w.inside("rm .env", "--reveal", ".env").exits(0).says(`cannot be undone: .env \(it is a secret`).never("iflow undo")
		if stored := w.stored(); strings.Contains(stored, "hunter") || !strings.Contains(stored, "plain rows") {
			t.Errorf("want the rows stored, and no secret:\n%q", stored)
		}
	})
}

func TestAFileThatGrowsIsNotStoredAgain(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.host("head -c 12M /dev/urandom > large")
		before := w.tree()
		w.agent("echo 1 >> large", "echo 2 >> large", "echo 3 >> large").exits(0).says("modified: large$")
		w.host(`[ $(du -sm ~/.iflow/history | cut -f1) -lt 18 ]`)
		w.undoesTo(before)
	})
}

func TestTheReportAsJSON(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.host(`printf 'node_modules\n*.log\n' > .gitignore; git add .; git commit -qm ignore; mkdir node_modules; touch node_modules/a`)
		w.model(shellSteps([]string{"rm -r node_modules; touch a.log new; git add new; git commit -qm theirs"})...)
		r := w.run("--yolo", "-p", "go", "-o", "json").exits(0)
		var got struct {
			Sandbox struct {
				Files, Ignored struct{ Added, Deleted []string }
				Refs           []struct {
					Name  string
					Added []struct{ Subject string }
				}
				Git, Uncertain []string
				CannotBeUndone []struct{ Path string }
				Undo           string
			}
		}
		must(t, json.Unmarshal([]byte(r.stdout), &got))
		const want = "{{[new] []} {[a.log] [node_modules/]} [{refs/heads/main [{theirs}]}] [.git/index] [] [{node_modules/}] iflow undo}"
		r.check(fmt.Sprint(got.Sandbox) == want, "got %v\nwant %s", got.Sandbox, want)
	})
}
