//go:build linux

package stage

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store"
)

const lines = repository + `seq 20 > n; echo log > .gitignore; git add .; git commit -qm lines; `

// copyWith makes a copy of the project as it now is, and runs a script in it.
func (f *fixture) copyWith(script string) *Work {
	f.Helper()
	s, err := f.shelf().Claim(Order{Folders: []string{f.project}, Moved: true, Use: Copy})
	f.must(err)
	f.must(s.Reset(f.Context(), f.newCare(), &Progress{}))
	f.must(s.Close(f.Context()))
	w, err := f.shelf().Find(s.ID())
	f.must(err)
	f.sh(w.Dir, script)
	return w
}

func atOnce(land func() error, _ bool) error { return land() }

func (f *fixture) resume(w *Work) *Stage {
	f.Helper()
	care := f.newCare()
	care.Restored = func(context.Context, time.Time) ([]string, error) { return nil, nil }
	s, err := w.Resume(care)
	f.must(err)
	return s
}

func (f *fixture) apply(w *Work, how Applying) (Applied, error) {
	f.Helper()
	s := f.resume(w)
	defer func() { f.must(s.Close(f.Context())) }()
	how.Show = func(*store.Plan) {}
	return s.Apply(f.Context(), how, atOnce)
}

func (f *fixture) mustApply(w *Work) Applied {
	f.Helper()
	done, err := f.apply(w, Applying{})
	f.must(err)
	return done
}

