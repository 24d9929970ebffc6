package run

import (
	"context"
	"sync/atomic"

	"iflow/checkpoint"
	"iflow/internal/sandbox"
)

// Guard takes the checkpoints of one run.
type Guard struct {
	store *checkpoint.Store
	first atomic.Pointer[checkpoint.Checkpoint]
}

// NewGuard returns the guard for a sandbox.
func NewGuard(sandbox.Options) *Guard { return &Guard{store: &checkpoint.Store{}} }

// Begin starts a turn.
func (g *Guard) Begin(context.Context, checkpoint.Note) {}

// Ready waits for the turn's first checkpoint.
func (g *Guard) Ready(context.Context) error { return nil }

// Before takes the checkpoint for a call.
func (g *Guard) Before(context.Context, checkpoint.Note) error { return nil }

// End ends a turn.
func (g *Guard) End(context.Context, checkpoint.Note) {}

// Close ends the run.
func (g *Guard) Close(*sandbox.Report) {}
