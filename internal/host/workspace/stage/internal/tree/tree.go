// Package tree is one side of a stage: a folder that says which of its entries have
// changed, hands each over as a [Change], and takes changes from the other side.
//
// The folder may be hostile and may change at any time. Nothing here follows a link
// out of it or waits on a FIFO, and nothing is replaced that is not as it was last seen.
package tree

import (
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"iflow/internal/host/disk"
	"iflow/internal/shared/watch"
)

const (
	// MaxEntries is well above a large monorepo with its dependencies installed.
	MaxEntries = 2_000_000
	// MaxDepth is how far down folders are listed.
	MaxDepth = 200
	// worthWatching is the size from which a watcher costs less than looking at everything.
	worthWatching = 1000
)

// Kind is what an entry is. The values are stored.
type Kind uint8

// The kinds.
const (
	Absent Kind = iota
	File
	Dir
	Link
	Special // a socket, FIFO or device
)

// Entry tells one state of a path from any other. That of a folder says nothing of
// what is in it.
type Entry struct {
	Kind Kind
	// Perm never has the setuid, setgid or sticky bit.
	Perm              fs.FileMode
	Size              int64
	Modified, Changed int64
	Inode             uint64
}

func entryOf(info fs.FileInfo) Entry {
	e := Entry{Special, info.Mode().Perm(), info.Size(), info.ModTime().UnixNano(), disk.ChangeTime(info).UnixNano(), disk.Inode(info)}
	switch info.Mode().Type() {
	case 0:
		e.Kind = File
	case fs.ModeSymlink:
		e.Kind = Link
	case fs.ModeDir:
		return Entry{Kind: Dir, Perm: e.Perm}
	}
	return e
}

// Tree is a folder as it was last seen. Names are slash-separated, and "." is the
// folder itself. [Tree.Scan] must not run beside any other method.
type Tree struct {
	Path string
	// Idle says that nobody else is using the folder, so new files are written in place.
	Idle bool
	// Logs has it keep the names for [Tree.Written].
	Logs bool
	// Skip, if set, names the folders whose contents are passed over.
	Skip func(name string) bool

	root *os.Root
	self fs.FileInfo

	mu               sync.Mutex
	dirs             map[string]map[string]Entry
	closed           map[string]bool // the folders that could not be listed
	entries          int
	changed, written []string
	watcher          watch.Watcher
	// watching is whether watches are wanted, and watched whether every folder has one.
	watching, watched bool
}

// Open has seen nothing yet.
func Open(dir string) (*Tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	t := &Tree{Path: dir, root: root, dirs: map[string]map[string]Entry{}, closed: map[string]bool{}}
	if t.self, err = root.Stat("."); err != nil {
		root.Close()
		return nil, err
	}
	return t, nil
}

// Assume precedes the first scan, which then returns only the names that differ from these.
func (t *Tree) Assume(entries iter.Seq2[string, Entry]) {
	for name, e := range entries {
		dir, base := split(name)
		if e.Kind == Absent {
			continue
		} else if t.dirs[dir] == nil {
			t.dirs[dir] = map[string]Entry{}
		}
		t.dirs[dir][base] = e
		t.entries++
	}
	t.watching = t.entries > worthWatching
	for dir, orphans := range t.dirs {
		if t.At(dir).Kind != Dir { // no scan would come there
			for base := range orphans {
				t.see(dir, base, Entry{})
			}
		}
	}
}

// Close lets go of the folder.
func (t *Tree) Close() {
	t.root.Close()
	go t.watcher.Close() // the kernel takes milliseconds over it
}

// Root is for reading that [Tree.Read] does not do.
func (t *Tree) Root() *os.Root { return t.root }

// Abs returns the host's path for a name.
func (t *Tree) Abs(name string) string { return filepath.Join(t.Path, filepath.FromSlash(name)) }

// InPlace reports whether the path still leads to the folder that was opened.
func (t *Tree) InPlace() bool {
	now, err := os.Lstat(t.Path)
	return err == nil && os.SameFile(now, t.self)
}

// At returns an entry as it was last seen, under exactly this spelling.
func (t *Tree) At(name string) Entry {
	if name == "." {
		return entryOf(t.self)
	}
	dir, base := split(name)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.dirs[dir][base]
}

func split(name string) (dir, base string) {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i], name[i+1:]
	}
	return ".", name
}

// Join is [path.Join] for names that are clean.
func Join(dir, base string) string {
	if dir == "." {
		return base
	} else if base == "." {
		return dir
	}
	return dir + "/" + base
}

// List returns the last elements of what is in a folder, in order.
func (t *Tree) List(dir string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.dirs[dir]))
}

// Beneath returns all the names under a folder, each folder before its contents.
func (t *Tree) Beneath(dir string) (names []string) {
	for _, base := range t.List(dir) {
		names = append(append(names, Join(dir, base)), t.Beneath(Join(dir, base))...)
	}
	return names
}

// AllClosed returns the folders that could not be listed.
func (t *Tree) AllClosed() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.closed))
}

// Named returns the entries whose last element is some name, in order.
func (t *Tree) Named(base string) (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for dir, entries := range t.dirs {
		if entries[base].Kind != Absent {
			names = append(names, Join(dir, base))
		}
	}
	slices.Sort(names)
	return names
}

// TooMany reports whether a scan has ended in [ErrTooMany].
func (t *Tree) TooMany() bool { return t.entries > MaxEntries }

// see notes an entry. The caller holds t.mu.
func (t *Tree) see(dir, base string, now Entry) {
	before := t.dirs[dir][base]
	if before == now {
		return
	}
	name := Join(dir, base)
	t.changed = append(t.changed, name)
	if before.Kind == Dir && now.Kind != Dir {
		for inner := range t.dirs[name] {
			t.see(name, inner, Entry{})
		}
		delete(t.dirs, name)
		delete(t.closed, name)
	}
	if before.Kind == Absent {
		t.entries++
	}
	if now.Kind == Absent {
		t.entries--
		delete(t.dirs[dir], base)
		return
	}
	if t.dirs[dir] == nil {
		t.dirs[dir] = map[string]Entry{}
	}
	t.dirs[dir][base] = now
}
