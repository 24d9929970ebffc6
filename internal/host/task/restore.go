package task

import (
	"context"
	"errors"
	"io"

	"iflow/agent/tools"
	"iflow/checkpoint"
	"iflow/internal/host/policy"
	"iflow/internal/host/project/transcript"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// Parts says what a restore takes back.
type Parts struct{ Files, Conversation bool }

// Checkpoints returns the project's, also if the run takes none.
func (r *Run) Checkpoints() *checkpoint.Store { return r.guard.store }

// Diff writes what has changed since the run's first checkpoint. The text is not
// safe to show as it is.
func (r *Run) Diff(ctx context.Context, w io.Writer) error {
	first := r.guard.first.Load()
	if first == nil {
		return nil
	}
	return r.Checkpoints().Diff(ctx, w, *first, nil)
}

// Restore carries out a plan. For files it ends the guest, with its background
// jobs; the next prompt starts another. If the files cannot be restored, the
// conversation stays as it is.
func (r *Run) Restore(ctx context.Context, plan *checkpoint.Plan, parts Parts) error {
	r.working.Lock()
	defer r.working.Unlock()
	var messages []chat.Message
	log := r.log
	if parts.Conversation {
		var err error
		if messages, err = MessagesAt(r.Conversations(), plan.Target); err != nil {
			return err
		}
		if len(messages) == 0 {
			log = r.Conversations().New()
		} else if log, err = r.open(plan.Target.Conversation); err != nil {
			return err
		}
	}
	if parts.Files && !plan.Empty() {
		if box := r.Box(); box != nil {
			box.Halt()
			r.stopped = true
		}
		if _, err := r.Checkpoints().Restore(ctx, plan, r.note("")); err != nil {
			if log != r.log {
				err = errors.Join(err, log.Close())
			}
			return err
		}
	}
	if !parts.Conversation {
		return nil
	}
	return r.rewind(log, messages)
}

// MessagesAt returns the conversation as it was at a checkpoint.
func MessagesAt(conversations transcript.Dir, at checkpoint.Checkpoint) ([]chat.Message, error) {
	if at.Conversation == "" {
		return nil, hint.Errorf("checkpoint %s belongs to no conversation", at.Name).Try("restore its files alone")
	}
	return conversations.Read(at.Conversation, at.Position)
}

// note points to the conversation as it now is.
func (r *Run) note(subject string) checkpoint.Note {
	return checkpoint.Note{Subject: r.opts.Config.Redact(subject), Conversation: r.log.ID(), Position: r.log.Position()}
}

func (r *Run) beforeChange(ctx context.Context, raw chat.Call, call policy.Call) error {
	note := r.note(call.Subject)
	raw.Args = r.opts.Config.Redact(raw.Args)
	note.Tool, note.Call = call.Tool, &raw
	for i, name := range call.Files() {
		if target := tools.Target(paths.From(r.opts.Config.Dir, name)); i == 0 {
			note.File = target
		} else {
			raw.OtherFiles = append(raw.OtherFiles, target)
		}
	}
	return r.guard.Before(ctx, note)
}
