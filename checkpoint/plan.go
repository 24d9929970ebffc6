package checkpoint

import (
	"context"
	"errors"
	"io"
)

// Store is the checkpoints of one project.
type Store struct{}

// Plan is what a restore would do.
type Plan struct {
	Target  Checkpoint
	Changes []Change
	Refs    []RefChange
	// Kept differs from the checkpoint, and will be left as it is.
	Kept []Omission
}

// Empty reports whether there is nothing to do.
func (p *Plan) Empty() bool { return len(p.Changes) == 0 }

// String is the preview.
func (p *Plan) String() string { return "" }

// List returns the checkpoints, newest first.
func (s *Store) List() ([]Checkpoint, error) { return nil, errors.ErrUnsupported }

// Find takes a name, a unique part of one, or a number in the list.
func (s *Store) Find(string) (Checkpoint, error) { return Checkpoint{}, errors.ErrUnsupported }

// Plan works out a restore.
func (s *Store) Plan(context.Context, Checkpoint, Scope) (*Plan, error) {
	return nil, errors.ErrUnsupported
}

// PlanUndo works out an undo.
func (s *Store) PlanUndo(context.Context, Span) (*Plan, error) { return nil, errors.ErrUnsupported }

// Diff writes a unified diff from a checkpoint to another, or with nil, to the present.
func (s *Store) Diff(context.Context, io.Writer, Checkpoint, *Checkpoint) error {
	return errors.ErrUnsupported
}

// Restore carries out a plan.
func (s *Store) Restore(context.Context, *Plan, Note) (Checkpoint, error) {
	return Checkpoint{}, errors.ErrUnsupported
}
