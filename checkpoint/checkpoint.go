// Package checkpoint saves a workspace, with its git history, in a git repository
// of its own, and brings it back. It runs no git and reads none of the user's git
// configuration. The workspace may be hostile, and may change while it is read.
//
//	store := checkpoint.New(options)
//	defer store.Close()
//	saved, err := store.Create(ctx, checkpoint.Note{Tool: checkpoint.Manual})
//	...
//	plan, err := store.Plan(ctx, saved, checkpoint.Scope{})
//	// show plan
//	present, err := store.Restore(ctx, plan)
//
// What git ignores is left out. The stored formats are in docs/architecture.md.
//
// Other modules can use all of it, except that the Call of a [Note] is for iflow alone to set.
package checkpoint

import (
	"time"

	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/chat"
)

var (
	// ErrUnknown means that a name fits no checkpoint, or several.
	ErrUnknown = store.ErrUnknown
	// ErrNothingToUndo means that no run on record has changed anything.
	ErrNothingToUndo = store.ErrNothingToUndo
)

// These stand in the place of a tool, for a checkpoint that precedes no call.
const (
	Start         = "start"   // before a turn: a prompt, or a command of the user's
	End           = "end"     // after one
	Manual        = "manual"  // because the user asked
	BeforeRestore = "restore" // what a restore replaced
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
}

// Checkpoint is a saved state of the workspace.
type Checkpoint struct {
	Name string    `json:"name"`
	Time time.Time `json:"time"`
	Note
	// Commit is in the store's repository.
	Commit string `json:"commitHash"`
	// Skipped is the first of the files that could not be saved.
	Skipped []Omission `json:"skipped,omitempty"`
	// Problem says why the record cannot be read, if it cannot.
	Problem string `json:"problem,omitempty"`
}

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
}

// RefChange is HEAD, a branch or a tag of the project that a restore moves. From
// or To is empty where it does not exist.
type RefChange struct {
	Name, From, To string
	// Conflict is set if the ref has moved since [Scope.Since].
	Conflict bool
}

// Plan is what a restore would do.
type Plan struct {
	Target  Checkpoint
	Scope   Scope
	Changes []Change
	Refs    []RefChange
	// Kept differs from the checkpoint, and will be left as it is.
	Kept []Omission
	// GitFiles counts the changes inside git directories: refs, logs, index and objects.
	GitFiles int

	inner *store.Plan
}

// Empty reports whether there is nothing to do.
func (p *Plan) Empty() bool { return p.inner == nil || p.inner.Empty() }

// String is the preview. Names that could do harm on a terminal are quoted.
func (p *Plan) String() string {
	return (&store.Plan{Changes: each(p.Changes, Change.inner), Refs: each(p.Refs, RefChange.inner), Kept: each(p.Kept, Omission.inner), GitFiles: p.GitFiles}).String()
}

func (c Change) String() string    { return c.inner().String() }
func (r RefChange) String() string { return r.inner().String() }
func (o Omission) String() string  { return o.inner().String() }

// Pruned is the outcome of [Store.Prune].
type Pruned struct {
	Removed, Kept           int
	BytesBefore, BytesAfter int64
}
