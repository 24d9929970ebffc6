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
	"sync"
	"sync/atomic"
	"time"

	"iflow/checkpoint/internal/objects"
	"iflow/checkpoint/internal/tree"
	"iflow/internal/ignore"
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

// pass is one scan.
type pass struct {
	*Scanner
	ctx   context.Context
	fail  context.CancelCauseFunc
	batch *objects.Batch
	began time.Time
	slots chan struct{}
}

// place is a folder that is being read.
type place struct {
	*os.Root
	keep      func(string) bool
	path, rel string // rel is empty or ends in a slash
	scope     ignore.Scope
	ignored   bool
}

func (p *pass) root(root Root) (*dir, error) {
	opened, err := root.Open()
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	at := place{Root: opened, keep: root.Keep, path: root.Path()}
	at.scope = ignore.Tree{Root: opened, Git: root.Keep == nil}.Top()
	return p.dir(at, p.roots[at.path])
}

func (p *pass) dir(at place, before *dir) (*dir, error) {
	// Setting up and closing a watcher costs more than looking at a small tree.
	const worthWatching = 2000
	d := &dir{watched: p.seen.Load() > worthWatching && p.watcher.add(at.Root, at.path)}
	children, scope, err := at.scope.Read(at.Root)
	if err != nil {
		return nil, err
	}
	at.scope = scope
	if before == nil {
		before = &dir{}
	}
	p.seen.Add(int64(len(children)))

	entries := make([]*entry, len(children))
	var working sync.WaitGroup
	for i, child := range children {
		earlier := before.Entries[child.Name()]
		work := func() { entries[i] = p.entry(at, child, earlier) }
		cheap := earlier != nil && (earlier.Dir == nil || p.unchanged(filepath.Join(at.path, child.Name()), earlier.Dir))
		if cheap || !p.delegate(&working, work) {
			work()
		}
	}
	working.Wait()

	d.Entries = make(map[string]*entry, len(entries))
	for i, e := range entries {
		if e == nil {
			continue
		}
		name := children[i].Name()
		d.Entries[name] = e
		d.watched = d.watched && !e.linked && (e.Dir == nil || e.Dir.watched)
		if e.skip != "" {
			d.skips = append(d.skips, Skip{filepath.Join(at.path, name), e.skip})
		} else if e.Dir != nil {
			d.skips = append(d.skips, e.Dir.skips...)
		}
	}
	if at.rel == "" {
		return d, nil // the caller has more to put in its tree
	}
	if d.hash, err = tree.Write(p.batch, d.listing()); err != nil {
		p.fail(err)
	}
	return d, nil
}

// delegate hands work to another goroutine, unless enough are busy.
func (p *pass) delegate(group *sync.WaitGroup, work func()) bool {
	select {
	case p.slots <- struct{}{}:
		group.Go(func() {
			work()
			<-p.slots
		})
		return true
	default:
		return false
	}
}

func (p *pass) unchanged(path string, d *dir) bool { return d.watched && !p.stale && !p.dirty[path] }

// entry returns nil for what is not there, or is no business of this root's.
func (p *pass) entry(at place, child fs.DirEntry, before *entry) *entry {
	name := child.Name()
	path := at.path + string(filepath.Separator) + name
	if p.ctx.Err() != nil || strings.EqualFold(name, ".git") && at.rel == "" || at.keep != nil && !at.keep(at.rel+name) {
		return nil
	}
	ignored := at.ignored || at.scope.Ignores(name, child.IsDir())
	if p.hidden[path] || ignored && !p.forced[path] || strings.EqualFold(name, ".git") {
		return skipped("")
	}
	if before == nil {
		before = &entry{}
	}
	for range 3 {
		info, err := at.Lstat(name)
		var e *entry
		switch {
		case err != nil:
		case p.hiddenIDs[identify(info)]:
			return skipped("")
		case info.IsDir():
			e, err = p.subdir(at, path, info, ignored, before)
		default:
			e, err = p.file(at.Root, info, before)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err == nil:
			return e
		case !errors.Is(err, errChanged):
			return skipped(reason(err))
		}
	}
	return skipped(errChanged.Error())
}

func (p *pass) subdir(at place, path string, info fs.FileInfo, ignored bool, before *entry) (*entry, error) {
	const maxDepth = 256
	e := &entry{Stamp: stamp{ID: identify(info)}}
	if e.Stamp == before.Stamp {
		e.Dir = before.Dir
	}
	if e.Dir == nil || !p.unchanged(path, e.Dir) {
		if strings.Count(at.rel, "/") >= maxDepth {
			return skipped("it lies too deep"), nil
		}
		opened, err := at.OpenRoot(info.Name() + "/.")
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		if now, err := opened.Stat("."); err != nil || !os.SameFile(info, now) {
			return nil, errChanged
		}
		below := place{opened, at.keep, path, at.rel + info.Name() + "/", at.scope.Below(info.Name()), ignored}
		if e.Dir, err = p.dir(below, e.Dir); err != nil {
			return nil, err
		}
	}
	e.Node = tree.Node{Kind: tree.Dir, Perm: info.Mode().Perm(), Hash: e.Dir.hash}
	return e, nil
}

func skipped(why string) *entry { return &entry{Node: tree.Node{Kind: tree.LeftOut}, skip: why} }

func reason(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return "it cannot be read: " + err.Error()
}
