//go:build linux

package stage

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var (
	cases     = flag.Int("cases", 10, "how many cases each property test tries")
	firstCase = flag.Int("first", 0, "the seed of the first of them")
)

// untidy has tracked, untracked and ignored files, dependencies, and a nested repository.
const untidy = `for repo in lib .; do (
		mkdir -p $repo; cd $repo; git init -q -b main --template=
		[ $repo = lib ] || printf 'lib\ndata\nnode_modules\ntree*\nown\n' > .gitignore
		for n in 1 2; do mkdir -p src/sub; seq $n 9 | tee a src/b > src/sub/c; git add .; git commit -qm $n; done
		git branch side HEAD~; git tag -am tag v1; git gc -q
	) done
	mkdir -p data/deep node_modules/p empty; seq 9 | tee notes data/x data/deep/y > node_modules/p/i.js; ln -s a link`

var (
	somePaths = strings.Fields(`a src src/b src/sub src/sub/c notes empty empty/e data data/x data/deep data/deep/y link
		lib/a lib/src lib/new node_modules node_modules/p/i.js new new/f new/deep/g`)
	// In these, $p and $q are paths, $r is a repository and $n is unique.
	fileCommands = []string{
		`rm -rf $p`, `rm -rf $p; mkdir -p $(dirname $p); echo $n > $p`, `rm -f $p; mkdir -p $p; echo $n > $p/made`, `sed -i "1s/.*/$n/" $p`,
		`[ -L $p ] || echo $n >> $p`, `[ -L $p ] || chmod 750 $p`, `mv -T $p $q`, `rm -rf $p; ln -s nowhere $p`, `[ ${q#$p} != $q ] || cp -aT $p $q`, `touch -h $p`,
	}
	gitCommands = []string{
		`git clean -fdxq -e own -e 'tree*'`, `git reset -q --hard HEAD~`, `git add -A`, `git add -A; git commit -qm $n`, `git commit -qam $n --allow-empty`,
		`git commit -q --amend -m $n`, `git branch -D side`, `git branch -m b$n`, `git branch -m side side/$n`, `git branch -m side/* side`,
		`git switch -qc b$n`, `git switch -q side`, `git switch -q main`, `git switch -q --detach HEAD~`, `git stash -qu`, `git stash pop -q`,
		`git mv src moved$n`, `git rm -qr --cached src`, `git add -N .`, `git tag -d v1`, `git tag -am $n t$n`, `git merge -q side`, `git merge --abort`,
		`git rebase -q side`, `git rebase --abort`, `git cherry-pick main`, `git revert HEAD`, `git gc -q --prune=now`, `git pack-refs --all`,
		`git remote add r$n https://example.com/$n.git`, `git config user.name n$n`, `git config --unset user.name`, `git update-index --split-index`,
		`git update-index --index-version 4`, `git worktree add -q tree`, `git worktree remove -f tree`, `cd tree; echo $n > a; git commit -qam $n`,
		`git init -q --template= own; cd own; echo $n > a; git add .; git commit -qm $n`, `rm -rf own`, `git status`,
	}
)

type dice struct {
	*rand.Rand
	n int
}

func (d *dice) pick(list ...string) string { return list[d.IntN(len(list))] }

// command may fail, as an agent's do.
func (d *dice) command(git bool) string {
	d.n++
	do := d.pick(fileCommands...)
	if git && d.IntN(2) == 0 {
		do = "cd $r; " + d.pick(gitCommands...)
	}
	return fmt.Sprintf("p=%s q=%s r=%s n=%d; (%s) > /dev/null 2>&1 || true", d.pick(somePaths...), d.pick(somePaths...), d.pick(".", ".", "lib"), d.n, do)
}

func eachCase(t *testing.T, test func(*fixture, *dice)) {
	t.Parallel()
	template := bareFixture(t)
	template.user(untidy)
	for seed := *firstCase; seed < *firstCase+*cases; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, "cp -a "+template.project+"/. ."), &dice{Rand: rand.New(rand.NewPCG(uint64(seed), 0))})
		})
	}
}

func TestStagedLeavesWhatDirectDoes(t *testing.T) {
	eachCase(t, func(f *fixture, d *dice) {
		twin := filepath.Join(f.root, "twin")
		f.user("cp -a . " + twin)
		for range 2 + d.IntN(8) {
			script := d.command(true)
			f.sh(twin, script)
			switch d.IntN(8) {
			case 0: // the user's turn, between steps
				f.Log("user:", script)
				f.sync(StepEnd)
				f.user(script)
				f.sync(Resting)
			case 1:
				f.Log("unsynced:", script)
				f.inside(script)
			case 2:
				f.Log("in a new run:", script)
				f.restart()
				f.inside(script)
				f.sync(Meanwhile)
			default:
				f.Log("call:", script)
				f.call(script)
			}
		}
		f.sync(Last)
		if told := strings.Join(f.told, "\n"); strings.Contains(told, "the sandbox has removed the repository") {
			return // which stays, by design
		} else if told != "" {
			f.Errorf("told: %s", told)
		}
		want := f.contents(twin)
		f.same("the folder", f.contents(f.project), want)
		f.same("the stage", f.contents(f.Copy(f.project)), want)
		if left := f.Unlanded(); left != nil {
			f.Errorf("unlanded: %s", left)
		}
	})
}

// The user writes to the very files that the agent works on, also in the middle of a landing.
func TestNoWorkOfTheUsersIsLost(t *testing.T) {
	eachCase(t, func(f *fixture, d *dice) {
		for range 2 + d.IntN(5) {
			f.sync(Call)
			script, token := d.command(true), fmt.Sprint("mine", d.n)
			f.Log("agent:", script)
			f.inside(script)

			name := d.pick(somePaths...)
			commits := d.IntN(4) == 0
			var wrote bool
			work := func() {
				if commits {
					wrote = f.user("git commit -q --allow-empty -m "+token+" > /dev/null 2>&1 && git symbolic-ref -q HEAD || true") != ""
					return
				}
				// An editor that saves in place, or by a rename.
				path := filepath.Join(f.project, name)
				if d.IntN(2) == 0 {
					info, err := os.Lstat(path)
					wrote = (err != nil || info.Mode().IsRegular()) && os.WriteFile(path, []byte(token), 0o644) == nil
				} else {
					draft := filepath.Join(f.root, "draft")
					wrote = os.WriteFile(draft, []byte(token), 0o644) == nil && os.Rename(draft, path) == nil
				}
			}
			when, done := d.IntN(3), make(chan struct{})
			f.Log("user:", name, "commits:", commits, "when:", when)
			if when == 0 || commits && when == 2 {
				when = 0
				work()
			}
			f.must(f.Sync(f.Context(), StepEnd, func(land func() error, _ bool) error {
				switch when {
				case 1:
					work()
				case 2:
					go func() { work(); close(done) }()
					defer func() { <-done }()
				}
				when = 0
				return land()
			}))
			f.sync(StepEnd)
			if wrote && commits && !strings.Contains(f.user("git log --branches --format=%s"), token) {
				f.Fatalf("the commit %s is lost", token)
			} else if content, _ := os.ReadFile(filepath.Join(f.project, name)); wrote && !commits && string(content) != token {
				f.Fatalf("%s has %q, not %s", name, content, token)
			}
		}
		f.sync(Last)
		f.user("git fsck --connectivity-only --no-reflogs")
		const files = `find . -name .git -prune -o -type f -exec cksum {} + | sort`
		f.same("the stage", f.inside(files), f.user(files))
	})
}
