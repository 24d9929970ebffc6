// Package lease lends a run a folder for as long as its process lives, so that
// a later run can tell what a killed one left behind from what is in use.
package lease

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Lease is a folder that this process holds.
type Lease struct {
	Dir  string
	lock *flock.Flock
}

const lockSuffix = ".lock"

// LockPath returns the file that is locked while a folder is held.
func LockPath(parent, name string) string { return filepath.Join(parent, name) + lockSuffix }

func at(parent, name string) *Lease {
	return &Lease{filepath.Join(parent, name), flock.New(LockPath(parent, name))}
}

// Take makes a new folder under parent. The name must not be in use.
func Take(parent, name string) (*Lease, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	// The lock comes first, so no folder is ever seen without it.
	l := at(parent, name)
	if err := l.hold(); err != nil {
		return nil, err
	}
	if err := os.Mkdir(l.Dir, 0o700); err != nil {
		return nil, errors.Join(err, l.lock.Unlock())
	}
	return l, nil
}

// hold takes the lock. Until it has it, Abandoned may delete the lock's new file as a
// stray one, and a lock on a deleted file keeps nobody out.
func (l *Lease) hold() error {
	for {
		if err := l.lock.Lock(); err != nil {
			return err
		}
		locked, err := l.lock.Stat()
		if err != nil {
			return errors.Join(err, l.lock.Unlock())
		}
		if named, err := os.Stat(l.lock.Path()); err == nil && os.SameFile(locked, named) {
			return nil
		}
		l.Leave()
	}
}

// dropStrayLock deletes a lock that has neither a holder nor a folder, which a kill
// leaves at either end of a lease.
func (l *Lease) dropStrayLock() {
	gone := func() bool {
		_, err := os.Lstat(l.Dir)
		return errors.Is(err, fs.ErrNotExist)
	}
	if !gone() {
		return
	}
	if free, _ := l.lock.TryLock(); free {
		if gone() {
			_ = os.Remove(l.lock.Path()) // it is empty, and harms nothing if it stays
		}
		l.Leave()
	}
}

// Abandoned takes over the folders under parent whose holders have died. It
// also counts those that are still held.
func Abandoned(parent string) (leases []*Lease, held int) {
	entries, _ := os.ReadDir(parent) // no parent, no leases
	for _, entry := range entries {
		if !entry.IsDir() {
			if name, isLock := strings.CutSuffix(entry.Name(), lockSuffix); isLock {
				at(parent, name).dropStrayLock()
			}
			continue
		}
		l := at(parent, entry.Name())
		if free, _ := l.lock.TryLock(); free {
			leases = append(leases, l)
		} else {
			held++
		}
	}
	return leases, held
}

// Release deletes the folder.
func (l *Lease) Release() error {
	err := os.RemoveAll(l.Dir)
	l.Leave()
	if err == nil {
		_ = os.Remove(l.lock.Path()) // another run may have swept it already
	}
	return err
}

// Leave lets go of the folder and keeps it for a later run to deal with.
func (l *Lease) Leave() {
	_ = l.lock.Unlock() // the lock ends with the process in any case
}
