// Package roster keeps the record and the log of each of a project's named tasks.
//
// There is no daemon. Whoever works on a task holds its lock, which ends with their process,
// so a task that is recorded as running and is not locked has been killed. Begin with [Of].
// claim.go has the side of the process that works, and queue.go the tasks that wait for one.
package roster

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"iflow/internal/host/project"
	"iflow/internal/host/project/state"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
)

const (
	version = 1
	// maxName bounds the characters in the name of a task.
	maxName = 100
	// Poll is how often one process looks for what another has done to a task.
	Poll = 100 * time.Millisecond
)

var (
	// ErrUnknown means that no task has some name.
	ErrUnknown = errors.New("no such task")
	// ErrName means that no task can have it.
	ErrName = errors.New("bad name for a task")
	// ErrRunning means that another process is working on a task.
	ErrRunning = errors.New("it is running")
)

// State is how far a task has come.
type State string

// The states.
const (
	// Queued waits for its turn in a batch that is running, and Pending was left by one that has ended.
	Queued  State = "queued"
	Pending State = "pending"
	Running State = "running"
	// Done had no check. Passed and Failed say how that went.
	Done   State = "done"
	Passed State = "passed"
	Failed State = "failed"
	// Error is any other end that the task could record, and Killed one that it could not.
	Error   State = "error"
	Stopped State = "stopped"
	Killed  State = "killed"
)

// Finished reports whether there is nothing left to do.
func (s State) Finished() bool { return s == Done || s == Passed || s == Failed }

// Live reports whether the state will change by itself.
func (s State) Live() bool { return s == Queued || s == Running }

// Succeeded reports whether the model has finished, and no check has failed.
func (s State) Succeeded() bool { return s == Done || s == Passed }

// Entry is a task, as it is stored and as "task list --json" prints it. Its text is not safe to show as it is.
type Entry struct {
	Name   string `json:"name"`
	Prompt string `json:"prompt"`
	// Dir is the folder that it works on, if that is not the project's own.
	Dir   string `json:"dir,omitempty"`
	Check string `json:"check,omitempty"`
	// Flags are those that it was last started with.
	Flags []string `json:"flags,omitempty"`

	State State `json:"state"`
	// Answered is set once the model has finished with the latest prompt.
	Answered bool `json:"answered,omitempty"`
	// Error and ExitCode are those of a headless run that had ended in the same way.
	Error    string `json:"error,omitempty"`
	ExitCode int    `json:"exitCode,omitempty"`
	// Changes is the files that its runs have changed, as of the last that has ended. Ignored is
	// set if they have also changed some that git ignores, and Committed if they have made commits.
	Changes   []string `json:"changes"`
	Ignored   bool     `json:"ignored"`
	Committed bool     `json:"committed"`
	// Cost is in US dollars. It lacks the Unpriced replies.
	Cost     float64 `json:"cost"`
	Unpriced int     `json:"unpriced,omitempty"`

	Created time.Time `json:"created"`
	Ended   time.Time `json:"ended,omitzero"`
	// PID is the process that is working on it, which may have other tasks too. It is only ever shown.
	PID          int    `json:"pid,omitempty"`
	Copy         string `json:"copy,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	// Queue names the batch in which it waits.
	Queue string `json:"queue,omitempty"`
}

var (
	validName = lazy.Regexp(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9_-])?$`)
	// device is what Windows will not have as the name of a file.
	device = lazy.Regexp(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
)

// CheckName fails for one that is not safe as the name of a file, and as a word in a shell.
func CheckName(name string) error {
	if len(name) > maxName || !validName().MatchString(name) || device().MatchString(name) {
		return hint.Errorf("%w: %q", ErrName, name).Try(`use up to %d of the letters A to Z, digits, ".", "_" and "-", begin with a letter or digit, and avoid names such as "nul"`, maxName)
	}
	return nil
}

// Fold returns what names that count as the same have in common, since a file system may ignore case.
func Fold(name string) string { return strings.ToLower(name) }

// Roster is the tasks that were started in one project.
type Roster struct{ dir string }

// Of returns a project's.
func Of(p project.Project) Roster { return Roster{p.Record("tasks")} }

// The files of a task.
const (
	recordFile = ".json"
	lockFile   = ".lock"
	logFile    = ".log"
	stopFile   = ".stop"
)

func (r Roster) path(name, kind string) string { return filepath.Join(r.dir, Fold(name)+kind) }

// LogPath returns the file that has what a task has printed.
func (r Roster) LogPath(name string) string { return r.path(name, logFile) }

// held reports whether a process has a lock. Those who only look share it for a moment.
func held(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func (r Roster) load(name string) (e Entry, err error) {
	if err = fs.ErrNotExist; CheckName(name) == nil {
		e, err = state.Load[Entry](r.path(name, recordFile), version)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.Errorf("%w: %q", ErrUnknown, name).Try("see iflow task list, in the folder where it was started")
	}
	return e, err
}

// Get returns a task as it now is.
func (r Roster) Get(name string) (Entry, error) {
	e, err := r.load(name)
	if err == nil && e.State == Running && !held(r.path(name, lockFile)) {
		// It may have ended, or been taken up again, since it was read.
		if e, err = r.load(name); err == nil && e.State == Running && !held(r.path(name, lockFile)) {
			e.State, e.PID = Killed, 0
		}
	}
	if e.Queue != "" && e.State != Running && held(r.queuePath(e.Queue)) {
		e.State = Queued
	}
	return e, err
}

// List returns the tasks, oldest first. A record that cannot be read is left out, and named in the error.
func (r Roster) List() (all []Entry, err error) {
	files, _ := os.ReadDir(r.dir) // no folder, no tasks
	for _, file := range files {
		name, isRecord := strings.CutSuffix(file.Name(), recordFile)
		if !isRecord {
			continue
		}
		if e, failure := r.Get(name); failure == nil {
			all = append(all, e)
		} else if !errors.Is(failure, ErrUnknown) {
			err = errors.Join(err, failure)
		}
	}
	slices.SortFunc(all, func(a, b Entry) int { return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name)) })
	return all, err
}

// Await returns a task once it is neither queued nor running. Meanwhile, if set, is called each time that it still is.
func (r Roster) Await(ctx context.Context, name string, meanwhile func(Entry) error) (Entry, error) {
	for {
		e, err := r.Get(name)
		if err == nil && e.State.Live() && meanwhile != nil {
			err = meanwhile(e)
		}
		if err != nil || !e.State.Live() {
			return e, err
		}
		select {
		case <-ctx.Done():
			return e, ctx.Err()
		case <-time.After(Poll):
		}
	}
}

// Stop has a task end, and does not wait for that. It sends no signal: the process that has the
// task finds the request, and so no other process, and no other task of a batch, can be hit.
func (r Roster) Stop(e Entry) error {
	if !e.State.Live() {
		return nil
	}
	c, err := r.Claim(e.Name)
	if errors.Is(err, ErrRunning) {
		return os.WriteFile(r.path(e.Name, stopFile), nil, 0o600)
	} else if err != nil {
		return err
	}
	defer c.Release()
	if c.Queue == "" {
		return nil // it has ended meanwhile
	}
	c.State, c.Queue, c.Ended = Stopped, "", time.Now()
	return c.Save()
}
