package checkpoint

import (
	"context"
	"io"
	"time"

	"iflow/internal/host/workspace/store"
)

// Options say what is saved, and where. The paths are absolute and hold no symlinks.
type Options struct {
	// History is the store's git repository, and Records the folder of its records.
	History, Records string
	// Folders is the workspace. The first is the project.
	Folders []string
	// Inspect, if set, finds the paths in some folders that need care.
	Inspect func(ctx context.Context, folders []string) (Care, error)
	// MaxFile is the size above which a file is skipped. Zero means 2 GiB.
	MaxFile int64
	// MaxAge and MaxBytes bound the store, if they are positive.
	MaxAge   time.Duration
	MaxBytes int64
}

// Care is the paths that are not treated like the rest.
type Care struct {
	// Hidden is never stored, overwritten or deleted.
	Hidden []string
	// Obeyed is run or obeyed by the host, and is restored only if [Scope.Paths] names it.
	Obeyed []string
}

// Store is the checkpoints of one project. Its methods may be called concurrently,
// and several processes may share it.
type Store struct{ inner *store.Store }

// New returns a store, and touches no file. The caller must close it.
func New(opts Options) *Store { return &Store{store.New(opts.inner())} }

// Close packs and prunes the store, if that is due.
func (s *Store) Close() error { return s.inner.Close() }

// Create saves the workspace as it is. After an error nothing has been recorded.
func (s *Store) Create(ctx context.Context, note Note) (Checkpoint, error) {
	c, err := s.inner.Create(ctx, note.inner())
	return checkpointOf(c), err
}

// List returns the checkpoints, newest first.
func (s *Store) List() ([]Checkpoint, error) {
	list, err := s.inner.List()
	return each(list, checkpointOf), err
}

// Find takes a name, a unique part of one, or a number in the list.
func (s *Store) Find(name string) (Checkpoint, error) {
	c, err := s.inner.Find(name)
	return checkpointOf(c), err
}

// Diff writes a unified diff of the files from a checkpoint to another, or with nil,
// to the present. The text is not safe to show as it is.
func (s *Store) Diff(ctx context.Context, w io.Writer, from Checkpoint, to *Checkpoint) error {
	return s.inner.Diff(ctx, w, from.inner(), optional(to, Checkpoint.inner))
}

// Plan works out a restore, and changes nothing in the workspace.
func (s *Store) Plan(ctx context.Context, target Checkpoint, scope Scope) (*Plan, error) {
	plan, err := s.inner.Plan(ctx, target.inner(), scope.inner())
	return planOf(plan), err
}

// PlanUndo works out how to take back the last run or turn that changed anything.
// Files that it did not change are left alone. If it was killed, nobody knows
// which those are, and all go back. Later work that would be lost is marked as a conflict.
func (s *Store) PlanUndo(ctx context.Context, span Span) (*Plan, error) {
	plan, err := s.inner.PlanUndo(ctx, store.Undo{Span: store.Span(span), Force: true})
	return planOf(plan), err
}

// Restore carries out a plan, and returns the checkpoint that it first makes of the
// present. Nothing may write to the workspace meanwhile. The plan is worked out
// again, so whatever has changed since it was shown is saved too.
//
// Missing or damaged data is found before any file is touched. The other files are
// then restored, and the error names the rest.
func (s *Store) Restore(ctx context.Context, plan *Plan, note Note) (saved Checkpoint, err error) {
	request := &store.Plan{Target: plan.Target.inner(), Scope: plan.Scope.inner()}
	if made := plan.inner; made != nil && made.Target.Name == plan.Target.Name && (made.Scope.Since == nil) == (plan.Scope.Since == nil) {
		same := *made
		same.Scope, request = request.Scope, &same
	}
	c, err := s.inner.Restore(ctx, request, note.inner())
	return checkpointOf(c), err
}

// Unfinished returns a warning if the last thing to happen was a restore that did not end.
func (s *Store) Unfinished() (warning string) { return s.inner.Unfinished() }

// Export writes a checkpoint's project, with its history, into an empty folder.
func (s *Store) Export(ctx context.Context, c Checkpoint, dir string) error {
	return s.inner.Export(ctx, c.inner(), dir)
}

// Branch gives the project a new branch at what was HEAD in a checkpoint. It adds
// the objects that the project lacks, and changes no file that exists.
func (s *Store) Branch(ctx context.Context, c Checkpoint, name string) error {
	return s.inner.Branch(ctx, c.inner(), name)
}

// Prune drops the oldest checkpoints until the rest are within [Options.MaxAge] and
// about [Options.MaxBytes]. Those of the last run always stay.
func (s *Store) Prune(ctx context.Context) (Pruned, error) {
	pruned, err := s.inner.Prune(ctx)
	return Pruned(pruned), err
}

// Check reports whether the store can be written to, whether its files fit their
// checksums, and whether it has all that the newest checkpoint needs.
func (s *Store) Check(ctx context.Context) error { return s.inner.Check(ctx) }

// ChangeTimes returns what the last checkpoint saw of one of the folders, or nil. For
// a slash-separated name, the function gives when the file last changed, or zero if
// that is not known, and false for one that is ignored, hidden or absent.
func (s *Store) ChangeTimes(folder string) func(name string) (time.Time, bool) {
	return s.inner.ChangeTimes(folder)
}