func TestApply(t *testing.T) {
	const first, last = `sed -i.x '1s/.*/first/' n; rm n.x; `, `sed -i.x '$s/.*/last/' n; rm n.x; `
	const both, clean = `[ "$(sed -n '1p;$p' n | xargs)" = "first last" ]; `, `[ -z "$(git status -s)" ]; `
	subjects := func(want string) string { return `[ "$(git log --format=%s | xargs)" = "` + want + ` lines first" ]; ` }
	for name, c := range map[string]struct {
		before, agent, user string
		how                 Applying
		conflict            bool
		want, told          string
	}{
		"first and last line":     {agent: first, user: last, want: both},
		"an uncommitted base":     {before: "seq 30 > n", agent: first, user: last, want: both + "grep 25 n"},
		"no repository":           {before: "rm -rf .git", agent: first, user: last, want: both},
		"a mode and a line":       {agent: first, user: last + "chmod +x n", want: both + "[ -x n ]"},
		"the same line":           {agent: first + "touch new; git add .; git commit -qm agent", user: "echo mine > n", conflict: true},
		"deleted and changed":     {agent: "rm n", user: last, how: Applying{Markers: true}, conflict: true},
		"binary":                  {before: `printf '\0' >> a`, agent: "echo x >> a", user: `printf 'y\none\n\0' > a`, conflict: true},
		"made on both sides":      {agent: "echo x > new", user: "echo y > new", conflict: true},
		"a file for a folder":     {agent: "rm -r src; echo x > src; git add .; git commit -qm agent", user: "echo y > src/mine", conflict: true},
		"a link for a folder":     {agent: "mv src lib; ln -s lib src", user: "echo y > src/mine", conflict: true},
		"an untouched folder":     {agent: "mv src lib; ln -s lib src", want: "[ -L src -a -f lib/b ]"},
		"a folder for a file":     {agent: "rm a; mkdir a; echo x > a/new", want: "grep x a/new"},
		"the user's link":         {agent: "mkdir src/deep; echo x > src/deep/new;" + first, user: "mv src lib; ln -s lib src", conflict: true},
		"force keeps a folder":    {agent: "rm -r src; echo x > src", user: "echo y > src/mine", how: Applying{Force: true}, want: "grep y src/mine", told: "not empty"},
		"force keeps a link":      {agent: "echo x > src/new", user: "mv src lib; ln -s lib src", how: Applying{Force: true}, want: "[ -L src -a ! -e lib/new ]", told: "its folder is not there"},
		"markers":                 {agent: first, user: "sed -i.x 1s/1/mine/ n", how: Applying{Markers: true}, want: `grep -A3 '^<<<<<<< yours' n | grep first`},
		"force":                   {agent: first, user: "echo mine > n", how: Applying{Force: true}, want: "grep first n"},
		"an ignored file":         {agent: first + "echo x > log", user: "echo y > log", want: "grep y log; grep first n", told: "git ignores it"},
		"a merge is vetted":       {before: "mkdir .iflow; seq 9 > .iflow/n", agent: "cd .iflow;" + first, user: "cd .iflow;" + last, want: "not grep first .iflow/n", told: "would obey"},
		"commits":                 {agent: first + "git commit -qam one; git rm -q a; git commit -qm two", want: clean + subjects("two one")},
		"commits on both sides":   {agent: first + "git commit -qam agent", user: last + "git commit -qam user", want: both + clean + subjects("agent user")},
		"what is staged stays":    {agent: first + "git commit -qam agent", user: last + "git add n", want: both + `git diff --quiet; git diff --cached | grep -c '^[+][^+]' | grep -x 1`},
		"half committed":          {agent: first + "git commit -qam agent; echo more >> a", want: subjects("agent") + `[ "$(git status -s)" = " M a" ]`},
		"on another branch":       {agent: first + "git commit -qam agent", user: "git switch -qc other", want: clean + subjects("agent") + "git diff --quiet main HEAD~"},
		"a branch that it left":   {agent: "git switch -qc side;" + first + "git commit -qam agent; git switch -q main", want: clean + "git show side:n | grep first"},
		"commits that conflict":   {agent: first + "git commit -qam agent", user: "echo mine > n; git commit -qam user", how: Applying{Markers: true}, want: subjects("user") + "git log --all | grep agent", told: "commits are at refs/iflow/"},
		"a rewritten history":     {agent: first + "git commit -qa --amend -m other", want: "grep first n; git log -1 | grep lines", told: "rewritten"},
		"a stash":                 {before: "echo mine > a", agent: "git stash -q", want: "git stash apply $(git for-each-ref --format='%(refname)' refs/iflow); grep mine a", told: "stash is not added"},
		"a rebase that stopped":   {agent: "git switch -qc side;" + first + "git commit -qam side; git switch -q main; echo x > n; git commit -qam x; not git rebase side", told: "has stopped in the copy"},
		"the first commit":        {before: "rm -rf .git; git init -q", agent: "git add .; git commit -qm agent", want: clean + "git log | grep agent"},
		"a repository of its own": {agent: "git init -q sub; cd sub; git commit -q --allow-empty -m x", told: "only the project's own"},
		"hooks stay behind":       {agent: "mkdir -p .git/hooks; echo x > .git/hooks/post-merge; git config core.pager x; git commit -q --allow-empty -m agent", want: subjects("agent") + "[ ! -e .git/hooks/post-merge ]; not git config core.pager"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := bareFixture(t)
			f.user(lines + c.before)
			w := f.copyWith(c.agent)
			f.user(c.user)
			was := f.contents(f.project) + f.user("find . -type f | sort")
			if _, err := f.apply(w, c.how); c.conflict {
				if !errors.Is(err, ErrConflict) {
					t.Errorf("got %v, want a conflict", err)
				}
				f.same("the project", f.contents(f.project)+f.user("find . -type f | sort"), was)
			} else {
				f.must(err)
			}
			f.user(c.want + "\n[ ! -d .git ] || git fsck")
			f.wasTold(c.told)
		})
	}
}

func TestWorkLandsOnce(t *testing.T) {
	f := bareFixture(t)
	f.user(lines)
	w := f.copyWith(`echo agent >> n; echo new > new; git add .; git commit -qm one; echo again >> n; git commit -qam two`)
	f.user(`echo mine > a; git commit -qam user`)
	if done := f.mustApply(w); done.Commits != 2 || done.Files != 2 {
		t.Fatalf("the first time: %+v", done)
	}
	f.user(`git rm -q new; sed -i.x 1d n; rm n.x; git commit -qam later`)
	was := f.contents(f.project)
	if done := f.mustApply(w); done.Commits != 0 || done.Files != 0 || !done.Before {
		t.Errorf("the second time: %+v", done)
	}
	f.same("the project", f.contents(f.project), was)

	f.sh(w.Dir, `sed -i.x s/again/better/ n; rm n.x; git commit -qam three`)
	f.mustApply(w)
	f.user(`[ "$(git log --format=%s | xargs)" = "three later two one user lines first" -a -z "$(git status -s)" -a ! -e new ]; grep better n; not grep -x 1 n`)
}

