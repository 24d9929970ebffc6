//go:build linux

package store

import (
	"crypto/rand"
	"flag"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var (
	cases     = flag.Int("cases", 12, "how many cases TestUndoLeavesTheUsersWorkAlone tries")
	firstCase = flag.Int("first", 0, "the seed of the first of them")
)

// untidy has tracked, untracked, ignored, rebuildable and over-budget files, and a nested repository.
const untidy = `git config --global user.name A; git config --global user.email a@example.com
	for repo in lib .; do (
		mkdir -p $repo; cd $repo; git init -q -b main --template=
		[ $repo = lib ] || printf 'lib\ndata\n*.db\nnode_modules\n' > .gitignore
		for n in 1 2; do mkdir -p src/sub; seq $n 9 | tee a src/b > src/sub/c; git add .; git commit -qm $n; done
		git branch side HEAD~
	) done
	mkdir -p data/deep node_modules/p empty; seq 9 | tee notes data/x data/deep/y app.db > node_modules/p/i.js
	head -c 1100000 /dev/zero > data/huge`

var (
	somePaths = strings.Fields(`a src src/b src/sub src/sub/c notes empty empty/e data data/x data/deep data/deep/y data/huge app.db .gitignore
		lib lib/a lib/src lib/src/b lib/new node_modules node_modules/p/i.js new new/f new/node_modules new/node_modules/g src/__pycache__ src/new.db`)
	// In these, $p and $q are paths, $r is a repository and $n is unique.
	destruction = []string{
		`rm -rf $p`, `rm -rf $p`, `rm -rf $p; mkdir -p $(dirname $p); echo $n > $p`, `mkdir -p $p; echo $n > $p/made`, `sed -i "1s/.*/$n/" $p`, `sed -i "1s/.*/$n/" $p`,
		`[ -L $p ] || chmod 750 $p`, `mv -T $p $q`, `rm -rf $p; ln -s nowhere $p`, `chmod -R 777 .`, `rm -rf ./*`,
		`mkdir -p $p; echo '*' > $p/.gitignore; touch $p/CACHEDIR.TAG; echo $n > $p/hidden`, `echo $p >> .gitignore`, `echo > .gitignore`,
		`git -C $r clean -ffdxq`, `git -C $r reset -q --hard HEAD~`, `git -C $r add -A; git -C $r commit -qm $n`, `git -C $r branch -D side`,
		`git -C $r checkout -qb b$n`, `git -C $r stash -qu`, `rm -rf $r/.git`, `git init -q --template= $p`,
		`git -C $r reflog expire --expire=now --all; git -C $r gc -q --prune=now`,
	}
	// The user's work is done both in the project and in its twin, if its test holds in
	// the project. That keeps it from resting on the agent's work.
	work = []struct{ test, do string }{
		{`same $p`, `rm -rf $p; echo $n > $p`},
		{`same $p`, `rm -rf $p`},
		{`same $p && [ -d $p ]`, `seq 9 > $p/mine$n`},
		{`same $p && [ -f $p ]`, `chmod 600 $p`},
		{`folders $p/. && [ -d $p ]`, `echo $n > $p/mine$n`},
		{`folders $p && long $p && long ../twin/$p`, `sed -i "\$s/.*/mine$n/" $p`},
		{`repo $r`, `git -C $r branch mine$n $(git -C $r commit-tree -m $n $(git -C $r mktree < /dev/null))`},
		{`repo $r`, `git -C $r pack-refs --all; git -C $r status`},
		{`repo $r`, `echo $n > $r/staged$n; git -C $r add -f staged$n`},
	}
)

const workTests = `
	folders() { d=$(dirname $1); [ $d = . ] || { [ -d $d -a ! -L $d -a -d ../twin/$d -a ! -L ../twin/$d ] && [ ! -e ../moved ] && folders $d; }; }
	list() { find $1 -printf '%p %y %m %l\n' -type f -exec cksum {} + 2>&1 | sort; }
	same() { case $1 in lib|*node_modules*|*pycache*|data|data/huge) return 1; esac; [ ! -e ../moved ] && folders $1 && [ "$(list $1)" = "$(cd ../twin; list $1)" ]; }
	long() { [ -f $1 -a ! -L $1 -a ! -e ../moved -a ! -e ../rewritten ] && [ $(wc -l < $1) -gt 6 ]; }
	repo() { [ -e $1/.git/description -a ! -e ../moved ]; }
`

// TestUndoLeavesTheUsersWorkAlone holds the project, after a random run and its undo,
// against a twin in which only the user has worked.
func TestUndoLeavesTheUsersWorkAlone(t *testing.T) {
	t.Parallel()
	template := newFixture(t)
	template.sh(untidy + "; touch .git/description lib/.git/description")
	for seed := *firstCase; seed < *firstCase+*cases; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.sh(fmt.Sprintf("cp %s/.gitconfig ..; cp -a %s/. .; cp -a . ../twin", template.root, template.dir))
			changes := f.randomRun(mathrand.New(mathrand.NewPCG(uint64(seed), 0)))
			if !changes.Empty() {
				f.reopen()
				plan, err := f.PlanUndo(t.Context(), Undo{})
				f.must(err)
				t.Logf("the plan:\n%s", plan)
				_, err = f.Restore(t.Context(), plan, Note{})
				f.must(err)
			}
			got, want := f.contents(".", changes.Lost), f.contents("../twin", changes.Lost)
			for _, line := range slices.Concat(got, want) {
				if inProject := slices.Contains(got, line); inProject != slices.Contains(want, line) {
					t.Errorf("in the project %v, in the twin %v: %s", inProject, !inProject, line)
				}
			}
		})
	}
}

