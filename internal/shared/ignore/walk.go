package ignore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// maxDepth bounds the descriptors and the memory that a walk holds.
const maxDepth = 256

var (
	errTooDeep    = errors.New("directories are nested too deeply")
	errNotRegular = errors.New("not a regular file")
)

// Entry is a file, directory or symlink that a walk has met.
type Entry struct {
	fs.DirEntry
	// Path is relative to the directory at which the walk began.
	Path string

	// Both are the directory that holds the entry. They are open until the Visitor returns.
	parent *os.Root
	listed *os.File
}

// Info describes the entry as it is now. It works only until the Visitor returns.
func (e Entry) Info() (fs.FileInfo, error) {
	if e.parent == nil {
		return nil, fs.ErrClosed
	}
	return e.parent.Lstat(e.Name())
}

// A Visitor is called for each entry, from several goroutines at once and in no
// fixed order. For a directory that cannot be read, or lies too deep, it is
// called a second time, with the error, and then cannot be opened. It returns [fs.SkipDir]
// to stay out of a directory, or any other error to end the walk.
type Visitor func(e Entry, err error) error

// Walk visits all that is not ignored below a directory, even one that is
// itself ignored.
func (t Tree) Walk(ctx context.Context, name string, visit Visitor) error {
	dir, err := openDir(t.Root, name)
	if err != nil {
		return err
	}
	inherited, _ := t.descend(name, true)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0)) // twice, since each spends time waiting for the disk
	w := walk{tree: t, visit: visit, group: group}
	group.Go(func() error { return w.dir(ctx, dir, Entry{}, inherited) })
	return group.Wait()
}

// readTypes lists a directory by name. Only the entries' names and types may be used.
func readTypes(dir *os.Root) ([]fs.DirEntry, error) {
	listed, err := openForListing(dir)
	if err != nil {
		return nil, err
	}
	defer listed.Close()
	return readSorted(listed)
}

func readSorted(dir *os.File) ([]fs.DirEntry, error) {
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

type walk struct {
	tree  Tree
	visit Visitor
	group *errgroup.Group
}

// dir visits the entries of dir, which self describes, and closes it.
func (w walk) dir(ctx context.Context, dir *os.Root, self Entry, inherited rules) error {
	defer dir.Close()
	listed, err := openForListing(dir)
	if err != nil {
		return w.unreadable(self, err)
	}
	defer listed.Close()
	entries, err := readSorted(listed)
	if err != nil {
		return w.unreadable(self, err)
	}
	r := w.tree.load(inherited, dir, among(entries))
	for _, child := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if r.ignores(child.Name(), child.IsDir()) {
			continue
		}
		e := Entry{DirEntry: child, Path: path.Join(self.Path, child.Name()), parent: dir, listed: listed}
		err := w.visit(e, nil)
		if err == nil && e.IsDir() {
			err = w.subdir(ctx, e, r.below(e.Name()))
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// subdir hands a directory to an idle goroutine, or else walks it in this one.
func (w walk) subdir(ctx context.Context, e Entry, inherited rules) error {
	if strings.Count(e.Path, "/") >= maxDepth {
		return w.unreadable(e, errTooDeep)
	}
	dir, err := openDir(e.parent, e.Name())
	if err != nil {
		return w.unreadable(e, err)
	}
	work := func() error { return w.dir(ctx, dir, e, inherited) }
	if w.group.TryGo(work) {
		return nil
	}
	return work()
}

func (w walk) unreadable(e Entry, cause error) error {
	if e.DirEntry == nil {
		return cause // the top of the walk
	}
	e.parent, e.listed = nil, nil
	if err := w.visit(e, cause); !errors.Is(err, fs.SkipDir) {
		return err
	}
	return nil
}
