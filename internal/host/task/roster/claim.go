package roster

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"iflow/internal/host/project/state"
	"iflow/internal/shared/hint"
)

// Claim is a task that this process alone may change. Its methods are for one goroutine
// at a time, but for [Claim.StopWanted].
type Claim struct {
	Entry
	// New is set if there was no task of that name.
	New bool

	roster Roster
	key    string
	lock   *flock.Flock
}

// Claim takes the task with some name, or the name for a new one. It fails with [ErrRunning]
// if another process has it. The caller must release it.
func (r Roster) Claim(name string) (c *Claim, err error) {
	if err := errors.Join(CheckName(name), os.MkdirAll(r.dir, 0o700)); err != nil {
		return nil, err
	}
	c = &Claim{roster: r, key: name, lock: flock.New(r.path(name, lockFile))}
	if err := c.take(); err != nil {
		return nil, err
	}
	_ = os.Remove(r.path(name, stopFile)) // one that came too late for the last run
	switch c.Entry, err = r.load(name); {
	case errors.Is(err, ErrUnknown):
		c.Entry, c.New = Entry{Name: name, State: Pending, Changes: []string{}, Created: time.Now()}, true
	case err != nil:
		c.Release()
		return nil, err
	case c.State == Running:
		c.State, c.PID = Killed, 0
	}
	return c, nil
}

// take outwaits those who only look at the lock.
func (c *Claim) take() error {
	for {
		if free, err := c.lock.TryLock(); free || err != nil {
			return err
		} else if held(c.lock.Path()) {
			return hint.Errorf("task %s: %w", c.key, ErrRunning).Try("see iflow task logs -f %s, or end it with iflow task stop %[1]s", c.key)
		}
		time.Sleep(time.Millisecond)
	}
}

// Save stores the entry.
func (c *Claim) Save() error { return state.Save(c.roster.path(c.key, recordFile), version, c.Entry) }

// OpenLog returns the log, to be added to. The caller must close it.
func (c *Claim) OpenLog() (*os.File, error) {
	return os.OpenFile(c.roster.LogPath(c.key), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// StopWanted reports whether [Roster.Stop] has been called since the claim was made.
func (c *Claim) StopWanted() bool {
	_, err := os.Stat(c.roster.path(c.key, stopFile))
	return err == nil
}

// Remove deletes the record and the log. The empty file of the lock stays, since two processes
// could each lock a file of that name if it were ever replaced.
func (c *Claim) Remove() error {
	for _, kind := range []string{recordFile, logFile} {
		if err := os.Remove(c.roster.path(c.key, kind)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Release lets go of the task. A second call is harmless.
func (c *Claim) Release() { c.lock.Close() }
