// Package store saves a workspace, with its git history, in a git repository of its
// own, tells what a run did to it, and takes that back. It runs no git and reads none
// of the user's git configuration. The workspace may be hostile, and may change while
// it is read.
//
// Begin with snapshot.go, which takes a checkpoint. history.go cuts a run into the
// intervals between its checkpoints and says whose each is. changes.go reads those
// for the report, and revert.go takes them out of the present. That gives a goal, which
// compare.go turns into steps and restore.go carries out.
//
// The stored formats are in docs/architecture.md. Package checkpoint is the released
// part of this one.
package store

import (
	"errors"
	"time"

	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/shared/chat"
)

var (
	// ErrUnknown means that a name fits no checkpoint, or several.
	ErrUnknown = errors.New("no such checkpoint")
	// ErrNothingToUndo means that no run on record has changed anything.
	ErrNothingToUndo = errors.New("there is nothing to undo")
	// ErrConflict means that an undo would take back what is not the run's.
	ErrConflict = errors.New("nothing was undone")
	// ErrDamaged means that saved data is missing, or is not what was stored.
	ErrDamaged = objects.ErrDamaged
)

// These stand in the place of a tool, for a checkpoint that precedes no call.
const (
	Start         = "start"   // before a turn: a prompt, or a command of the user's
	End           = "end"     // after one
	Manual        = "manual"  // because the user asked
	BeforeRestore = "restore" // what a restore replaced
)

// Owner is whose doing the changes of some interval are.
type Owner string

// The owners.
const (
	// ByRun is for a call or command. The first version of the records knows no other.
	ByRun Owner = ""
	// ByUser is for when no process of the sandbox was alive but the guest.
	ByUser Owner = "user"
	// Uncertain is for when a background job or a server was.
	Uncertain Owner = "uncertain"
)

// Note says why a checkpoint is taken.
type Note struct {
	// Tool is about to run, or is one of [Start], [End], [Manual] and [BeforeRestore].
	Tool string `json:"tool"`
	// Subject is the prompt, command, path or label. It is not safe to display as it is.
	Subject string `json:"subject,omitempty"`
	// File is the absolute path that an edit is about to write. From then on it is
	// saved even if it is ignored.
	File string     `json:"file,omitempty"`
	Call *chat.Call `json:"toolCall,omitempty"`
	// Run and Turn group the checkpoints that are undone together.
	Run  string `json:"run,omitempty"`
	Turn int    `json:"turn,omitempty"`
	// Conversation and Position point into a saved conversation.
	Conversation string `json:"conversation,omitempty"`
	Position     int64  `json:"position,omitempty"`
	// Then owns what changes until the first mark, or the run's next checkpoint.
	Then Owner `json:"then,omitempty"`
}

// files returns all the paths that an edit is about to change.
func (n Note) files() (paths []string) {
	if n.File != "" {
		paths = append(paths, n.File)
	}
	if n.Call != nil {
		paths = append(paths, n.Call.OtherFiles...)
	}
	return paths
}

// Checkpoint is a saved state of the workspace.
type Checkpoint struct {
	Name string    `json:"name"`
	Time time.Time `json:"time"`
	Note
	// Commit is in the store's repository.
	Commit string `json:"commitHash"`
	// Marks are the moments until the run's next checkpoint at which the owner changed.
	// That of a restore is what it set out to leave.
	Marks []Mark `json:"marks,omitempty"`
	// Skipped is the first of the files that could not be saved.
	Skipped []Omission `json:"skipped,omitempty"`
	// Problem says why the record cannot be read, if it cannot.
	Problem string `json:"problem,omitempty"`
}

// Mark is a saved state that has no name, such as the one that a call left behind.
type Mark struct {
	Commit string `json:"commitHash"`
	Then   Owner  `json:"then,omitempty"`
}

// states returns the checkpoint's own, and then its marks.
func (c Checkpoint) states() []Mark { return append([]Mark{{c.Commit, c.Then}}, c.Marks...) }

// latest returns the last of [Checkpoint.states].
func (c Checkpoint) latest() Mark { return c.states()[len(c.Marks)] }

// Omission is a path that is left alone, and the reason.
type Omission struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// Scope narrows a restore. The zero value takes in everything.
type Scope struct {
	// Paths are absolute. If there are any, only they and what is beneath them are restored.
	Paths []string
	// KeepGit leaves the project's branches, index and objects as they are.
	KeepGit bool
	// Since limits the restore to what differs between this checkpoint and the target.
	Since *Checkpoint
}

// Undo chooses what is taken back, and how.
type Undo struct {
	Span Span
	// Back counts the runs that changed anything, from 1 for the last. With zero it is
	// the last of them or of the restores, so that an undo can be taken back.
	Back    int
	KeepGit bool
	// Force also takes back the user's later work where it overlaps.
	Force bool
}

// Span is how much an undo takes back.
type Span int

// The spans. Both pass over what changed nothing, and both count a restore as one.
const (
	LastRun Span = iota
	LastTurn
)

// Action is what becomes of a path.
type Action string

// The actions.
const (
	Create  Action = "create"
	Replace Action = "replace"
	Delete  Action = "delete"
)

// Change is one path that a restore writes or deletes.
type Change struct {
	Action Action
	// Path is relative to the first folder, or else absolute. That of a folder ends in a slash.
	Path string
	// Conflict is set if the path has been changed since [Scope.Since].
	Conflict bool
	// Uncertain is set if the change that is taken back may have been the user's.
	Uncertain bool
}

// RefChange is HEAD, a branch or a tag of the project that a run or a restore moves. From
// or To is empty where it does not exist.
type RefChange struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
	// Conflict is set if the ref has moved since [Scope.Since].
	Conflict bool `json:"-"`
	// Uncertain is set if it moved between calls, beside a background job or a server.
	Uncertain bool `json:"-"`
	// Added and Dropped are the newest of the commits that only To, or only From, leads to.
	Added   []Commit `json:"added,omitempty"`
	Dropped []Commit `json:"dropped,omitempty"`
}
