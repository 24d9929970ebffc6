package run

import (
	"context"
	"crypto/rand"
	"sync/atomic"

	"iflow/checkpoint"
	"iflow/internal/paths"
	"iflow/internal/sandbox"
)

// Guard takes the checkpoints of one run: around each turn, and before each call
// that can change files. Its methods are for one goroutine at a time.
type Guard struct {
	store *checkpoint.Store
	on    bool
	copy  bool // whether the workspace is a private copy, which iflow undo does not reach
	warn  func(string)
	run   string
	first atomic.Pointer[checkpoint.Checkpoint]

	turn   int
	begun  chan struct{} // closed when the turn's first checkpoint is taken, or has failed
	failed error
	named  map[checkpoint.Omission]bool
}

// NewGuard returns the guard for a sandbox. The caller must close it.
func NewGuard(options sandbox.Options) *Guard {
	return &Guard{store: Checkpoints(options.Config, options.Flags), warn: options.Warn, run: rand.Text(),
		copy: paths.Within(options.Config.Dir, string(options.Config.State)),
		on:   options.Config.Records.Checkpoints && options.ReadOnly == "", named: map[checkpoint.Omission]bool{}}
}

// Begin starts a turn. Its checkpoint is taken while the sandbox starts and the
// model thinks.
func (g *Guard) Begin(ctx context.Context, note checkpoint.Note) {
	g.turn++
	g.begun, note.Tool = make(chan struct{}), checkpoint.Start
	go func() {
		defer close(g.begun)
		if g.on && g.turn == 1 {
			if warning := g.store.Unfinished(); warning != "" {
				g.warn(warning)
			}
		}
		g.failed = g.take(ctx, note)
	}()
}

// Ready waits until the turn can be undone.
func (g *Guard) Ready() error {
	<-g.begun
	return g.failed
}

// Before takes the checkpoint for a call, which must not run after an error.
func (g *Guard) Before(ctx context.Context, note checkpoint.Note) error {
	if err := g.Ready(); err != nil {
		return err
	}
	return g.take(ctx, note)
}

// End ends a turn, also one that was cancelled.
func (g *Guard) End(ctx context.Context, note checkpoint.Note) {
	if g.Ready() != nil {
		return // nothing has been allowed to change
	}
	note.Tool = checkpoint.End
	if err := g.take(context.WithoutCancel(ctx), note); err != nil {
		g.warn(err.Error())
	}
}

func (g *Guard) take(ctx context.Context, note checkpoint.Note) error {
	if !g.on {
		return nil
	}
	note.Run, note.Turn = g.run, g.turn
	c, err := g.store.Create(ctx, note)
	if err != nil {
		return err
	}
	g.first.CompareAndSwap(nil, &c)
	const maxNamed = 10
	for _, skipped := range c.Skipped {
		if !g.named[skipped] && len(g.named) < maxNamed {
			g.named[skipped] = true
			g.warn("checkpoints leave out " + skipped.String())
		}
	}
	return nil
}

// Close follows the sandbox's, and adds to its report, if there is one.
func (g *Guard) Close(report *sandbox.Report) {
	if first := g.first.Load(); first != nil && report != nil && !g.copy {
		report.Checkpoint = first.Name
	}
	if err := g.store.Close(); err != nil {
		g.warn("the checkpoints could not be pruned: " + err.Error())
	}
}