func TestWorkLandsOnceAlsoIfItsCommitsAreRewritten(t *testing.T) {
	for user, want := range map[string]string{
		`git reset -q --soft HEAD~2; git rm -qf new; git commit -qm squashed`: `[ "$(git log --format=%s | xargs)" = "three squashed lines first" -a ! -e new ]`,
		`git reset -q --hard HEAD~2`:                                          `[ "$(git log --format=%s | xargs)" = "three two one lines first" -a -e new ]`,
	} {
		f := bareFixture(t)
		f.user(lines)
		w := f.copyWith(`echo agent >> n; echo new > new; git add .; git commit -qm one; echo again >> n; git commit -qam two`)
		f.mustApply(w)
		f.user(user)
		f.sh(w.Dir, `echo more >> n; git commit -qam three`)
		f.mustApply(w)
		f.user(want + `; [ -z "$(git status -s)" ]; grep more n`)
	}
}

func TestCommitsThatChangedNothingAreNotBroughtAgain(t *testing.T) {
	f := bareFixture(t)
	f.user(lines)
	w := f.copyWith(`echo agent >> n`)
	f.mustApply(w)
	f.user(`git commit -qam user`)
	f.sh(w.Dir, `git commit -qam one`)
	f.mustApply(w)
	f.user(`git revert --no-commit HEAD; git commit -qm reverted`)
	f.sh(w.Dir, `echo more >> a; git commit -qam two`)
	f.mustApply(w)
	f.user(`[ "$(git log --format=%s | xargs)" = "two reverted user lines first" -a -z "$(git status -s)" ]`)
}

func TestCommitsThatWereMergedFromABranchAreNotBroughtAgain(t *testing.T) {
	f := bareFixture(t)
	f.user(lines)
	w := f.copyWith(`echo agent >> n; git commit -qam one; sed -i.x s/agent/better/ n; rm n.x; git commit -qam two`)
	s := f.resume(w)
	_, err := s.Branch(f.Context(), "work", atOnce)
	f.must(errors.Join(err, s.Close(f.Context())))
	f.user(`git merge -q work`)
	f.sh(w.Dir, `echo more >> a; git commit -qam three`)
	if done := f.mustApply(w); done.Commits != 1 {
		t.Errorf("got %+v, want one commit", done)
	}
	f.user(`[ "$(git log --format=%s | xargs)" = "three two one lines first" -a -z "$(git status -s)" ]`)
}

func TestABranchCountsAsAppliedOnceItIsMerged(t *testing.T) {
	const edit, more = `sed -i.x s/agent/better/ n; rm n.x`, `echo more >> a`
	const reverted = `git merge -q --no-ff -m merge work; git revert --no-edit -m 1 HEAD`
	for name, c := range map[string]struct{ user, agent, want string }{
		"merged":           {`git merge -q work`, edit, `grep better n; grep new new`},
		"squashed":         {`git merge -q --squash work; git commit -qm squash`, edit, `grep better n; grep new new`},
		"reverted":         {reverted, more, `grep more a; [ ! -e new -a -z "$(grep agent n)" -a "$(git status -s)" = " M a" ]`},
		"left alone":       {``, edit, `grep better n; grep new new; git log | grep one`},
		"taken in part":    {`git checkout -q work n; git commit -qm part`, more, `grep agent n; grep new new; grep more a`},
		"merged, then not": {`git merge -q work; git reset -q --hard ORIG_HEAD`, more, `grep agent n; grep new new; git log | grep one`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := bareFixture(t)
			f.user(lines)
			w := f.copyWith(`echo agent >> n; git commit -qam one; echo new > new`)
			s := f.resume(w)
			_, err := s.Branch(f.Context(), "work", atOnce)
			f.must(errors.Join(err, s.Close(f.Context())))
			f.user(c.user)
			f.sh(w.Dir, c.agent)
			if done := f.mustApply(w); done.Aside {
				t.Errorf("commits were set aside: %q", f.told)
			}
			f.user(c.want)
		})
	}
}

