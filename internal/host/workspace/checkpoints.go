package workspace

import (
	"context"
	"io"

	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/store"
)

// step is the work on one prompt, or one command of the user's. It lies between two
// checkpoints, and is what /undo takes back. Their records call it a turn.
type step struct {
	number int
	open   bool          // whether it has yet to end
	begun  chan struct{} // closed when its first checkpoint is taken, or has failed
	failed error
	// ending is the note for its last checkpoint, once that is due.
	ending *store.Note
}

// Begin starts a step all of whose changes are the task's, such as a command, and returns
// its number. Its checkpoint is taken while the sandbox starts.
func (w *Workspace) Begin(ctx context.Context, note store.Note) int { return w.begin(ctx, note, true) }

// BeginPrompt starts a step in which only what runs between [Workspace.BeforeCall] and
// [Workspace.AfterCall], or under [Workspace.Act], is the task's doing.
func (w *Workspace) BeginPrompt(ctx context.Context, note store.Note) { w.begin(ctx, note, false) }

func (w *Workspace) begin(ctx context.Context, note store.Note, whole bool) int {
	w.finishStep(ctx)
	w.owner.Lock() // until the checkpoint is taken
	w.step, note.Tool = step{number: w.step.number + 1, open: true, begun: make(chan struct{})}, store.Start
	w.owner.whole, w.owner.acted = whole, whole
	w.LabelCopy(stage.Label{Prompt: note.Subject, Conversation: note.Conversation})
	if note.Then = w.owner.is; whole {
		note.Then = store.ByRun
	}
	go func() {
		defer w.owner.Unlock()
		defer close(w.step.begun)
		if w.saves() && w.step.number == 1 {
			if warning := w.Store.Unfinished(); warning != "" {
				w.Notices.Warn(warning)
			}
		}
		if w.step.failed = w.save(ctx, note); w.step.number > 1 {
			w.syncOrWarn(ctx, stage.Resting)
		}
		w.owner.inStep = true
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

// Ready waits until the step can be undone, and its stage is whole.
func (w *Workspace) Ready() error {
	if <-w.step.begun; w.stage.Load() != nil && w.step.failed == nil {
		defer w.Notices.Doing("bringing the stage's dependencies up to date")()
		return w.stage.Load().Ready()
	}
	return w.step.failed
}

// BeforeCall takes the checkpoint for a call that can change files, which must not
// run after an error.
func (w *Workspace) BeforeCall(ctx context.Context, note store.Note) error {
	if err := w.Ready(); err != nil {
		return err
	}
	w.owner.Lock()
	defer w.owner.Unlock()
	if err := w.sync(ctx, stage.Call); err != nil {
		return err
	}
	note.Then = store.ByRun
	if err := w.save(ctx, note); err != nil {
		return err
	}
	w.owner.calls++
	w.owner.acted = true
	return nil
}

// AfterCall follows such a call, also one that was cancelled.
func (w *Workspace) AfterCall(ctx context.Context) {
	w.NewSecret() // one that the call has written is known to the sandbox anyway
	w.owner.Lock()
	defer w.owner.Unlock()
	w.owner.calls = max(0, w.owner.calls-1)
	w.settle(ctx)
}

// Midway takes a checkpoint within a step that is one command, once what the command has
// done so far is audited or has landed. It may be called from any goroutine while that runs.
func (w *Workspace) Midway(ctx context.Context, note store.Note) error {
	w.owner.Lock()
	defer w.owner.Unlock()
	w.auditOwnWork()
	if err := w.sync(ctx, stage.Call); err != nil {
		return err
	}
	note.Then = store.ByRun
	return w.save(ctx, note)
}

// End ends a step, also one that was cancelled.
func (w *Workspace) End(ctx context.Context, note store.Note) {
	w.EndAtClose(note)
	w.finishStep(ctx)
}

// EndAtClose ends the last step once the sandbox has gone, so that an undo also
// covers what its background jobs do until then.
func (w *Workspace) EndAtClose(note store.Note) {
	note.Tool, w.step.ending = store.End, &note
	if w.stage.Load() != nil {
		w.owner.Lock()
		defer w.owner.Unlock()
		w.syncOrWarn(context.Background(), stage.StepEnd)
	}
}

// finishStep takes the checkpoint that is due, if there is one.
func (w *Workspace) finishStep(ctx context.Context) {
	note := w.step.ending
	if w.step.ending, w.step.open = nil, false; note == nil {
		return
	}
	ctx = context.WithoutCancel(ctx)
	w.owner.Lock()
	defer w.owner.Unlock()
	if w.owner.whole, w.owner.calls, w.owner.inStep = false, 0, false; w.step.failed != nil {
		return // nothing has been allowed to change
	}
	// What only the look at everything finds is a call's doing: a write through a new
	// hard link, or into an unsaved folder.
	if w.owner.acted {
		_ = w.handTo(ctx, store.ByRun) // the checkpoint meets the same error
	}
	note.Then = w.idle(ctx)
	w.auditOwnWork()
	if err := w.save(ctx, *note); err != nil {
		w.Notices.Say(err.Error())
	}
}

func (w *Workspace) saves() bool {
	return w.Config.Records.Checkpoints && w.Wanted != ThrowAway && w.ReadOnly == ""
}

// save takes a checkpoint, from which note.Then owns the changes. The caller holds w.owner.
func (w *Workspace) save(ctx context.Context, note store.Note) error {
	if note.Then = w.owning(note.Then); !w.saves() {
		return w.handedTo(ctx, note.Then, nil)
	}
	note.Run, note.Turn = w.run, w.step.number
	done := w.Notices.Waiting(w.Store.Progress("saving a checkpoint"))
	c, err := w.Store.Create(ctx, note)
	done()
	if err := w.handedTo(ctx, note.Then, err); err != nil {
		return err
	}
	w.first.CompareAndSwap(nil, &c)
	const maxNamed = 10
	for _, skipped := range c.Skipped[:min(len(c.Skipped), maxNamed)] {
		w.Notices.Warn("checkpoints leave out " + skipped.String())
	}
	if len(c.Skipped) > maxNamed {
		w.Notices.Warn("checkpoints leave out more; iflow checkpoint list --json names them")
	}
	if w.Store.Unwatched() {
		w.Notices.Warn("inotify has no watches left, so each call waits for a look at every file; raise fs.inotify.max_user_watches and max_user_instances with sysctl")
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
