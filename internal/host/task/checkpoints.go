package task

import (
	"context"
	"errors"
	"io"

	"iflow/internal/host/project/transcript"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

// Parts says what a restore takes back.
type Parts struct{ Files, Conversation bool }

// These are what a front end is handed of the store.
type (
	// Checkpoint is a saved state of the workspace.
	Checkpoint = store.Checkpoint
	// RestorePlan is what a restore or an undo would do.
	RestorePlan = store.Plan
)

// The tools of the checkpoints around a step.
const (
	StepStart = store.Start
	StepEnd   = store.End
)

// Checkpoints returns the project's, also if the run takes none.
func (t *Task) Checkpoints() *store.Store { return t.workspace.Store }

// Diff is [workspace.Workspace.Diff].
func (t *Task) Diff(ctx context.Context, w io.Writer) error {
	defer t.notices.Waiting(t.Checkpoints().Progress("comparing"))()
	return t.workspace.Diff(ctx, w)
}

// PlanRestore works out the way back to a checkpoint.
func (t *Task) PlanRestore(ctx context.Context, target Checkpoint) (*RestorePlan, error) {
	defer t.notices.Waiting(t.Checkpoints().Progress("reading the workspace"))()
	return t.Checkpoints().Plan(ctx, target, store.Scope{})
}

// PlanUndo works out how to take back the last step that changed anything. The plan is
// nil if there is none.
func (t *Task) PlanUndo(ctx context.Context, force bool) (*RestorePlan, error) {
	defer t.notices.Waiting(t.Checkpoints().Progress("reading the workspace"))()
	plan, err := t.Checkpoints().PlanUndo(ctx, store.Undo{Span: store.LastTurn, Force: force})
	if errors.Is(err, store.ErrNothingToUndo) {
		return nil, nil
	}
	return plan, err
}

// Apply changes the project's files with no sandbox, in a step that can be undone.
func (t *Task) Apply(ctx context.Context, subject string, change func() error) error {
	t.working.Lock()
	defer t.working.Unlock()
	return t.step(ctx, subject, func() error {
		if err := t.workspace.Ready(); err != nil {
			return err
		}
		return change()
	})
}

// Bring is [workspace.Workspace.Bring], in a step that can be undone. The task must be [Options.Staged].
func (t *Task) Bring(ctx context.Context, subject string, work *stage.Work, bring func(*stage.Stage, stage.Landing) error) error {
	return t.Apply(ctx, subject, func() error { return t.workspace.Bring(ctx, work, bring) })
}

// Restore carries out a plan. For files it ends the guest, with its background
// jobs; the next prompt starts another. If the files cannot be restored, the
// conversation stays as it is.
func (t *Task) Restore(ctx context.Context, plan *store.Plan, parts Parts) error {
	t.working.Lock()
	defer t.working.Unlock()
	var messages []chat.Message
	log := t.log
	if parts.Conversation {
		var err error
		if messages, err = MessagesAt(t.Conversations(), plan.Target); err != nil {
			return err
		}
		if len(messages) == 0 {
			log = t.Conversations().New()
		} else if log, err = t.open(plan.Target.Conversation); err != nil {
			return err
		}
	}
	if parts.Files && !plan.Empty() {
		if box := t.box.Load(); box != nil {
			box.Stop()
			t.restart = true
		}
		defer t.notices.Waiting(t.Checkpoints().Progress("restoring"))()
		if _, err := t.Checkpoints().Restore(ctx, plan, t.note("")); err != nil {
			if log != t.log {
				err = errors.Join(err, log.Close())
			}
			return err
		}
	}
	if !parts.Conversation {
		return nil
	}
	return t.rewind(log, messages)
}

// tellOfRestores tells the model what has been taken back since its last turn, here or by iflow undo.
func (t *Task) tellOfRestores(ctx context.Context) {
	if len(t.Session.Messages()) == 0 {
		return
	}
	changed, err := t.Checkpoints().RestoredSince(ctx, t.log.ID())
	if err != nil {
		t.notices.Warn("the model cannot be told what was undone: " + err.Error())
	} else if changed != nil {
		t.Session.Inform("Since your last turn the user has undone or restored changes to: " + list(changed) +
			". Do not rely on what you wrote or read there; look again.")
	}
}

// MessagesAt returns the conversation as it was at a checkpoint.
func MessagesAt(conversations transcript.Dir, at store.Checkpoint) ([]chat.Message, error) {
	if at.Conversation == "" {
		return nil, hint.Errorf("checkpoint %s belongs to no conversation", at.Name).Try("restore its files alone")
	}
	return conversations.Read(at.Conversation, at.Position)
}
