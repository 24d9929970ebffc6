package tree

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"iflow/internal/host/disk"
)

const (
	nonblock = syscall.O_NONBLOCK
	// draftPrefix begins the name of a file that is about to take another's place.
	draftPrefix = ".iflow-draft-"
	maxName     = 4096
)

// Change is what one path is to become. It is all that crosses from one side to the
// other, and none of it is believed.
type Change struct {
	Name string
	// Only the kind, permissions, size and time of modification cross.
	Entry
	// Content writes a file's bytes, or a link's target. It may be called again, and gives the same or fails.
	Content func(io.Writer) error
}

// With returns the change with other content.
func (c Change) With(content []byte) Change {
	c.Size, c.Content = int64(len(content)), func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
	return c
}

// Text returns a change that makes an ordinary file, modified now.
func Text(name string, perm fs.FileMode, content []byte) Change {
	return Change{Name: name, Entry: Entry{Kind: File, Perm: perm, Modified: time.Now().UnixNano()}}.With(content)
}

// FromFile returns a change that makes a copy of a file which nobody else can write.
func FromFile(name string, perm fs.FileMode, source string) (Change, error) {
	c := Text(name, perm, nil)
	info, err := os.Stat(source)
	if err != nil {
		return c, err
	}
	c.Size, c.Content = info.Size(), func(w io.Writer) error {
		file, err := os.Open(source)
		if err == nil {
			defer file.Close()
			_, err = io.Copy(w, file)
		}
		return err
	}
	return c, nil
}

// Sum names the kind and the content.
func (c Change) Sum() (sum string, err error) {
	hash := sha256.New()
	if hash.Write([]byte{byte(c.Kind)}); c.Kind == File || c.Kind == Link {
		err = c.Content(hash)
	}
	const enough = 16
	return string(hash.Sum(nil)[:enough]), err
}

// Same reports whether two changes are known to give the same content and permissions.
func (c Change) Same(other Change) bool {
	if c.Kind != other.Kind || c.Size != other.Size || c.Perm != other.Perm {
		return false
	}
	mine, err := c.Sum()
	theirs, otherErr := other.Sum()
	return err == nil && otherErr == nil && mine == theirs
}

// Bytes takes the content, unless there is more than a limit.
func (c Change) Bytes(limit int64) ([]byte, error) {
	if c.Size > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", limit)
	}
	var content bytes.Buffer
	if c.Kind != File && c.Kind != Link {
		return nil, nil
	}
	err := c.Content(&content)
	return content.Bytes(), err
}

// IsDraft reports whether a name is that of a file which a killed process may have left.
func IsDraft(name string) bool {
	_, base := split(name)
	return strings.HasPrefix(base, draftPrefix)
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// Read returns a path as it was last seen. Its content fails with [ErrChanged] if it
// has changed since, or changes while it is read.
func (t *Tree) Read(name string) Change {
	c := Change{Name: name, Entry: t.At(name)}
	c.Content = func(w io.Writer) error {
		if c.Kind == Link {
			target, err := t.root.Readlink(name)
			if now, _ := look(t.root, name); now != c.Entry {
				return ErrChanged
			} else if err != nil {
				return err
			}
			_, err = io.WriteString(w, target)
			return err
		}
		file, err := t.root.OpenFile(name, os.O_RDONLY|nonblock, 0)
		if err != nil {
			if now, _ := look(t.root, name); now != c.Entry {
				return ErrChanged
			}
			return err
		}
		defer file.Close()
		same := func() bool {
			info, err := file.Stat()
			return err == nil && entryOf(info) == c.Entry && c.Kind == File
		}
		if !same() {
			return ErrChanged
		}
		if _, err := io.CopyN(w, file, c.Size); errors.Is(err, io.EOF) || err == nil && !same() {
			return ErrChanged
		} else if err != nil {
			return err
		}
		return nil
	}
	return c
}

func look(dir *os.Root, name string) (Entry, error) {
	info, err := dir.Lstat(name)
	if absent(err) {
		return Entry{}, nil
	} else if err != nil {
		return Entry{}, err
	}
	return entryOf(info), nil
}

// Look sees an entry afresh, for one that was changed through [Tree.Root].
func (t *Tree) Look(name string) Entry {
	now := mustLook(t.root, name)
	parent, base := split(name)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.see(parent, base, now)
	return now
}

// Current reports whether an entry is still as it was last seen.
func (t *Tree) Current(name string) bool { return mustLook(t.root, name) == t.At(name) }

// HasWriter is [disk.HasWriter] for a name, and for longer than a moment. A child that we have
// started holds our own descriptors until it has executed its program.
func (t *Tree) HasWriter(name string) bool {
	file, err := t.root.OpenFile(name, os.O_RDONLY|nonblock, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	const longest = 256 * time.Millisecond
	for wait := time.Millisecond; disk.HasWriter(file); wait *= 2 {
		if wait > longest {
			return true
		}
		time.Sleep(wait)
	}
	return false
}
