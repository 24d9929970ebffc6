package scan

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"iflow/internal/host/workspace/store/internal/objects"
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
	p := &pass{Scanner: f.Scanner, ctx: f.Context(), batch: f.batch, began: time.Unix(0, stampOf(info).Changed).Add(after)}
	at := place{Root: f.root, path: f.root.Name(), scope: ignore.Tree{Root: f.root}.Top(), local: identify(info).Device}
	if adjust != nil {
		adjust(&at)
	}
	d, err := p.dir(at, info, before)
	if err != nil {
		f.Fatal(err)
	}
	return d
}

func namesIn(d *dir) string { return strings.Join(slices.Sorted(maps.Keys(d.Entries)), " ") }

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
			delete(before.Entries, "b") // so that it shows whether the folder is listed again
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
	if got := namesIn(f.roots[top.Path()].Entries["a"].Dir.Entries["b"].Dir); got != "new" {
		t.Errorf("a/b holds %q", got)
	}
}
