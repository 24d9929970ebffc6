package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// Write creates or replaces a regular file, with any directories that it needs.
// A reader sees the old contents or the new, and a failure leaves the old.
// The file keeps its mode, and its owner where this process may set that.
func (p *Path) Write(data []byte) error {
	old, err := p.root.Stat(p.rel)
	switch {
	case err == nil:
		err = p.checkWritable(old)
	case errors.Is(err, fs.ErrNotExist):
		err = p.root.MkdirAll(path.Dir(p.rel), 0o777)
	}
	if err == nil {
		err = p.swapIn(data, old)
	}
	if errors.Is(err, syscall.EBUSY) {
		return fmt.Errorf("%w: the file is a mount of its own, so it cannot be replaced in one step; overwrite it with run_shell_command", p.explain(err))
	}
	return p.explain(err)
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

// swapIn writes a temporary file and renames it over old, which may be nil.
func (p *Path) swapIn(data []byte, old fs.FileInfo) error {
	perm := fs.FileMode(0o666)
	if old != nil {
		perm = 0o600 // until it has the mode of the old file
	}
	temp := path.Join(path.Dir(p.rel), ".iflow-"+rand.Text())
	f, err := p.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil && old != nil {
		copyOwner(f, old)
		err = f.Chmod(old.Mode()) // after the owner, whose change clears the setuid bit
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = p.root.Rename(temp, p.rel)
	}
	if err != nil {
		return errors.Join(err, p.root.Remove(temp))
	}
	return nil
}
