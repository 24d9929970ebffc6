package store

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"iflow/internal/host/workspace/store/internal/scan"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/paths"
)

// apply takes the steps, in the places that locate gives for their roots. Repositories
// that go are first and those that come last, since each needs its folder. A repository
// gets its objects before anything that points to them.
func (s *Store) apply(steps []step, locate func(root string) scan.Root) error {
	type batch struct {
		phase int
		root  string
	}
	batches := map[batch][]step{}
	for _, st := range steps {
		phase := slices.Index([]bool{st.removesRoot(), !isGit(st.root), isObject(st.name), true}, true)
		batches[batch{phase, st.root}] = append(batches[batch{phase, st.root}], st)
	}
	for _, b := range slices.SortedFunc(maps.Keys(batches), func(a, b batch) int { return cmp.Or(a.phase-b.phase, cmp.Compare(a.root, b.root)) }) {
		if batches[b][0].removesRoot() {
			if err := removeRoot(locate(b.root)); err != nil {
				return err
			}
			continue
		}
		root, err := makeRoot(locate(b.root))
		if err != nil {
			return err
		}
		w := writer{Store: s, root: root, perms: map[string]fs.FileMode{}}
		if err := errors.Join(w.take(batches[b]), w.setPerms(), root.Close()); err != nil {
			return err
		}
	}
	return nil
}

// removeRoot takes HEAD first, so that git no longer takes the rest for a repository.
func removeRoot(root scan.Root) error {
	base, err := os.OpenRoot(root.Base)
	if err != nil {
		return err
	}
	defer base.Close()
	return errors.Join(base.RemoveAll(filepath.Join(root.Name, "HEAD")), base.RemoveAll(root.Name))
}

func makeRoot(root scan.Root) (*os.Root, error) {
	base, err := os.OpenRoot(root.Base)
	if err != nil {
		return nil, err
	}
	defer base.Close()
	if within := filepath.Join(paths.Real(root.Base), root.Name); paths.Real(within) != within {
		return nil, errors.New(root.Path() + " lies behind a symlink")
	}
	if err := base.MkdirAll(root.Name, 0o755); err != nil {
		return nil, err
	}
	if info, err := base.Lstat(root.Name); err != nil || !info.IsDir() {
		return nil, errors.New(root.Path() + " is a symlink")
	}
	return root.Open()
}

// writer changes one root, and cannot reach outside it.
type writer struct {
	*Store
	root *os.Root
	// perms is what the folders that were written in get in the end.
	perms map[string]fs.FileMode
}

// take removes before it writes, so that nothing is written through a symlink
// that is about to go, or under a name that differs only in case.
func (w writer) take(steps []step) error {
	for _, st := range slices.Backward(steps) {
		if st.from.Kind == tree.Absent || st.to.Kind != tree.Absent && (st.from.Kind == tree.Dir) == (st.to.Kind == tree.Dir) {
			continue
		}
		if err := w.open(path.Dir(st.name)); err != nil {
			return err
		}
		if err := w.root.Remove(st.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		delete(w.perms, st.name)
	}
	for _, st := range steps {
		if st.to.Kind == tree.Absent {
			continue
		}
		if err := errors.Join(w.open(path.Dir(st.name)), w.write(st.name, st.to)); err != nil {
			return err
		}
	}
	return nil
}

// open makes sure that a folder is there and, for now, writable.
func (w writer) open(dir string) error {
	if _, done := w.perms[dir]; done {
		return nil
	}
	if err := w.root.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	info, err := w.root.Lstat(dir)
	if err != nil {
		return err
	}
	if w.perms[dir] = info.Mode().Perm(); info.Mode()&0o700 != 0o700 {
		return w.root.Chmod(dir, info.Mode()|0o700)
	}
	return nil
}

func (w writer) write(name string, n tree.Node) (err error) {
	if n.Kind == tree.Dir {
		err = w.open(name)
		w.perms[name] = n.Perm
		return err
	}
	draft := path.Join(path.Dir(name), scan.Draft)
	_ = w.root.Remove(draft) // most often there is none
	if n.Kind == tree.Symlink {
		var target []byte
		if target, err = w.db.Read(n.Hash); err == nil {
			err = w.root.Symlink(string(target), draft)
		}
	} else {
		var file *os.File
		if file, err = w.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			err = errors.Join(tree.Copy(w.db, counted{file, w.progress}, n), file.Chmod(n.Perm), file.Close())
		}
	}
	if err == nil {
		err = w.root.Rename(draft, name)
	}
	if err != nil {
		_ = w.root.Remove(draft)
	}
	w.progress.Files.Add(1)
	return err
}

// counted adds what is written to the progress.
type counted struct {
	io.Writer
	progress *scan.Progress
}

func (c counted) Write(p []byte) (int, error) {
	c.progress.Bytes.Add(int64(len(p)))
	return c.Writer.Write(p)
}

// setPerms begins with the deepest, while the way there is still open.
func (w writer) setPerms() (err error) {
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(w.perms))) {
		if info, failure := w.root.Lstat(dir); failure == nil && info.Mode().Perm() != w.perms[dir] {
			err = errors.Join(err, w.root.Chmod(dir, info.Mode()&^fs.ModePerm|w.perms[dir]))
		}
	}
	return err
}
