package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

// Write creates or replaces a regular file, with any directories that it needs.
// A reader sees the old contents or the new, and a failure leaves the old.
// The file keeps its mode, and its owner where this process may set that.
func (p *Path) Write(data []byte) error { return Commit([]Change{{Path: p, After: data}}) }

// Change is what is to become of one file.
type Change struct {
	Path *Path
	// Before is what to put back if a later change fails.
	Before, After []byte
	Remove        bool
	// Like, if set, is the file whose mode and owner this one is to have.
	Like fs.FileInfo
}

// Commit makes all the changes, each as [Path.Write] would, or none. All the new
// contents are on the disk before the first file is touched.
func Commit(changes []Change) (err error) {
	list := make([]pending, len(changes))
	defer func() {
		if err != nil {
			for _, p := range slices.Backward(list) {
				err = errors.Join(err, p.undo())
			}
		}
	}()
	for i, c := range changes {
		list[i].Change = c
		if err := list[i].prepare(); err != nil {
			return c.Path.explain(err)
		}
	}
	for i, c := range changes {
		if err := list[i].make(); errors.Is(err, syscall.EBUSY) {
			return fmt.Errorf("%w: the file is a mount of its own, so it cannot be replaced in one step; overwrite it with run_shell_command", c.Path.explain(err))
		} else if err != nil {
			return c.Path.explain(err)
		}
	}
	return nil
}

// pending is a change, and how far it has come.
type pending struct {
	Change
	old  fs.FileInfo // nil if there was no file
	dirs []string    // those that were missing, deepest first
	temp string
	made bool
}

func (c *pending) prepare() (err error) {
	p := c.Path
	switch c.old, err = p.root.Stat(p.rel); {
	case err == nil:
		err = p.checkWritable(c.old)
	case errors.Is(err, fs.ErrNotExist) && !c.Remove:
		for dir := path.Dir(p.rel); dir != "." && errors.Is(err, fs.ErrNotExist); dir = path.Dir(dir) {
			if _, err = p.root.Stat(dir); errors.Is(err, fs.ErrNotExist) {
				c.dirs = append(c.dirs, dir)
			}
		}
		err = p.root.MkdirAll(path.Dir(p.rel), 0o777)
	}
	if err == nil && !c.Remove {
		c.temp, err = p.writeBeside(c.After, cmp.Or(c.Like, c.old))
	}
	return err
}

func (c *pending) make() (err error) {
	if c.Remove {
		err = c.Path.root.Remove(c.Path.rel)
	} else {
		err = c.Path.root.Rename(c.temp, c.Path.rel)
	}
	c.made = err == nil
	return err
}

func (c *pending) undo() (err error) {
	p := c.Path
	switch {
	case c.made && c.old != nil:
		if c.temp, err = p.writeBeside(c.Before, c.old); err == nil {
			err = p.root.Rename(c.temp, p.rel)
		}
	case c.made:
		err = p.root.Remove(p.rel)
	case c.temp != "":
		err = p.root.Remove(c.temp)
	}
	for _, dir := range c.dirs {
		_ = p.root.Remove(dir) // it was never made, or something else now lives there
	}
	if err != nil {
		return fmt.Errorf("it could not be put back as it was: %w", p.explain(err))
	}
	return nil
}

// checkWritable asks what a rename does not: whether the file itself may be changed.
func (p *Path) checkWritable(info fs.FileInfo) error {
	if err := checkRegular(info); err != nil {
		return err
	}
	f, err := p.root.OpenFile(p.rel, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		f.Close()
	}
	if info.Mode()&0o222 == 0 && !errors.Is(err, syscall.EROFS) { // root is let through above
		return errors.New("permission denied: the file is marked read-only; if it is meant to change, chmod it first")
	}
	return err
}

// writeBeside writes a temporary file that is to take the place of old, which may
// be nil, and returns its name.
func (p *Path) writeBeside(data []byte, old fs.FileInfo) (string, error) {
	perm := fs.FileMode(0o666)
	if old != nil {
		perm = 0o600 // until it has the mode of the old file
	}
	temp := path.Join(path.Dir(p.rel), ".iflow-"+rand.Text())
	f, err := p.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return "", err
	}
	_, err = f.Write(data)
	if err == nil && old != nil {
		copyOwner(f, old)
		err = f.Chmod(old.Mode()) // after the owner, whose change clears the setuid bit
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, p.root.Remove(temp))
	}
	return temp, nil
}
