package editor

// This file is the commands that show, take back and accept changes to files.

import (
	"context"
	"strings"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/slash"
)

func (th *thread) undo(ctx context.Context, t *task.Task, flag string) error {
	confirm := func(preview string) (bool, error) {
		q := question{title: slash.UndoTitle, content: []acp.ToolCallContent{exactly("", preview), prose(slash.RestoreNote)}}
		return th.confirm(ctx, q, slash.UndoYes, slash.UndoNo)
	}
	return slash.Undo{Note: th.feed.note, Quote: func(text string) { th.feed.note(fenced("", text)) }, Confirm: confirm}.Run(ctx, t, flag)
}

func (th *thread) diff(ctx context.Context, t *task.Task, _ string) error {
	if !t.Config().Records.Checkpoints {
		return hint.Errorf("/diff: checkpointing is off, so there is nothing to compare with").Try("add --checkpointing to iflow's arguments in the editor")
	}
	var diff strings.Builder
	if err := t.Diff(ctx, &diff); err != nil {
		return err
	}
	if diff.Len() == 0 {
		th.feed.note("Nothing has changed in this session.")
	} else {
		th.feed.note(fenced("diff", diff.String()))
	}
	return nil
}

// reviewHeld asks only at the person's command, since what is held would run on the host, and
// some clients approve every question. A stage gives up what it holds when its task ends.
func (th *thread) reviewHeld(ctx context.Context, _ *task.Task, _ string) error {
	if t := th.task.Load(); t != nil && t.HoldsChanges(ctx) {
		th.closeTask()
	}
	all, others, err := task.ListHeld(ctx, th.settings.Load(), th)
	if err != nil {
		return err
	}
	for _, held := range all {
		if err := th.decideHeld(ctx, held); err != nil {
			return err
		}
	}
	if others > 0 {
		th.feed.note("The work of " + task.Count(others, "run") + " waits in a copy or a stage. See `iflow changes list` in a terminal.")
	} else if all == nil {
		th.feed.note("No change is held.")
	}
	return nil
}

func (th *thread) decideHeld(ctx context.Context, held task.Held) error {
	const apply, discard, keep = "Applied", "Discarded", "Kept for later"
	answer, err := ask(ctx, th, question{title: "Apply " + task.Count(len(held.Reasons), "held change") + "?", content: []acp.ToolCallContent{
		listed(held.Reasons...), exactly("diff", held.Diff),
		prose("Your own tools may run or obey these, outside the sandbox. An undo does not take back settings or hooks.")}},
		choice(apply, "apply", allowOnce, "Apply"), choice(keep, "later", rejectOnce, "Decide later"), choice(discard, "discard", rejectAlways, "Discard"))
	switch answer {
	case apply:
		err = held.Accept(ctx)
	case discard:
		err = held.Discard()
	}
	if err == nil {
		th.feed.note(answer + ": " + task.Count(len(held.Reasons), "held change") + " of the run " + held.ID + ".")
	}
	return err
}