func TestAMergeStaysOneWhenItIsMadeAgain(t *testing.T) {
	const side = `git switch -qc side; echo x > x; git add x; git commit -qm side; git switch -q main; `
	const merge = `git merge -q --no-ff -m merge side`
	const flat = `[ -z "$(git log --merges)" ]`
	for name, c := range map[string]struct{ before, agent, user, want string }{
		"the user's branch":             {before: side, agent: merge, want: `git merge-base --is-ancestor side HEAD`},
		"the agent's branch":            {agent: side + merge, want: `git merge-base --is-ancestor side HEAD`},
		"on a commit that is made anew": {agent: `echo agent >> n; git commit -qam agent; ` + side + merge, want: flat},
		"on one that the user dropped":  {before: side, agent: merge, user: `git reset -q --hard HEAD~; `, want: flat},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := bareFixture(t)
			f.user(lines + c.before)
			w := f.copyWith(c.agent)
			f.user(c.user + `echo mine > a; git commit -qam user`)
			f.mustApply(w)
			f.user(c.want + `; git log -1 --format=%s | grep -x merge; grep x x; grep mine a; [ -z "$(git status -s)" ]; git fsck`)
		})
	}
}

func TestCommitsOfWhatTheUserHasPutAwayAreToldOf(t *testing.T) {
	const agent = `echo agent >> n; git add -A; git commit -qm agent`
	for name, c := range map[string]struct{ before, user, afterAnApply, named string }{
		"stashed":                     {before: `echo draft >> a`, user: `git stash -q`, named: `"a"`},
		"stashed, in the same file":   {before: `sed -i.x 1s/1/draft/ n; rm n.x`, user: `git stash -q`, named: `"n"`},
		"deleted":                     {before: `echo draft > notes`, user: `rm notes`, named: `"notes"`},
		"a deletion that is put back": {before: `rm a`, user: `git checkout -q a`, named: `"a"`},
		"applied in an aborted merge": {user: `git rev-parse HEAD > .git/MERGE_HEAD`, afterAnApply: `git reset -q --hard`, named: `"n"`},
		"kept":                        {before: `echo draft >> a; echo draft > notes`},
		"carried on":                  {before: `echo draft >> a`, user: `echo more >> a`},
		"committed":                   {before: `echo draft >> a`, user: `git commit -qam user`},
		"another line is committed":   {user: `sed -i.x 1s/1/mine/ n; rm n.x; git commit -qam user`},
		"only written again":          {user: `cp n x; mv x n; chmod 600 n`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := bareFixture(t)
			f.user(lines + c.before)
			w := f.copyWith(agent)
			if f.user(c.user); c.afterAnApply != "" {
				f.mustApply(w)
				f.user(c.afterAnApply)
			}
			if done := f.mustApply(w); done.Commits != 1 {
				t.Fatalf("got %+v, want one commit", done)
			}
			if c.named != "" {
				f.wasTold("the new commits have changes to " + c.named + " that you have")
			} else if f.told != nil {
				t.Errorf("it has told %q", f.told)
			}
		})
	}
}

func TestAFileThatIsSavedDuringAnApplyStopsItsCommits(t *testing.T) {
	f := bareFixture(t)
	f.user(lines)
	w := f.copyWith(`echo agent >> n; echo new > new; git add .; git commit -qm agent`)
	s := f.resume(w)
	_, err := s.Apply(f.Context(), Applying{Show: func(*store.Plan) {}}, func(land func() error, _ bool) error {
		f.user(`sed -i.x 1s/1/mine/ n; rm n.x`)
		return land()
	})
	if f.must(s.Close(f.Context())); err == nil {
		t.Error("it has passed for applied")
	}
	f.user(`grep mine n; git log -1 | grep lines`)
	f.mustApply(w)
	f.user(`grep mine n; grep agent n; git log -1 | grep agent; [ "$(git status -s)" = " M n" ]`)
}

func TestACopyWithoutItsOriginalsStillApplies(t *testing.T) {
	f := bareFixture(t)
	f.user(lines)
	w := f.copyWith(`echo agent >> n`)
	f.must(os.Remove(w.stage + "/base-0.zip"))
	f.user(`sed -i.x 1d n`)
	if _, err := f.apply(w, Applying{}); !errors.Is(err, ErrConflict) {
		t.Errorf("got %v, want a conflict", err)
	}
	f.user(`git checkout n`)
	f.mustApply(w)
	f.user(`grep agent n`)
}

