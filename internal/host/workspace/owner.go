package workspace

import (
	"cmp"
	"context"
	"sync"
	"time"

	"iflow/internal/host/workspace/audit"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/store"
)

// This file says whose doing a change is. While a call, command or hook runs, it is the
// task's. At other times it is the user's, unless a process is alive in the sandbox.

// owner is who changes the workspace at present. Its lock is held while that changes.
type owner struct {
	sync.Mutex
	is store.Owner
	// calls and acts count what is running. Whole is set for a step that is one command.
	calls, acts int
	whole       bool
	// acted is whether anything has run in this step.
	acted  bool
	closed bool
	// unsaved is why the last state could not be saved, if it could not.
	unsaved error

	// The rest is for a stage. Busy is whether a process was alive in the sandbox when
	// something last ended, and unlanded is why the last sync failed.
	inStep, busy, landing bool
	unlanded              error
}

// owning returns whose the changes to the folders are, when those in the sandbox are someone's.
func (w *Workspace) owning(inSandbox store.Owner) store.Owner {
	if kind := w.Kind(); kind != Direct && kind != Copy && !w.owner.landing { // a copy's checkpoints are of the copy
		return store.ByUser
	}
	return inSandbox
}

// Act says that a program is about to run for the task outside any call, such as a hook.
// It must not run after an error. Done follows its end.
func (w *Workspace) Act(ctx context.Context) (done func(), err error) {
	passed := w.passOverSecrets()
	return w.act(ctx, func() {
		passed()
		w.settle(ctx)
	})
}

// Serve is [Workspace.Act] for programs that stay. Started follows their start, from any goroutine.
func (w *Workspace) Serve(ctx context.Context) (started func(), err error) {
	return w.act(ctx, func() {
		if w.owner.busy = true; !w.owner.closed && !w.owner.running() {
			_ = w.handTo(context.WithoutCancel(ctx), store.Uncertain) // the next call meets the same error
		}
	})
}

func (w *Workspace) act(ctx context.Context, then func()) (done func(), err error) {
	if err := w.Ready(); err != nil {
		return nil, err
	}
	w.owner.Lock()
	defer w.owner.Unlock()
	if err := cmp.Or(w.sync(ctx, stage.Call), w.handTo(ctx, store.ByRun)); err != nil {
		return nil, err
	}
	w.owner.acts++
	w.owner.acted = true
	return func() {
		w.owner.Lock()
		defer w.owner.Unlock()
		w.owner.acts--
		then()
	}, nil
}

func (o *owner) running() bool { return o.whole || o.calls+o.acts > 0 }

// Unsaved returns why what the task has last done could not land or be saved, or nil.
func (w *Workspace) Unsaved() error {
	w.owner.Lock()
	defer w.owner.Unlock()
	if w.first.Load() == nil {
		return w.owner.unlanded // or nothing has been allowed to change
	}
	return cmp.Or(w.owner.unlanded, w.owner.unsaved)
}

// settle follows something that has run.
func (w *Workspace) settle(ctx context.Context) {
	if !w.owner.closed {
		ctx = context.WithoutCancel(ctx)
		then := w.idle(ctx) // first, so that nothing can be planted after the audit
		w.auditOwnWork()
		w.syncOrWarn(ctx, stage.Call)
		_ = w.handTo(ctx, then) // the changes stay the task's, and the next call meets the same error
	}
}

func (w *Workspace) auditOwnWork() {
	if w.owner.is != store.ByUser {
		w.Audit()
	}
}

// idle returns whose the changes are from now on, if nothing more is started.
func (w *Workspace) idle(ctx context.Context) store.Owner {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if w.owner.running() {
		return store.ByRun
	}
	if w.owner.busy = w.Busy == nil || w.Busy(ctx); w.owner.busy {
		return store.Uncertain
	}
	return store.ByUser
}

// beforeLastAudit precedes the last audit of a sandbox that has gone, so that the user's work
// is spared and what is quarantined is not taken for theirs. It returns what follows that.
func (w *Workspace) beforeLastAudit() (audited func()) {
	ctx := context.Background()
	w.owner.Lock()
	_ = w.handTo(ctx, store.ByRun) // the next checkpoint meets the same error
	return func() {
		defer w.owner.Unlock()
		// The last checkpoint of a step that is due comes next, and does the same.
		if w.step.ending == nil && !w.owner.running() {
			_ = w.handTo(ctx, store.ByUser)
		}
	}
}

// handTo saves the workspace, if the changes are to have another owner.
func (w *Workspace) handTo(ctx context.Context, next store.Owner) (err error) {
	if next = w.owning(next); next == w.owner.is {
		return nil
	}
	if w.first.Load() != nil {
		done := w.Notices.Waiting(w.Store.Progress("saving a checkpoint"))
		err = w.Store.Mark(ctx, next)
		done()
	}
	return w.handedTo(ctx, next, err)
}

// handedTo follows the saving of a state, and returns its error. What the user has
// made until then is theirs to keep.
func (w *Workspace) handedTo(ctx context.Context, next store.Owner, err error) error {
	if w.owner.unsaved = err; err != nil {
		return err
	}
	switch running := w.audit.Load(); {
	case running == nil:
	case w.owner.is == store.ByUser:
		if err := running.AcceptAll(w.appeared(ctx, running)); err != nil {
			w.Notices.Warn("the audit cannot note your own changes: " + err.Error())
		}
	case next == store.ByUser && w.first.Load() == nil:
		running.Appeared() // so that none of this is taken for the user's
	}
	w.owner.is = next
	return nil
}

// appeared returns what the user has made since the changes became theirs. There is no checkpoint to
// tell that while a person's sandbox waits for its first prompt, or if none are taken.
func (w *Workspace) appeared(ctx context.Context, running *audit.Audit) []string {
	if w.first.Load() == nil && (w.Attended || !w.saves()) {
		return running.Appeared()
	}
	made, _ := w.Store.Appeared(ctx) // without them, more is quarantined
	return made
}
