package scan

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/ignore"
	"iflow/internal/shared/watch"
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
	// local is the device of the root, if a folder's times there change with each name in it.
	local uint64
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
	if root.Keep == nil && watch.Local(opened) {
		at.local = disk.IDOf(info).Device
	}
	d, err := p.dir(at, info, p.roots[at.path])
	return d, info.Mode().Perm(), err
}

// list returns a folder's entries in order, each as it was last seen or else with only its name.
// It reads the names only if they may have changed.
func (p *pass) list(at place, now disk.Stamp, before *dir) ([]*entry, ignore.Scope, error) {
	// What is ignored is worked out afresh in any case.
	if at.local != 0 && now.ID.Device == at.local && now == before.listed {
		return before.entries, at.scope.Enter(at.Root, func(name string) bool { return before.find(name) != nil }), nil
	}
	children, scope, err := at.scope.Read(at.Root)
	entries := make([]*entry, len(children))
	for i, child := range children {
		if entries[i] = before.find(child.Name()); entries[i] == nil {
			entries[i] = &entry{name: child.Name()}
		}
	}
	return entries, scope, err
}

// dir reads a folder. Info was taken before it was opened.
func (p *pass) dir(at place, info fs.FileInfo, before *dir) (*dir, error) {
	if before == nil {
		before = &dir{}
	}
	// Setting up and closing a watcher costs more than looking at a small tree.
	const worthWatching = 2000
	stillWatched := before.watched && !p.deaf && !p.dirty[at.path]
	d := &dir{watched: p.seen.Load() > worthWatching && (stillWatched || p.watcher.Add(at.Root, at.path))}
	if d.watched && !stillWatched { // a name may have come just before the watch
		var err error
		if info, err = at.Stat("."); err != nil {
			return nil, err
		}
	}
	now := disk.StampOf(info)
	earlier, scope, err := p.list(at, now, before)
	if err != nil {
		return nil, err
	}
	at.scope = scope
	p.seen.Add(int64(len(earlier)))

	d.entries = p.steadyDatabases(at, p.entries(at, earlier))
	if at.local != 0 && len(d.entries) == len(earlier) && now.Settled(p.began) {
		d.listed = now
	}
	for _, e := range d.entries {
		d.watched = d.watched && !e.linked && (e.dir == nil || e.dir.watched)
		switch {
		case e.node.Kind == tree.Absent:
			d.nested = append(d.nested, Repository{filepath.Join(at.path, e.name), at.ignored})
		case e.skip != nil:
			d.skips = append(d.skips, *e.skip)
		case e.dir != nil:
			d.skips, d.nested = append(d.skips, e.dir.skips...), append(d.nested, e.dir.nested...)
		}
	}
	if at.rel == "" {
		return d, nil // the caller has more to put in its tree
	}
	if d.hash, d.stored = before.hash, p.batch.Epoch(); before.stored != d.stored || !d.sameListing(before) {
		if d.hash, err = tree.Write(p.batch, d.listing()); err != nil {
			p.fail(err)
		}
	}
	return d, nil
}

// entries looks at each of a folder's entries, and shares out those that may take a while.
func (p *pass) entries(at place, earlier []*entry) []*entry {
	entries := make([]*entry, len(earlier))
	var working sync.WaitGroup
	for i, e := range earlier {
		cheap := e.node.Kind != tree.Absent && e.node.Why != tree.OverBudget && !e.node.Folder && (e.dir == nil || p.unchanged(filepath.Join(at.path, e.name), e.dir))
		if cheap || !p.delegate(&working, func() { entries[i] = p.entry(at, e) }) {
			entries[i] = p.entry(at, e)
		}
	}
	working.Wait()
	return slices.DeleteFunc(entries, func(e *entry) bool { return e == nil })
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
func (p *pass) entry(at place, before *entry) *entry {
	e := p.look(at, before)
	if e != nil && e.name == "" {
		e.name = before.name
	}
	return e
}

// look is [pass.entry], but a new entry has no name yet.
func (p *pass) look(at place, before *entry) *entry {
	name := before.name
	isGit := strings.EqualFold(name, ".git")
	if p.ctx.Err() != nil || isGit && at.rel == "" || name == Draft || at.top.Keep != nil && !at.top.Keep(at.rel+name) {
		return nil
	}
	at.path += string(filepath.Separator) + name
	inIgnored := at.ignored
	for range attempts {
		info, err := at.Lstat(name)
		var e *entry
		switch {
		case err != nil:
		case name == ".git" && info.IsDir() && at.top.Keep == nil && (at.leave == 0 || p.forced.has(at.path)):
			return &entry{} // a root of its own
		case isGit && (name != ".git" || !info.Mode().IsRegular()):
			return &entry{node: tree.Node{Kind: tree.LeftOut, Why: tree.Control}}
		case p.settled && before.node.Saved() && info.Mode().IsRegular(): // no ignore file can take it out, so none is asked
			e, err = p.save(at, info, before)
		default:
			at.ignored = inIgnored || !isGit && at.scope.Ignores(name, info.IsDir()) || at.top.Optional != nil && at.top.Optional(at.rel+name)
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
	e := &entry{stamp: disk.Stamp{ID: disk.IDOf(info)}}
	if e.stamp == before.stamp {
		e.dir = before.dir
	}
	if e.dir == nil || !p.unchanged(at.path, e.dir) {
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
		known := e.dir
		if known == nil && before.dir != nil {
			known = before.dir.unwatched()
		}
		if e.dir, err = p.dir(at, info, known); err != nil {
			return nil, err
		}
	}
	e.node = tree.Node{Kind: tree.Dir, Perm: info.Mode().Perm(), Hash: e.dir.hash}
	return e, nil
}

func unreadable(path string, info fs.FileInfo, err error) *entry {
	e := &entry{node: tree.Node{Kind: tree.LeftOut, Why: tree.Unreadable}, skip: &Skip{Path: path, Why: tree.Unreadable, Cause: cause(err)}}
	if info != nil {
		e.node.Hash = fingerprint("", info)
	}
	return e
}

func unsteady(path string) *entry {
	return &entry{name: filepath.Base(path), node: tree.Node{Kind: tree.LeftOut, Why: tree.Unsteady}, skip: &Skip{Path: path, Why: tree.Unsteady}}
}

func cause(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return err.Error()
}
