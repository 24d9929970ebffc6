//go:build unix

package store

import (
	"crypto/rand"
	"strings"
	"testing"
)

// newRepository has two commits on main.
func newRepository(t *testing.T) *fixture {
	f := newFixture(t)
	f.sh(`git config --global user.name A; git config --global user.email a@example.com; git init -q -b main
		for n in 1 2; do echo $n > f$n; git add .; git commit -qm $n; done`)
	return f
}

// run does something between a run's two checkpoints.
func (f *fixture) run(script string) {
	f.Helper()
	note := Note{Tool: Start, Run: rand.Text(), Turn: 1}
	_, err := f.Create(f.Context(), note)
	f.must(err)
	f.sh(script)
	note.Tool = End
	_, err = f.Create(f.Context(), note)
	f.must(err)
}

func (f *fixture) undo() *Plan {
	f.Helper()
	plan, err := f.PlanUndo(f.Context(), Undo{Force: true})
	f.must(err)
	_, err = f.Restore(f.Context(), plan, Note{})
	f.must(err)
	return plan
}

// reopen stands for a later process, with these folders besides the project.
func (f *fixture) reopen(folders ...string) {
	options := optionsIn(f.root)
	options.Folders = append(options.Folders, folders...)
	f.Store = New(options)
	f.Cleanup(f.scanner.Close)
}

func (f *fixture) want(script, want string) {
	f.Helper()
	if got := f.sh(script); got != want {
		f.Errorf("%s:\n%s\nwant:\n%s", script, got, want)
	}
}

func TestUndoSparesLaterCommits(t *testing.T) {
	t.Parallel()
	const mine = "echo mine > mine; git add mine; git commit -qm mine"
	for name, c := range map[string]struct{ run, later, want string }{
		"on the branch": {"echo x > x; git add x; git reset -q", mine, "*main mine\nf1\nf2\nmine"},
		"on a new one":  {"git commit -qm theirs --allow-empty", "git checkout -qb a/b;" + mine, "*a/b mine\n main 2\nf1\nf2\nmine"},
		"packed":        {"git branch theirs", "git checkout -qb a/b;" + mine + ";git pack-refs --all", "*a/b mine\n main 2\nf1\nf2\nmine"},
		"staged":        {"git branch theirs", "echo mine > mine; git add mine", "*main 2\nf1\nf2\nmine"},
		"on theirs":     {"git commit -qm theirs --allow-empty", mine, "*main 2\nf1\nf2\nmine"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newRepository(t)
			f.run(c.run)
			f.sh(c.later)
			if preview := f.undo().String(); strings.Contains(preview, "(changed since)") != (name == "on theirs") {
				t.Errorf("the preview:\n%s", preview)
			}
			f.want("git fsck --no-dangling; git branch --format='%(HEAD)%(refname:short) %(subject)'; git ls-files", c.want)
		})
	}
}

func TestUndoInALinkedWorktreeSparesTheOthers(t *testing.T) {
	t.Parallel()
	f := newRepository(t)
	f.sh("cd ..; mv project main; git -C main worktree add -q ../project -b side")
	f.reopen()
	f.run("git reset -q --hard HEAD~")
	f.sh("cd ../main; touch mine; git add mine; git commit -qm mine")
	f.undo()
	f.want("git log -1 --format=%s; git status -s; cd ../main; git log -1 --format=%s; git status -s", "2\nmine")
}

func TestARepositoryIsSavedBeforeItIsOverwritten(t *testing.T) {
	t.Parallel()
	f := newRepository(t)
	f.sh("cd ..; mv project main; git -C main worktree add -q ../project -b side")
	f.reopen()
	c := f.save()
	f.sh("rm .git; git -C ../main commit -qm mine --allow-empty")
	f.reopen()
	f.restore(c, Scope{})
	f.want("git -C ../main log -1 --format=%s", "2")
	f.undo()
	f.want("git -C ../main log -1 --format=%s", "mine")
}

func TestAnIncludedFolderThatHasGoneIsNamed(t *testing.T) {
	t.Parallel()
	for _, replacement := range []string{"true", "ln -s outside ../other"} {
		f := newFixture(t)
		f.sh("mkdir -p ../other/lib ../outside/lib; touch a ../other/lib/a ../outside/lib/mine")
		f.reopen(f.root + "/other/lib")
		c := f.save()
		f.sh("rm -r a ../other;" + replacement)
		f.reopen()
		if plan := f.restore(c, Scope{}); len(plan.Kept) != 1 {
			t.Errorf("%s: kept %v, want the folder", replacement, plan.Kept)
		}
		f.want("ls; ls ../outside/lib", "a\nmine")
	}
}
