package tree

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

var (
	// ErrChanged means that an entry is no longer as it was last seen.
	ErrChanged = errors.New("it has changed meanwhile")
	// ErrName means that a name could lead somewhere else than it says.
	ErrName = errors.New("its name is not a plain one")
	// ErrNoFolder means that what should hold an entry is not a folder.
	ErrNoFolder = errors.New("its folder is not there")
	// ErrNotEmpty means that a folder still holds something.
	ErrNotEmpty = errors.New("the folder is not empty")
)

// Put makes a path what a change says, if it is still as it was last seen, and returns
// its new entry. A file is swapped in whole, and a folder goes only if it is empty.
func (t *Tree) Put(c Change) (now Entry, err error) {
	if !PlainName(c.Name) {
		return now, ErrName
	}
	parent, base := split(c.Name)
	if t.At(parent).Kind != Dir {
		return now, ErrNoFolder
	}
	dir, err := t.root.OpenRoot(parent + "/.")
	if absent(err) {
		return now, ErrChanged
	} else if err != nil {
		return now, err
	}
	defer dir.Close()

	was := t.At(c.Name)
	if perm := t.At(parent).Perm; perm&0o200 == 0 { // as in Go's module cache
		_ = dir.Chmod(".", perm|0o200)
		defer func() { _ = dir.Chmod(".", perm) }() // either failure shows in what follows
	}
	if now, err = t.put(dir, base, c, was); err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.see(parent, base, now); t.Logs {
			t.written = append(t.written, c.Name)
		}
	}
	return now, err
}

// MakeFolders makes those on the way to a name, if they are missing. Each is like the one above it.
func (t *Tree) MakeFolders(name string) error {
	dir, _ := split(name)
	if t.At(dir).Kind != Absent {
		return nil
	}
	err := t.MakeFolders(dir)
	if above, _ := split(dir); err == nil {
		_, err = t.Put(Change{Name: dir, Entry: Entry{Kind: Dir, Perm: t.At(above).Perm | 0o700}})
	}
	return err
}

// PlainName reports whether a name leads where it says.
func PlainName(name string) bool {
	for element := range strings.SplitSeq(name, "/") {
		if element == "" || element == "." || element == ".." {
			return false
		}
	}
	return len(name) <= maxName && !strings.ContainsRune(name, 0) && filepath.IsLocal(name) && filepath.ToSlash(name) == name
}

func (t *Tree) put(dir *os.Root, base string, c Change, was Entry) (Entry, error) {
	// This also finds another entry that a folding file system takes the name for.
	if now, err := look(dir, base); err != nil {
		return now, err
	} else if now != was {
		return now, ErrChanged
	}
	switch {
	case c.Kind == Dir && was.Kind == Dir:
		info, err := dir.Lstat(base)
		if err == nil {
			err = dir.Chmod(base, c.Perm&fs.ModePerm|info.Mode()&(fs.ModeSetgid|fs.ModeSticky))
		}
		return looked(dir, base, err)
	case c.Kind == Absent:
		return Entry{}, remove(dir, base, was)
	case c.Kind == Dir:
		if err := remove(dir, base, was); err != nil {
			return was, err
		}
		if err := dir.Mkdir(base, 0o700); errors.Is(err, fs.ErrExist) {
			return was, ErrChanged
		} else if err != nil {
			return was, err
		}
		return t.put(dir, base, c, Entry{Kind: Dir, Perm: mustLook(dir, base).Perm})
	case c.Kind != File && c.Kind != Link:
		return was, errors.New("it is a socket, FIFO or device")
	case t.Idle && was.Kind == Absent:
		return write(dir, base, c)
	}

	draft := draftPrefix + rand.Text()[:12]
	written, err := write(dir, draft, c)
	if err != nil {
		return was, err
	}
	if was.Kind == Dir {
		err, was = remove(dir, base, was), Entry{}
	}
	if err == nil {
		keepOwner(dir, base, draft)
		err = swap(dir, draft, base, was)
	}
	if err != nil {
		_ = dir.Remove(draft) // or the next run does
		return was, err
	}
	// A rename changes a time. If more differs, someone has written since, and the next scan must see that.
	if now := mustLook(dir, base); renamed(written, now) {
		return now, nil
	}
	return written, nil
}

func looked(dir *os.Root, name string, err error) (Entry, error) {
	if err != nil {
		return Entry{}, err
	}
	return look(dir, name)
}

// mustLook takes what cannot be seen for absent.
func mustLook(dir *os.Root, name string) Entry {
	e, _ := look(dir, name)
	return e
}

