package tree

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// ErrTooMany ends a scan.
var ErrTooMany = fmt.Errorf("more than %d files", MaxEntries)

// Scan returns the names whose entries have changed since they were last seen. Unless
// all is set it takes the kernel's word, which misses writes through a mapping or a new
// hard link. The names are good also after an error.
func (t *Tree) Scan(ctx context.Context, all bool) (changed []string, err error) {
	reported := map[string]bool{}
	complete := t.watcher.Drain(func(dir, base string) { reported[Join(dir, base)] = base != "" })
	t.watching = t.watching || t.entries > worthWatching
	w := &walk{Tree: t, ctx: ctx}
	w.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	if all || !complete || !t.watched {
		t.watched = t.watching
		err = w.list(t.root, ".")
	} else {
		err = w.visit(reported)
	}
	if failure := w.group.Wait(); err != nil || failure != nil {
		err, t.watched = cmp.Or(err, failure), false
	}
	changed, t.changed = t.changed, nil
	return changed, err
}

type walk struct {
	*Tree
	ctx   context.Context
	group errgroup.Group
}

// visit looks at the entries that the kernel has reported.
func (w *walk) visit(reported map[string]bool) error {
	listed := map[string]bool{} // with all that is beneath them
	for _, name := range slices.Sorted(maps.Keys(reported)) {
		dir, base := split(name)
		above := dir
		for above != "." && !listed[above] {
			above, _ = split(above)
		}
		// A watch keeps the name that its folder had before it was moved.
		if !reported[name] || listed[above] || w.At(dir).Kind != Dir {
			continue
		}
		var now Entry
		if info, err := w.root.Lstat(name); err == nil && w.spelled(dir, base) {
			now = entryOf(info)
		} else if err != nil && !absent(err) {
			continue
		}
		w.mu.Lock()
		w.see(dir, base, now)
		w.mu.Unlock()
		if listed[name] = now.Kind == Dir; listed[name] {
			if err := w.descend(w.root, name, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// spelled reports whether an entry that exists has this very name, and not merely one
// that a folding file system takes for it.
func (w *walk) spelled(dir, base string) bool {
	other := strings.ToUpper(base)
	if other == base {
		other = strings.ToLower(base)
	}
	if _, err := w.root.Lstat(Join(dir, other)); other == base || err != nil {
		return true
	}
	entries, _ := fs.ReadDir(w.root.FS(), dir)
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == base })
}

// descend lists the folder that lies at rel in parent.
func (w *walk) descend(parent *os.Root, rel, name string) error {
	if w.Skip != nil && w.Skip(name) {
		return nil
	}
	dir, err := parent.OpenRoot(rel + "/.") // with the dot, a FIFO is not opened
	if err != nil {
		return w.close(name)
	}
	opened, err := dir.Stat(".")
	named, nameErr := parent.Lstat(rel)
	if err != nil || nameErr != nil || !os.SameFile(opened, named) || strings.Count(name, "/") >= MaxDepth {
		dir.Close()
		return w.close(name)
	}
	list := func() error {
		defer dir.Close()
		return w.list(dir, name)
	}
	if w.group.TryGo(list) {
		return nil
	}
	return list()
}

// close leaves what was in a folder as it was last seen, so that nothing counts as deleted.
func (w *walk) close(name string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed[name] = true
	return nil
}

func (w *walk) list(dir *os.Root, name string) error {
	watched := w.watching && w.watcher.Add(dir, name)
	infos, err := readDir(dir)
	if err != nil && name == "." {
		return err
	} else if err != nil {
		return w.close(name)
	}

	w.mu.Lock()
	w.watched = w.watched && watched
	delete(w.closed, name)
	if w.dirs[name] == nil {
		w.dirs[name] = make(map[string]Entry, len(infos))
	}
	for _, info := range infos {
		w.see(name, info.Name(), entryOf(info))
	}
	if len(w.dirs[name]) > len(infos) {
		gone := maps.Clone(w.dirs[name])
		for _, info := range infos {
			delete(gone, info.Name())
		}
		for base := range gone {
			w.see(name, base, Entry{})
		}
	}
	tooMany := w.entries > MaxEntries
	w.mu.Unlock()

	if tooMany {
		return fmt.Errorf("%s holds %w", w.Path, ErrTooMany)
	}
	for _, info := range infos {
		if info.IsDir() {
			if err := w.descend(dir, info.Name(), Join(name, info.Name())); err != nil {
				return err
			}
		}
	}
	return w.ctx.Err()
}

func readDir(dir *os.Root) ([]fs.FileInfo, error) {
	file, err := dir.OpenFile(".", os.O_RDONLY|nonblock, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdir(-1)
}
