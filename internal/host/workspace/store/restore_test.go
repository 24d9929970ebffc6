//go:build unix

package store

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var oddNames = []string{"a", "b", "a.b", "a b", "-x", "new\nline", `back\.git`, "git~1", ".gitmodules", ".gitattributes", "%", "%%", "中", ".g\u200cit"}

// mutate makes one random change. Many are impossible, and so do nothing.
func (f *fixture) mutate(random *rand.Rand, root *os.Root) {
	pick := func() (name string) {
		for range 1 + random.IntN(3) {
			name = filepath.Join(name, oddNames[random.IntN(1+random.IntN(len(oddNames)))])
		}
		return name
	}
	name, action := pick(), random.IntN(7)
	_ = root.MkdirAll(filepath.Dir(name), 0o755)
	if action < 4 {
		_ = root.RemoveAll(name)
	}
	switch action {
	case 0:
		_ = root.Mkdir(name, 0o750)
	case 1:
		_ = root.Symlink([]string{filepath.Join(f.root, "outside"), "../outside", "a"}[random.IntN(3)], name)
	case 2, 4:
		_ = root.WriteFile(name, fmt.Appendf(nil, "* text eol=lf\r\n%d\x00", random.IntN(10)), 0o644)
	case 5:
		_ = root.Rename(pick(), name)
	case 6:
		_ = root.Chmod(name, []fs.FileMode{0o700, 0o755, 0o775}[random.IntN(3)])
	}
}

func TestEveryRestoreIsExact(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
		if seed == 0 { // enough for the kernel to be asked what has changed
			f.sh("mkdir 0; cd 0; seq 2100 | xargs touch")
		}
		f.sh("mkdir ../outside; echo safe > ../outside/a")
		outside := f.dump(f.root + "/outside")
		root, err := os.OpenRoot(f.dir)
		f.must(err)
		var saved []Checkpoint
		var dumps []string
		for range 8 {
			for range 1 + random.IntN(25) {
				f.mutate(random, root)
			}
			saved, dumps = append(saved, f.save()), append(dumps, f.dump(f.dir))
		}
		root.Close()
		for _, i := range random.Perm(len(saved)) {
			if f.restore(saved[i], Scope{}); f.dump(f.dir) != dumps[i] || f.dump(f.root+"/outside") != outside {
				t.Fatalf("seed %d, checkpoint %d:\n%s\nwant:\n%s", seed, i, f.dump(f.dir), dumps[i])
			}
		}
		f.fsck()
	}
}

func TestWhatARestoreLeavesAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.opts.Inspect = func(context.Context, []string) (Care, error) {
		return Care{Hidden: []string{f.dir + "/secret"}, Obeyed: []string{f.dir + "/.iflow"}}, nil
	}
	f.sh(`git init -q; echo '*.log' > .gitignore; for n in secret plain kept.log tracked.log; do echo old > $n; done; git add -f tracked.log
		git config core.pager planted; echo planted > .git/hooks/pre-commit; mkfifo pipe
		mkdir -p .iflow bare/objects bare/refs; touch bare/HEAD; echo planted | tee bare/config > .iflow/settings.json`)
	c := f.save()
	if len(c.Skipped) != 1 || c.Skipped[0].Path != "pipe" {
		t.Errorf("skipped %v, want the pipe", c.Skipped)
	}
	f.sh("rm -r .git .iflow bare; echo plain > .gitignore; for n in secret plain kept.log tracked.log; do echo new > $n; done")
	f.restore(c, Scope{})
	if got := f.sh("git ls-files; cat secret kept.log plain tracked.log; ls bare/HEAD; ! grep -rl -D skip planted ."); got != "tracked.log\nnew\nold\nold\nold\nbare/HEAD" {
		t.Errorf("after the restore:\n%s", got)
	}
	f.restore(c, Scope{Paths: []string{f.dir + "/.iflow"}})
	f.sh("grep planted .iflow/settings.json")
}

func TestBadDataStopsARestore(t *testing.T) {
	t.Parallel()
	for damage, want := range map[string]string{
		`rm ../history/objects/pack/*`:            "missing",
		`echo '{"version":3}' | tee ../records/*`: "format version 3",
	} {
		f := newFixture(t)
		f.sh("seq 100 > a; touch b")
		name := f.save().Name
		f.sh("echo new > a; rm b;" + damage)
		before := f.dump(f.dir)
		c, err := f.Find(name)
		if err == nil {
			_, err = f.Restore(t.Context(), &Plan{Target: c}, Note{})
		}
		if err == nil || !strings.Contains(err.Error(), want) || f.dump(f.dir) != before {
			t.Errorf("%s: got %v, want %q and no change", damage, err, want)
		}
	}
}

func TestWhatGitTracksIsSavedEvenInAFolderThatIsLeftOut(t *testing.T) {
	f := newFixture(t)
	const write = `for n in first later never; do echo %s > node_modules/a/$n; done`
	f.sh(`git init -q; echo node_modules > .gitignore; mkdir -p node_modules/a;` + fmt.Sprintf(write, "old") + `; git add -f node_modules/a/first`)
	first := f.save()
	f.sh("git add -f node_modules/a/later")
	later := f.save()
	for c, want := range map[*Checkpoint]string{&first: "old\nnew\nnew", &later: "old\nold\nnew"} {
		f.sh(fmt.Sprintf(write, "new"))
		f.restore(*c, Scope{KeepGit: true})
		if got := f.sh("cd node_modules/a; cat first later never"); got != want {
			t.Errorf("%s: got %q, want %q", c.Name, got, want)
		}
	}
}