// renamed reports whether nothing but a rename lies between two entries.
func renamed(before, after Entry) bool {
	after.Changed = before.Changed
	return before == after
}

// write makes a new file or link, or leaves nothing.
func write(dir *os.Root, name string, c Change) (e Entry, err error) {
	if c.Kind == Link {
		target, err := c.Bytes(maxName)
		if err == nil {
			err = dir.Symlink(string(target), name)
		}
		return looked(dir, name, err)
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|nonblock, 0o600)
	if err != nil {
		return e, err
	}
	if err = c.Content(file); err == nil {
		_ = file.Chmod(c.Perm & fs.ModePerm) // some file systems have no permissions
	}
	if err = errors.Join(err, file.Close()); err == nil {
		_ = dir.Chtimes(name, time.Time{}, time.Unix(0, c.Modified)) // or no such time
	}
	if e, err = looked(dir, name, err); err == nil && e.Size != c.Size {
		err = errors.New("its content is not of the size that was given")
	}
	if err != nil {
		_ = dir.Remove(name)
	}
	return e, err
}

// swap puts a draft in the place of an entry. It looks at what it has displaced, and
// puts that back if it was written in the last moment.
func swap(dir *os.Root, draft, base string, was Entry) error {
	if was.Kind == Absent {
		return renameNew(dir, draft, base)
	}
	if mustLook(dir, base) != was {
		return ErrChanged
	}
	if err := exchange(dir, draft, base); absent(err) {
		return ErrChanged
	} else if err != nil {
		return dir.Rename(draft, base) // not every file system can exchange
	}
	if !renamed(was, mustLook(dir, draft)) {
		return errors.Join(ErrChanged, exchange(dir, draft, base))
	}
	return dir.Remove(draft)
}

// renameNew replaces nothing.
func renameNew(dir *os.Root, from, to string) error {
	err := renameExclusive(dir, from, to)
	if err != nil && mustLook(dir, to).Kind != Absent {
		return ErrChanged
	} else if err != nil {
		return dir.Rename(from, to) // not every file system has the other
	}
	return nil
}

// remove first moves a file aside, for the same reason as [swap].
func remove(dir *os.Root, base string, was Entry) error {
	switch was.Kind {
	case Absent:
		return nil
	case Dir:
		err := dir.Remove(base + "/")
		if errors.Is(err, fs.ErrExist) {
			return ErrNotEmpty
		}
		return err
	}
	aside := draftPrefix + rand.Text()[:12]
	if err := dir.Rename(base, aside); absent(err) {
		return ErrChanged
	} else if err != nil {
		return err
	}
	if !renamed(was, mustLook(dir, aside)) {
		return errors.Join(ErrChanged, renameNew(dir, aside, base))
	}
	return dir.Remove(aside)
}

// Clear removes a path with all that is beneath it, whatever that now is. It is for the stage alone.
func (t *Tree) Clear(name string) error {
	if t.At(name).Kind == Absent {
		return nil
	}
	parent, base := split(name)
	if t.root.RemoveAll(name) != nil {
		_ = t.root.Chmod(parent, t.At(parent).Perm|0o700)
		_ = fs.WalkDir(t.root.FS(), name, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = t.root.Chmod(name, 0o700)
			}
			return nil
		})
		err := t.root.RemoveAll(name)
		if _ = t.root.Chmod(parent, t.At(parent).Perm); err != nil { // it reports what matters
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.see(parent, base, Entry{})
	return nil
}

// Written returns the names that have been put since the last call, if [Tree.Logs] is set.
func (t *Tree) Written() (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	names, t.written = t.written, nil
	return names
}

// Overwrite is [Tree.Put], but keeps the file that is there if it can. A reader may see half of the
// change, so it is for the stage alone.
func (t *Tree) Overwrite(c Change) (Entry, error) {
	const maxBuffered = 16 << 20
	was := t.At(c.Name)
	if c.Kind != File || was.Kind != File || c.Size > maxBuffered {
		return t.Put(c)
	}
	content, err := c.Bytes(maxBuffered)
	if err != nil {
		return was, err
	}
	file, err := t.root.OpenFile(c.Name, os.O_WRONLY|nonblock, 0)
	if err != nil { // it is read-only, or is being run
		return t.Put(c)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || entryOf(info) != was {
		return was, ErrChanged
	}
	if _, err = file.Write(content); err == nil && c.Size < was.Size {
		err = file.Truncate(c.Size)
	}
	if err == nil && c.Perm != was.Perm {
		err = file.Chmod(c.Perm & fs.ModePerm)
	}
	if now := t.Look(c.Name); err == nil {
		return now, nil
	}
	return t.Put(c) // so that no half of it stays
}