func TestACopyIsAppliedToARestoredFolderOnlyOnTheUsersWord(t *testing.T) {
	t.Parallel()
	f := newFixture(t, lines)
	if disk.Identity(f.project) == "" {
		t.Skip("this file system cannot tell one folder from another at its path")
	}
	w := f.copyWith(`echo theirs > a`)
	f.user(`cp -a . ../backup`)
	f.mustApply(w)
	f.user(`p=$PWD; cd ..; mv "$p" old; mv backup "$p"`)

	for _, named := range []string{"", f.root} {
		if w.SameProject(named); w.Diff(t.Context(), f.newCare(), io.Discard) == nil {
			t.Errorf("on a word for %q, the copy is compared with another folder", named)
		} else if _, err := w.Resume(f.newCare()); err == nil {
			t.Fatalf("on a word for %q, the copy is taken up in another folder", named)
		}
	}
	w.SameProject(f.project)
	f.mustApply(w)
	f.user(`grep theirs a`) // although it was applied before
}

func TestBranchHasWhatWasNotCommitted(t *testing.T) {
	f := bareFixture(t)
	f.user(lines + `git config user.name Me; echo TOKEN=hunter2 > .env; echo mine > untracked`)
	w := f.copyWith(`echo x > a; echo x >> n; git commit -qam agent; echo one > a; rm src/b; echo x > log; echo run > new; chmod +x new; ln -s new link`)
	s := f.resume(w)
	defer s.Release()
	if n, err := s.Branch(f.Context(), "work", atOnce); err != nil || n != 4 {
		t.Fatalf("got %d files and %v", n, err)
	}
	f.same("the branch", f.user(`git fsck; git log -2 --format=%an work; git diff --raw --no-renames main work | cut -d' ' -f2,5; git status -s`),
		"Me\nA\n120000 A\tlink\n100644 M\tn\n100755 A\tnew\n000000 D\tsrc/b\n?? .env\n?? untracked")
}

func TestBranchLeavesFilteredFilesAsTheyWereCommitted(t *testing.T) {
	f := bareFixture(t)
	f.user(lines + `echo '*.bat text eol=crlf' > .gitattributes; git add .; git commit -qm attributes`)
	s := f.resume(f.copyWith(`printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 4\n' $(echo big | sha256sum | cut -c-64) | tee big > other
		printf 'a\r\n' | tee run.bat > other.bat; git add .; git commit -qm agent
		echo big > big; echo new > other; printf 'b\r\n' > other.bat`))
	defer s.Release()
	_, err := s.Branch(f.Context(), "work", atOnce)
	f.must(err)
	f.same("the last commit", f.user(`git diff --name-only work~ work`), "other\nother.bat")
}

func TestBranchNamesWhatStaysInANestedRepository(t *testing.T) {
	f := bareFixture(t)
	f.user(lines + `git init -q sub; cd sub; touch x; git add x; git commit -qm x`)
	s := f.resume(f.copyWith(`cd sub; echo x > x; git commit -qam agent`))
	defer s.Release()
	_, err := s.Branch(f.Context(), "work", atOnce)
	f.must(err)
	f.wasTold(`"sub/x" did not land`)
	f.wasTold("only the project's own")
}

func TestATasksCopyIsRecoveredOnlyIfItWasBeingApplied(t *testing.T) {
	f := bareFixture(t)
	f.user(lines)
	w := f.copyWith(`echo agent >> n`)
	for _, applying := range []bool{false, true} {
		s := f.resume(w)
		f.must(s.Relabel(Label{Task: "job"}))
		if applying {
			_, err := s.Apply(f.Context(), Applying{Show: func(*store.Plan) {}}, func(func() error, bool) error {
				return os.WriteFile(f.project+"/.iflow-draft-n", nil, 0o600)
			})
			f.must(err)
		}
		s.Release() // as a kill does
		if ids, err := f.shelf().Recover(f.Context()); err != nil || (ids != nil) != applying {
			t.Errorf("applying %v: recovered %q, %v", applying, ids, err)
		}
		f.user(`[ -z "$(git status -s)" ]`)
	}
}
