package workspace

import (
	"context"
	"io"

	"iflow/checkpoint"
)

// step is the work on one prompt, or one command of the user's. It lies between two
// checkpoints, and is what /undo takes back. Their records call it a turn.
type step struct {
	number int
	open   bool          // whether it has yet to end
	begun  chan struct{} // closed when its first checkpoint is taken, or has failed
	failed error
	// ending is the note for its last checkpoint, once that is due.
	ending *checkpoint.Note
}

// Begin starts a step, and returns its number. Its checkpoint is taken while the
// sandbox starts and the model thinks.
func (w *Workspace) Begin(ctx context.Context, note checkpoint.Note) int {
	w.finishStep(ctx)
	w.step, note.Tool = step{number: w.step.number + 1, open: true, begun: make(chan struct{})}, checkpoint.Start
	go func() {
		defer close(w.step.begun)
		if w.saves() && w.step.number == 1 {
			if warning := w.Store.Unfinished(); warning != "" {
				w.Notices.Warn(warning)
			}
		}
		w.step.failed = w.save(ctx, note)
	}()
	return w.step.number
}

// Step returns the number of the step that has yet to end, or 0.
func (w *Workspace) Step() int {
	if !w.step.open {
		return 0
	}
	return w.step.number
}

// Ready waits until the step can be undone.
func (w *Workspace) Ready() error {
	<-w.step.begun
	return w.step.failed
}

// BeforeCall takes the checkpoint for a call that can change files, which must not
// run after an error.
func (w *Workspace) BeforeCall(ctx context.Context, note checkpoint.Note) error {
	if err := w.Ready(); err != nil {
		return err
	}
	return w.save(ctx, note)
}

// AfterCall follows such a call, also one that was cancelled.
func (w *Workspace) AfterCall(context.Context) {
	w.NewSecret() // one that the call has written is known to the sandbox anyway
	w.Audit()
}

// End ends a step, also one that was cancelled.
func (w *Workspace) End(ctx context.Context, note checkpoint.Note) {
	w.EndAtClose(note)
	w.finishStep(ctx)
}

// EndAtClose ends the last step once the sandbox has gone, so that an undo also
// covers what its background jobs do until then.
func (w *Workspace) EndAtClose(note checkpoint.Note) {
	note.Tool, w.step.ending = checkpoint.End, &note
}

// finishStep takes the checkpoint that is due, and reports whether there was one.
func (w *Workspace) finishStep(ctx context.Context) bool {
	note := w.step.ending
	if w.step.ending, w.step.open = nil, false; note == nil || w.Ready() != nil {
		return false // after a failure, nothing has been allowed to change
	}
	err := w.save(context.WithoutCancel(ctx), *note)
	if err != nil {
		w.Notices.Say(err.Error())
	}
	return w.saves() && err == nil
}

func (w *Workspace) saves() bool { return w.Config.Records.Checkpoints && w.ReadOnly == "" }

func (w *Workspace) save(ctx context.Context, note checkpoint.Note) error {
	if !w.saves() {
		return nil
	}
	note.Run, note.Turn = w.run, w.step.number
	c, err := w.Store.Create(ctx, note)
	if err != nil {
		return err
	}
	w.first.CompareAndSwap(nil, &c)
	const maxNamed = 10
	for _, skipped := range c.Skipped[:min(len(c.Skipped), maxNamed)] {
		w.Notices.Warn("checkpoints leave out " + skipped.String())
	}
	return nil
}

// Diff writes what has changed since the first checkpoint. It may be called from any
// goroutine, and its text is not safe to show as it is.
func (w *Workspace) Diff(ctx context.Context, out io.Writer) error {
	first := w.first.Load()
	if first == nil {
		return nil
	}
	return w.Store.Diff(ctx, out, *first, nil)
}
