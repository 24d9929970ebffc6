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

	"iflow/checkpoint/internal/objects"
	"iflow/checkpoint/internal/tree"
	"iflow/internal/shared/ignore"
)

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
