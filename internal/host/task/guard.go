package task

import (
	"context"
	"crypto/rand"
	"sync/atomic"

	"iflow/checkpoint"
	"iflow/internal/host/sandbox"
	"iflow/internal/shared/paths"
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
	open   bool          // whether the turn has yet to end
	begun  chan struct{} // closed when the turn's first checkpoint is taken, or has failed
	failed error
	// ending is the note for the end of the turn, once that is due.
	ending *checkpoint.Note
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
	g.end(ctx)
	g.turn++
	g.open = true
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
	g.EndAtClose(note)
	g.end(ctx)
}

// EndAtClose ends the last turn once the sandbox has gone, so that an undo also
// covers what its background jobs do until then.
func (g *Guard) EndAtClose(note checkpoint.Note) {
	note.Tool, g.ending = checkpoint.End, &note
}

// end takes the checkpoint that is due, and reports whether there was one.
func (g *Guard) end(ctx context.Context) bool {
	note := g.ending
	if g.ending, g.open = nil, false; note == nil || g.Ready() != nil {
		return false // after a failure, nothing has been allowed to change
	}
	err := g.take(context.WithoutCancel(ctx), *note)
	if err != nil {
		g.warn(err.Error())
	}
	return g.on && err == nil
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

// Close closes the guard and its sandbox, which may be nil, and returns the sandbox's report.
func (g *Guard) Close(box *sandbox.Box) (report *sandbox.Report) {
	if box != nil {
		box.Halt()
	}
	ended := g.end(context.Background())
	if box != nil {
		if ended {
			box.Seen = g.store.ChangeTimes
		}
		report = box.Close()
	}
	if first := g.first.Load(); first != nil && report != nil && !g.copy {
		report.Checkpoint = first.Name
	}
	if err := g.store.Close(); err != nil {
		g.warn("the checkpoints could not be pruned: " + err.Error())
	}
	return report
}
