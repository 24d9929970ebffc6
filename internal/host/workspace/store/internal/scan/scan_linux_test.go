package scan

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/ignore"
	"iflow/internal/shared/watch"
)

// folder is one on a file system whose times and events can be relied on.
type folder struct {
	*testing.T
	*Scanner
	root  *os.Root
	batch *objects.Batch
}

func newFolder(t *testing.T, script string) folder {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f := folder{t, New(Limits{MaxFile: 1 << 20}), root, objects.New(t.TempDir()).Begin()}
	t.Cleanup(func() { f.batch.Discard(); f.Close(); root.Close() })
	if !watch.Local(root) {
		t.Skip("no listing is remembered on this file system")
	}
	f.sh(script)
	return f
}

func (f folder) sh(script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.root.Name()
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// read reads the folder in a pass that begins some time after its last change.
func (f folder) read(after time.Duration, before *dir, adjust func(*place)) *dir {
	info, err := f.root.Stat(".")
	if err != nil {
		f.Fatal(err)
	}
	p := &pass{Scanner: f.Scanner, ctx: f.Context(), batch: f.batch, began: time.Unix(0, disk.StampOf(info).Changed).Add(after)}
	at := place{Root: f.root, path: f.root.Name(), scope: ignore.Tree{Root: f.root}.Top(), local: disk.IDOf(info).Device}
	if adjust != nil {
		adjust(&at)
	}
	d, err := p.dir(at, info, before)
	if err != nil {
		f.Fatal(err)
	}
	return d
}

func namesIn(d *dir) string {
	var names []string
	for _, e := range d.entries {
		names = append(names, e.name)
	}
	return strings.Join(names, " ")
}

func TestAListingIsTrustedOnlyWhileTheFoldersStampVouchesForIt(t *testing.T) {
	for name, c := range map[string]struct {
		age           time.Duration
		first, second func(*place)
		change        string
		want          string
	}{
		"nothing has changed": {age: time.Hour, want: "a"},
		// The loop outlasts the tick of the clock, as the hour would have.
		"a name came, and the time was put back": {age: time.Hour, want: "a b c",
			change: `was=$(stat -c %z .); touch c; touch -d 2020-01-01 .; while [ "$(stat -c %z .)" = "$was" ]; do touch -d 2020-01-01 .; done`},
		"it was listed within a tick of a change": {age: time.Millisecond, want: "a b"},
		"the file system is not known":            {age: time.Hour, second: func(at *place) { at.local = 0 }, want: "a b"},
		"another file system is mounted there":    {age: time.Hour, second: func(at *place) { at.local++ }, want: "a b"},
		"an entry was passed over": {age: time.Hour, want: "a b",
			first: func(at *place) { at.top.Keep = func(path string) bool { return path == "a" } }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, "touch a b; touch -d 2020-01-01 .")
			before := f.read(c.age, nil, c.first)
			before.replace("b", nil) // so that it shows whether the folder is listed again
			f.sh(c.change)
			if got := namesIn(f.read(time.Hour, before, c.second)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAFailedScanLeavesNoWatchUnderAnotherName(t *testing.T) {
	f := newFolder(t, "mkdir -p a/b")
	f.seen.Store(1 << 20) // as in a project that is worth watching
	top := Root{Base: f.root.Name(), Name: "."}
	scan := func(fails bool) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := f.Scan(ctx, f.batch, []Root{top}, func([]Repository) []Root {
			if !fails {
				return nil
			}
			cancel()
			f.Distrust()
			return []Root{top}
		})
		if (err != nil) != fails {
			t.Fatal(err)
		}
	}
	scan(false)
	f.sh("mv a x")
	scan(true)
	f.sh("mv x a")
	scan(false)
	f.sh("touch a/b/new")
	scan(false)
	if got := namesIn(f.roots[top.Path()].find("a").dir.find("b").dir); got != "new" {
		t.Errorf("a/b holds %q", got)
	}
}

func TestTheCacheGivesBackWhatAScanSaw(t *testing.T) {
	f := newFolder(t, "mkdir -p a/b empty; echo text > a/b/file; chmod 640 a/b/file; ln -s file a/b/link; mkfifo pipe; head -c 1048577 /dev/zero > a/large")
	f.limits.MaxFile = 2 << 20
	f.roots["root"] = f.read(time.Hour, nil, nil)
	f.hashed.Store(1 << 30)
	path := filepath.Join(t.TempDir(), "cache")
	if err := f.Save(path); err != nil {
		t.Fatal(err)
	}
	var describe func(d *dir) string
	describe = func(d *dir) (text string) {
		for _, e := range d.entries {
			if text += fmt.Sprintln(e.name, e.node, e.stamp); e.dir != nil {
				text += fmt.Sprintln(e.dir.listed, "{", describe(e.dir), "}")
			}
		}
		return text
	}
	loaded := New(Limits{})
	if loaded.Load(path); describe(loaded.roots["root"]) != describe(f.roots["root"]) || !strings.Contains(describe(loaded.roots["root"]), "link") {
		t.Errorf("got\n%s\nwant\n%s", describe(loaded.roots["root"]), describe(f.roots["root"]))
	}

	for name, damage := range map[string]func(*cachedDir){
		"numbers": func(c *cachedDir) { c.Numbers = c.Numbers[1:] },
		"hashes":  func(c *cachedDir) { c.Hashes = c.Hashes[1:] },
		"folders": func(c *cachedDir) { c.Dirs = c.Dirs[1:] },
	} {
		c := pack(f.roots["root"])
		if damage(&c); unpack(c).entries != nil || unpack(c).listed != (disk.Stamp{}) {
			t.Errorf("a folder that lacks some of its %s still vouches for something", name)
		}
	}
}

func TestWhatADiscardedBatchHeldIsStoredAgain(t *testing.T) {
	for _, discarded := range []bool{false, true} {
		f := newFolder(t, "mkdir a; echo text > a/file")
		db := objects.New(t.TempDir())
		f.batch = db.Begin()
		first := f.read(time.Hour, nil, nil)
		if !discarded {
			if err := f.batch.Commit(); err != nil {
				t.Fatal(err)
			}
		}
		f.batch.Discard()
		f.batch = db.Begin()
		a := f.read(time.Hour, first, nil).find("a")
		if err := f.batch.Commit(); err != nil || !db.Has(a.node.Hash) || !db.Has(a.dir.find("file").node.Hash) {
			t.Errorf("discarded %t: the store lacks the folder or its file (%v)", discarded, err)
		}
		if reread := f.Progress.Files.Load() > 1; reread != discarded {
			t.Errorf("discarded %t: read again %t", discarded, reread)
		}
	}
}

func TestAFingerprintIsTheSameWithASurvey(t *testing.T) {
	f := newFolder(t, "mkdir -p deps/a/.git deps/b; touch deps/a/.git/HEAD deps/a/file deps/b/file; ln -s a deps/link; sleep 0.1")
	surveyed, err := survey.Take(f.root.Name())
	if err != nil {
		t.Fatal(err)
	}
	sum := func(surveys ...*survey.Folder) string {
		info, err := f.root.Lstat("deps")
		if err != nil {
			t.Fatal(err)
		}
		f.Surveys = surveys
		total := (&pass{Scanner: f.Scanner, ctx: t.Context()}).summarize(place{Root: f.root, path: filepath.Join(f.root.Name(), "deps")}, info)
		return fmt.Sprint(total.hash, total.files)
	}
	var earlier string
	for _, change := range []string{"", "echo more >> deps/a/file", "touch deps/b/new", "touch deps/a/.git/new", "rm deps/link"} {
		f.sh(change)
		if sum(surveyed) != sum() || sum() == earlier {
			t.Errorf("after %q: %s with the survey, %s without, and %s before", change, sum(surveyed), sum(), earlier)
		}
		earlier = sum()
	}
}
