package scan

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/ignore"
)

const (
	maxDepth = 256
	// attempts is how often a file that changes meanwhile is read.
	attempts = 3
)

// pass is one scan.
type pass struct {
	*Scanner
	ctx   context.Context
	fail  context.CancelCauseFunc
	batch *objects.Batch
	began time.Time
	slots chan struct{}
	// again is set for a further round, which reads only the folders with files that were admitted.
	again bool
}

// place is a folder that is being read.
type place struct {
	*os.Root
	top       Root
	path, rel string // rel is empty or ends in a slash
	scope     ignore.Scope
	ignored   bool
	// leave, if set, is why the entries are left out, but for those that are forced.
	leave tree.Reason
	// small is set within a rebuildable folder that is saved because it is new and small.
	small bool
}

func (p *pass) root(root Root) (*dir, fs.FileMode, error) {
	opened, err := root.Open()
	if err != nil {
		return nil, 0, err
	}
	defer opened.Close()
	info, err := opened.Stat(".")
	if err != nil {
		return nil, 0, err
	}
	at := place{Root: opened, top: root, path: root.Path()}
	if known := p.roots[at.path]; known != nil && p.again && !p.dirty[at.path] {
		return known, info.Mode().Perm(), nil
	}
	at.scope = ignore.Tree{Root: opened, Git: root.Keep == nil}.Top()
	d, err := p.dir(at, p.roots[at.path])
	return d, info.Mode().Perm(), err
}

func (p *pass) dir(at place, before *dir) (*dir, error) {
	// Setting up and closing a watcher costs more than looking at a small tree.
	const worthWatching = 2000
	d := &dir{watched: p.seen.Load() > worthWatching && p.watcher.Add(at.Root, at.path)}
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
		cheap := earlier != nil && earlier.Node.Why != tree.OverBudget && (!child.IsDir() || earlier.Dir != nil && p.unchanged(filepath.Join(at.path, child.Name()), earlier.Dir))
		if cheap || !p.delegate(&working, work) {
			work()
		}
	}
	working.Wait()

	d.Entries = make(map[string]*entry, len(entries))
	for i, e := range entries {
		if e != nil {
			d.Entries[children[i].Name()] = e
		}
	}
	p.steadyDatabases(at, d.Entries)
	for _, child := range children {
		e := d.Entries[child.Name()]
		if e == nil {
			continue
		}
		d.watched = d.watched && !e.linked && (e.Dir == nil || e.Dir.watched)
		switch {
		case e.Node.Kind == tree.Absent:
			d.nested = append(d.nested, Repository{filepath.Join(at.path, child.Name()), at.ignored})
		case e.skip != nil:
			d.skips = append(d.skips, *e.skip)
		case e.Dir != nil:
			d.skips, d.nested = append(d.skips, e.Dir.skips...), append(d.nested, e.Dir.nested...)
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

func (p *pass) unchanged(path string, d *dir) bool {
	return (d.watched || p.again) && !p.stale && !p.dirty[path]
}

// Draft names a file on its way into the workspace. What a killed restore leaves
// under this name, the next one removes.
const Draft = ".iflow-restoring"

// entry returns nil for what is not there, or is no business of this root's.
func (p *pass) entry(at place, child fs.DirEntry, before *entry) *entry {
	name := child.Name()
	isGit := strings.EqualFold(name, ".git")
	switch {
	case p.ctx.Err() != nil, isGit && at.rel == "", name == Draft, at.top.Keep != nil && !at.top.Keep(at.rel+name):
		return nil
	case name == ".git" && child.IsDir() && at.top.Keep == nil && (at.leave == 0 || p.forced[filepath.Join(at.path, name)]):
		return &entry{} // a root of its own
	case isGit && (name != ".git" || !child.Type().IsRegular()):
		return &entry{Node: tree.Node{Kind: tree.LeftOut, Why: tree.Control}}
	}
	if before == nil {
		before = &entry{}
	}
	at.path += string(filepath.Separator) + name
	at.ignored = at.ignored || !isGit && at.scope.Ignores(name, child.IsDir()) || at.top.Optional != nil && at.top.Optional(at.rel+name)
	for range attempts {
		info, err := at.Lstat(name)
		var e *entry
		if err == nil {
			e, err = p.save(at, info, before)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err == nil:
			return e
		case !errors.Is(err, errChanged):
			return unreadable(at.path, info, err)
		}
	}
	return unsteady(at.path)
}

// subdir reads a folder. The place is its parent's, with the path and the verdicts of the folder.
func (p *pass) subdir(at place, info fs.FileInfo, before *entry) (*entry, error) {
	e := &entry{Stamp: stamp{ID: identify(info)}}
	if e.Stamp == before.Stamp {
		e.Dir = before.Dir
	}
	if e.Dir == nil || !p.unchanged(at.path, e.Dir) {
		if strings.Count(at.rel, "/") >= maxDepth {
			return nil, errors.New("it lies too deep")
		}
		opened, err := at.OpenRoot(info.Name() + "/.")
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		if now, err := opened.Stat("."); err != nil || !os.SameFile(info, now) {
			return nil, errChanged
		}
		at.Root, at.rel, at.scope = opened, at.rel+info.Name()+"/", at.scope.Below(info.Name())
		// A folder that was made anew has other files, but they are covered as the old ones were.
		known := e.Dir
		if known == nil && before.Dir != nil {
			known = before.Dir.unwatched()
		}
		if e.Dir, err = p.dir(at, known); err != nil {
			return nil, err
		}
	}
	e.Node = tree.Node{Kind: tree.Dir, Perm: info.Mode().Perm(), Hash: e.Dir.hash}
	return e, nil
}

// unwatched returns a copy whose folders will all be read again.
func (d *dir) unwatched() *dir {
	copied := &dir{Entries: make(map[string]*entry, len(d.Entries))}
	for name, e := range d.Entries {
		if e.Dir != nil {
			e = &entry{Node: e.Node, Dir: e.Dir}
		}
		copied.Entries[name] = e
	}
	return copied
}

func unreadable(path string, info fs.FileInfo, err error) *entry {
	e := &entry{Node: tree.Node{Kind: tree.LeftOut, Why: tree.Unreadable}, skip: &Skip{Path: path, Why: tree.Unreadable, Cause: cause(err)}}
	if info != nil {
		e.Node.Hash = fingerprint("", info)
	}
	return e
}

func unsteady(path string) *entry {
	return &entry{Node: tree.Node{Kind: tree.LeftOut, Why: tree.Unsteady}, skip: &Skip{Path: path, Why: tree.Unsteady}}
}

func cause(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return err.Error()
}
