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

func TestEachStashIsTakenBackByItself(t *testing.T) {
	t.Parallel()
	const stash = `stash() { echo $1 >> f1; git stash push -qm $1; }; `
	for name, c := range map[string]struct{ run, later, want string }{
		"an older one":       {"git stash drop stash@{1}", "stash mine", "mine b a"},
		"all":                {"git stash clear", "stash mine", "mine b a"},
		"the run's own":      {"stash theirs", "stash mine", "mine b a"},
		"one dropped since":  {"stash theirs", "git stash drop stash@{1}", "a"},
		"all dropped since":  {"stash theirs", "git stash clear", ""},
		"collected since":    {"git stash drop", "stash mine; git gc -q --prune=now", "mine b a"},
		"with nothing since": {"git stash drop; stash theirs", "", "b a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newRepository(t)
			f.sh(stash + "stash a; stash b")
			f.run(stash + c.run)
			f.sh(stash + c.later)
			if plan := f.undo(); plan.conflicts != nil {
				t.Errorf("conflicts: %v", plan.conflicts)
			}
			f.want("git fsck --no-dangling; echo $(git stash list --format=%s | sed 's/.* //')", c.want)
			f.want("git rev-parse -q --verify refs/stash || true", f.sh("git stash list -1 --format=%H"))
		})
	}
}

func TestAnExcludeFileIsMergedOrNamed(t *testing.T) {
	t.Parallel()
	for later, want := range map[string]string{"1s/.*/mine/": "mine 2 3 4 5", "$s/.*/mine/": "1 2 3 4 5"} {
		f := newRepository(t)
		f.sh("mkdir -p .git/info; seq 5 > .git/info/exclude")
		f.run("echo theirs >> .git/info/exclude")
		f.sh("sed '" + later + "' .git/info/exclude > ../new; cat ../new > .git/info/exclude")
		if plan := f.undo(); (plan.conflicts == nil) != strings.Contains(want, "mine") {
			t.Errorf("after %s, the conflicts are %v", later, plan.conflicts)
		}
		f.want("echo $(cat .git/info/exclude)", want)
	}
}

func TestUndoMindsLinkedWorktrees(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ run, later, stops, leaves string }{
		"on the run's branch": {"git branch b", "git worktree add -q ../tree b", "refs/heads/b: it has been checked out since, in /", ""},
		"on another":          {"git branch b", "git worktree add -q ../tree", "", ""},
		"deleted since":       {"git branch b", "git worktree add -q ../tree b; rm -r ../tree", "", ""},
		"the run's own":       {"git worktree add -q tree", "", "", "git worktree prune"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newRepository(t)
			f.run(c.run)
			f.sh(c.later)
			plan := f.undo()
			for _, named := range [][2]string{{lines(plan.conflicts), c.stops}, {lines(plan.Kept), c.leaves}} {
				if got, want := named[0], named[1]; !strings.Contains(got, want) || want == "" && got != "" {
					t.Errorf("the plan names %q, want %q", got, want)
				}
			}
		})
	}
}

func TestTheTitleSaysWhichWayAnUndoGoes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch a")
	for _, want := range []string{"Undoing the run", "Redoing", "Undoing again", "Redoing"} {
		if title := f.undo().Title(); !strings.HasPrefix(title, want) {
			t.Errorf("got %q, want %q", title, want)
		}
	}
}

func TestADamagedRecordHidesNoCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch earlier")
	for _, note := range []Note{{Tool: Start, Then: ByUser}, callNote, {Tool: End}} {
		note.Run, note.Turn = "last", 1
		c, err := f.Create(f.Context(), note)
		if f.must(err); note.Call != nil {
			f.sh("touch later; echo { > " + f.recordPath(c.Name))
		}
	}
	if plan := f.undo(); len(plan.Changes) != 1 || !plan.Changes[0].Uncertain {
		t.Errorf("the preview:\n%s", plan)
	}
	if _, err := f.PlanUndo(f.Context(), Undo{Back: 2}); err == nil || !strings.Contains(err.Error(), "--run 3") {
		t.Errorf("at the damaged record: %v", err)
	}
	plan, err := f.PlanUndo(f.Context(), Undo{Back: 3})
	f.must(err)
	if len(plan.Changes) != 1 || plan.Changes[0].Path != "earlier" {
		t.Errorf("past the damaged record:\n%s", plan)
	}
}

func TestCollectedCommitsAreReadFromAPackOfManyChunks(t *testing.T) {
	t.Parallel()
	f := newRepository(t)
	f.sh("head -c 3000000 /dev/urandom > noise; git add .; git commit -qm 3; git gc -q")
	f.run("git reset -q --hard HEAD~2; git reflog expire --expire=now --all; git gc -q --prune=now")
	changes, err := f.Changes(f.Context(), f.current.Run)
	f.must(err)
	if refs := changes.Refs; len(refs) != 1 || refs[0].Added != nil || len(refs[0].Dropped) != 2 {
		t.Errorf("the refs: %v", refs)
	}
	if preview := f.undo().String(); strings.Contains(preview, "drops") {
		t.Errorf("the preview:\n%s", preview)
	}
}

func TestARemovedRepositoryComesBackWithTheObjectsThatTheUserNeeds(t *testing.T) {
	t.Parallel()
	f := newRepository(t)
	note := Note{Tool: Start, Run: "run", Turn: 1}
	for _, step := range []struct {
		then   Owner
		script string
	}{{ByRun, "git hash-object -w --stdin < /dev/null"}, {ByUser, "touch empty; git add empty; git commit -qm mine"}, {ByRun, "rm -rf .git"}, {ByUser, ""}} {
		if note.Then = step.then; step.script == "" {
			note.Tool = End
		}
		_, err := f.Create(f.Context(), note)
		f.must(err)
		f.sh(step.script)
	}
	f.undo()
	f.want("git fsck; git log -1 --format=%s", "mine")
}