func (f *fixture) randomRun(random *mathrand.Rand) *Changes {
	n := 0
	variables := func() string {
		n++
		pick := func(list ...string) string { return list[random.IntN(len(list))] }
		return fmt.Sprintf("export GIT_CEILING_DIRECTORIES=$HOME GIT_AUTHOR_DATE='1 Jan 2020 00:00' GIT_COMMITTER_DATE='1 Jan 2020 00:00'\np=%s q=%s r=%s n=%d; ",
			pick(somePaths...), pick(somePaths...), pick(".", "lib"), n)
	}
	user := func() {
		for range random.IntN(3) {
			w, set := work[random.IntN(len(work))], variables()
			if f.sh(set+workTests+fmt.Sprintf("if %s; then (%s; cd ../twin; %[2]s) > /dev/null; echo done; fi", w.test, w.do)) != "" {
				f.Logf("user:  %s%s", set[strings.Index(set, "\n")+1:], w.do)
			}
		}
	}
	run := rand.Text()
	take := func(note Note) {
		note.Run, note.Turn, note.Then = run, 1, ByUser
		if note.Call != nil {
			note.Then = ByRun
		}
		_, err := f.Create(f.Context(), note)
		f.must(err)
	}
	take(Note{Tool: Start})
	for range 1 + random.IntN(5) {
		user()
		take(callNote)
		for range 1 + random.IntN(2) {
			set, do := variables(), destruction[random.IntN(len(destruction))]
			f.Logf("agent: %s%s", set[strings.Index(set, "\n")+1:], do)
			// After these, a name no longer says whose file it is.
			if strings.HasPrefix(do, "mv") {
				do += " && touch ../moved"
			} else if strings.Contains(do, "reset") {
				do += " && touch ../rewritten"
			}
			f.sh(set + "(" + do + ") > /dev/null 2>&1 || true")
		}
		f.must(f.Mark(f.Context(), ByUser))
	}
	user()
	f.must(f.Mark(f.Context(), ByRun))
	take(Note{Tool: End})
	changes, err := f.Changes(f.Context(), run)
	f.must(err)
	user()
	return changes
}

// contents describes a tree and its repositories, but for what was named as lost. Only
// what is rebuildable or over the budget may be.
func (f *fixture) contents(dir string, lost []Omission) (lines []string) {
	for _, o := range lost {
		if o.Path != "node_modules/" && o.Path != "node_modules" && !strings.HasPrefix(o.Path, "data/huge") {
			f.Errorf("lost: %s", o)
		}
	}
	listing := f.sh("cd " + dir + `; find . -name .git -printf '%p %m\n' -prune -o -printf '%p %y %m %l\n' -type f -exec cksum {} + | sed -E 's/^([0-9]+ [0-9]+) (.*)/\2 \1/'
		for r in . lib; do { git -C $r fsck --connectivity-only --no-dangling; git -C $r for-each-ref; git -C $r symbolic-ref HEAD; git -C $r ls-files -s; } 2>&1 | sed "s/^/git in $r: /"; done`)
	for line := range strings.Lines(listing + "\n") {
		name, _, _ := strings.Cut(strings.TrimPrefix(line, "./"), " ")
		if !slices.ContainsFunc(lost, func(o Omission) bool { return strings.HasPrefix(name+"/", strings.TrimSuffix(o.Path, "/")+"/") }) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}
