// Package scan turns folders into stored trees, and reads as little as it safely
// can: not a file whose stamp it knows, and not a folder in which the kernel has
// reported no change.
//
// The folders may be hostile and may change meanwhile. A scan follows no symlink
// and never blocks on a FIFO.
package scan

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"iflow/checkpoint/internal/objects"
	"iflow/checkpoint/internal/tree"
)

// Root is a folder to scan.
type Root struct {
	// Base is out of the sandbox's power to replace, and Name leads from there.
	Base, Name string
	// Keep, if set, chooses the entries by their slash-separated paths, in place of
	// the ignore files.
	Keep func(path string) bool
}

// Path returns where the root is.
func (r Root) Path() string { return filepath.Join(r.Base, r.Name) }

// Open opens the root.
func (r Root) Open() (*os.Root, error) {
	base, err := os.OpenRoot(r.Base + "/.")
	if err != nil {
		return nil, err
	}
	defer base.Close()
	return base.OpenRoot(r.Name + "/.")
}

// Scanner remembers what it has seen. Its methods are for one goroutine at a time.
type Scanner struct {
	maxFile   int64
	hidden    map[string]bool
	hiddenIDs map[identity]bool
	forced    map[string]bool
	roots     map[string]*dir
	watcher   watcher
	// dirty is the folders that have changed and all above them, unless stale is
	// set, when any may have.
	dirty  map[string]bool
	stale  bool
	seen   atomic.Int64 // entries, in all scans
	hashed atomic.Int64 // bytes, with an allowance for opening each file
}

// New returns a scanner that has seen nothing, and skips files above a size.
func New(maxFile int64) *Scanner {
	return &Scanner{maxFile: maxFile, forced: map[string]bool{}, roots: map[string]*dir{}, dirty: map[string]bool{}}
}

// Close stops watching.
func (s *Scanner) Close() { s.watcher.close() }

// Hide keeps paths out of every scan, also once a folder above has been renamed.
func (s *Scanner) Hide(paths []string) {
	s.hidden, s.hiddenIDs, s.stale = map[string]bool{}, map[identity]bool{}, true
	for _, path := range paths {
		s.hidden[path] = true
		if info, err := os.Lstat(path); err == nil && identify(info) != (identity{}) {
			s.hiddenIDs[identify(info)] = true
		}
	}
}

// Force has a path saved from now on, even if it is ignored.
func (s *Scanner) Force(path string) {
	for !s.forced[path] {
		s.forced[path] = true
		path = filepath.Dir(path)
		s.touch(path)
	}
}

func (s *Scanner) touch(dir string) {
	for ; !s.dirty[dir]; dir = filepath.Dir(dir) {
		s.dirty[dir] = true
	}
}

// Distrust makes the next scan look at every file, and check that its content is
// still stored.
func (s *Scanner) Distrust() { s.stale = true }

// Skip is a path that could not be saved.
type Skip struct{ Path, Why string }

// Scan adds what is in the roots to a batch, and returns their listings. That of a
// root that does not exist is nil. If the batch is not committed, the caller must
// call [Scanner.Distrust].
func (s *Scanner) Scan(ctx context.Context, batch *objects.Batch, roots []Root) ([]tree.Listing, []Skip, error) {
	if complete := s.watcher.drain(s.touch); !complete {
		s.stale = true
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	p := &pass{Scanner: s, ctx: ctx, fail: fail, batch: batch, began: time.Now(), slots: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	listings, found := make([]tree.Listing, len(roots)), map[string]*dir{}
	var skips []Skip
	for i, root := range roots {
		d, err := p.root(root)
		switch {
		case ctx.Err() != nil:
			return nil, nil, context.Cause(ctx)
		case errors.Is(err, fs.ErrNotExist):
		case err != nil && root.Name == ".":
			return nil, nil, err
		case err != nil:
			skips = append(skips, Skip{root.Path(), reason(err)})
		default:
			listings[i], found[root.Path()], skips = d.listing(), d, append(skips, d.skips...)
		}
	}
	s.roots, s.stale = found, false
	clear(s.dirty)
	return listings, skips, nil
}

// ChangeTimes looks files up in the last scan of a root. It is nil for another path.
func (s *Scanner) ChangeTimes(root string) func(name string) (time.Time, bool) {
	top := s.roots[root]
	if top == nil {
		return nil
	}
	return func(name string) (time.Time, bool) {
		e := &entry{Dir: top}
		for element := range strings.SplitSeq(name, "/") {
			if e.Dir == nil || e.Dir.Entries[element] == nil {
				return time.Time{}, e.skip != ""
			}
			e = e.Dir.Entries[element]
		}
		if e.Stamp.Changed == 0 {
			return time.Time{}, e.Node.Saved() || e.skip != ""
		}
		return time.Unix(0, e.Stamp.Changed), true
	}
}

// dir is a folder as it was last seen. It never changes, and its exported fields
// are what the cache holds.
type dir struct {
	Entries map[string]*entry

	hash  [20]byte
	skips []Skip // here and beneath
	// watched means that any change here or beneath will be reported.
	watched bool
}

func (d *dir) listing() tree.Listing {
	listing := make(tree.Listing, len(d.Entries))
	for name, e := range d.Entries {
		listing[name] = e.Node
	}
	return listing
}

type entry struct {
	Node tree.Node
	// Stamp is zero if it cannot vouch for the content.
	Stamp stamp
	Dir   *dir

	skip   string
	linked bool // whether it can be written under another name, unreported
}
