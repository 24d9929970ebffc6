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
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/watch"
)

// Root is a folder to scan.
type Root struct {
	// Base is out of the sandbox's power to replace, and Name leads from there.
	Base, Name string
	// Keep, if set, chooses the entries by their slash-separated paths, in place of
	// the ignore files.
	Keep func(path string) bool
	// Optional, if set, chooses the entries that are saved only within the budget.
	Optional func(path string) bool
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

// Limits say how much is saved.
type Limits struct {
	// MaxFile is the size above which a file is left out.
	MaxFile int64
	// Budget is the bytes of ignored files that are saved.
	Budget int64
	// Room returns the bytes that ignored files may take on the store's disk.
	Room func() int64
}

// Scanner remembers what it has seen. Its methods are for one goroutine at a time,
// except [Scanner.Progress].
type Scanner struct {
	limits    Limits
	hidden    map[string]bool
	hiddenIDs map[disk.FileID]fs.FileInfo
	unseen    []string // hidden, and changed by iflow itself
	secret    func(path string) bool
	coverage
	roots    map[string]*dir
	watcher  watch.Watcher
	retiring sync.WaitGroup
	// dirty is the folders that have changed and all above them, unless stale is
	// set, when any may have.
	dirty  map[string]bool
	stale  bool
	renew  bool
	deaf   bool         // whether a watch may have ended, or be known by another name, with no news of that
	seen   atomic.Int64 // entries, in all scans
	hashed atomic.Int64 // bytes, with an allowance for opening each file
	// Progress counts the files and bytes that are read.
	Progress *Progress
	// Surveys may have the names in the folders that are left out.
	Surveys []*survey.Folder
}

// Progress may be read while a scan goes on.
type Progress struct{ Files, Bytes atomic.Int64 }

// New returns a scanner that has seen nothing.
func New(limits Limits) *Scanner {
	return &Scanner{limits: limits, coverage: newCoverage(), roots: map[string]*dir{}, dirty: map[string]bool{}, Progress: new(Progress)}
}

// Fork returns a scanner that knows the same stamps, and decides for itself what is covered.
func (s *Scanner) Fork(limits Limits) *Scanner {
	fork := New(limits)
	fork.roots, fork.stale, fork.Progress = s.roots, true, s.Progress
	fork.seen.Store(math.MinInt64) // it lives too short a time to watch anything
	return fork
}

// Unwatched reports whether scans are slow because the system has no watches left.
func (s *Scanner) Unwatched() bool { return s.watcher.Exhausted() }

// Retire stops watching, and does not wait for the kernel, which takes a while to let go.
// Every later scan looks at every file.
func (s *Scanner) Retire() {
	if s.seen.Swap(math.MinInt64) >= 0 {
		s.stale = true
		s.retiring.Go(s.watcher.Close)
	}
}

// Close stops watching.
func (s *Scanner) Close() {
	s.Retire()
	s.retiring.Wait()
}

// Hide keeps paths out of every scan, also once a folder above has been renamed.
// A change to a secret is noticed, and one to the store's own paths is not. Later,
// which may be nil, recognizes the secrets that are made after the next scan.
func (s *Scanner) Hide(secrets, own []string, later func(path string) bool) {
	s.hidden, s.hiddenIDs, s.unseen, s.secret, s.stale = map[string]bool{}, map[disk.FileID]fs.FileInfo{}, own, later, true
	for _, path := range slices.Concat(secrets, own) {
		s.hidden[path] = true
		if info, err := os.Lstat(path); err == nil && disk.IDOf(info) != (disk.FileID{}) {
			s.hiddenIDs[disk.IDOf(info)] = info
		}
	}
}

func (s *Scanner) touch(dir string) {
	for ; !s.dirty[dir]; dir = filepath.Dir(dir) {
		s.dirty[dir] = true
	}
}

// Distrust makes the next scan look at every file. One that is looked at is stored again if the
// store has lost it.
func (s *Scanner) Distrust() { s.stale = true }

// LookAtAll is [Scanner.Distrust], and also renews the fingerprints of the folders that are left out.
func (s *Scanner) LookAtAll() { s.stale, s.renew = true, true }

// Skip is a path that could not be saved.
type Skip struct {
	Path string
	Why  tree.Reason
	// Cause is the system's word for what is unreadable.
	Cause string
	Size  int64
}

// Found is the outcome of a scan.
type Found struct {
	// Tops has a folder for each root that exists, by its path, with the hash unset.
	Tops     map[string]tree.Node
	Listings map[string]tree.Listing
	Skips    []Skip
}

// Repository is a .git folder beneath the top of a root.
type Repository struct {
	Path    string
	Ignored bool
}

// Scan adds what is in some folders to a batch, and then what is in the roots that
// gits gives for the repositories in them. If the batch is not committed, the caller
// must call [Scanner.Distrust].
func (s *Scanner) Scan(ctx context.Context, batch *objects.Batch, folders []Root, gits func([]Repository) []Root) (Found, error) {
	complete := s.seen.Load() < 0 || s.watcher.Drain(func(dir, name string) {
		s.touch(dir)
		s.stale = s.stale || name == ".gitignore" || name == ".git" || name == "exclude" // which change what is ignored
	})
	s.stale, s.deaf = s.stale || !complete, s.deaf || !complete
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	p := &pass{Scanner: s, ctx: ctx, fail: fail, batch: batch, slots: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	for {
		p.began = time.Now()
		found, dirs := Found{Tops: map[string]tree.Node{}, Listings: map[string]tree.Listing{}}, map[string]*dir{}
		nested, err := p.all(folders, &found, dirs)
		if err == nil {
			_, err = p.all(gits(nested), &found, dirs)
		}
		if err != nil {
			s.waiting, s.deaf = nil, true // it may have set watches under names that s.roots does not have
			return found, err
		}
		s.roots, s.stale, s.renew, s.deaf = dirs, false, false, false
		clear(s.dirty)
		// Only now is it known which of the ignored files are the smallest.
		if p.again = s.admit(); !p.again {
			s.settled = true
			return found, nil
		}
	}
}

func (p *pass) all(roots []Root, found *Found, dirs map[string]*dir) (nested []Repository, err error) {
	for _, root := range roots {
		d, perm, err := p.root(root)
		switch path := root.Path(); {
		case p.ctx.Err() != nil:
			return nil, context.Cause(p.ctx)
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		case err != nil && root.Name == ".":
			return nil, err
		case err != nil:
			found.Tops[path] = tree.Node{Kind: tree.LeftOut, Why: tree.Unreadable}
			found.Skips = append(found.Skips, Skip{Path: path, Why: tree.Unreadable, Cause: cause(err)})
		default:
			dirs[path], found.Tops[path], found.Listings[path] = d, tree.Node{Kind: tree.Dir, Perm: perm}, d.listing()
			found.Skips, nested = append(found.Skips, d.skips...), append(nested, d.nested...)
		}
	}
	return nested, nil
}
