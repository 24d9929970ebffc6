package terminal

import (
	"context"
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"

	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/slash"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

func (a *app) restore(ctx context.Context, name string) error {
	t := a.task.Load()
	if name == "" || name == "all" {
		return a.listCheckpoints(name == "all")
	}
	target, err := t.Checkpoints().Find(name)
	if err != nil {
		return err
	}
	parts, err := a.goBack(ctx, target)
	if err != nil || !parts.Conversation {
		return err
	}
	return a.proposeAgain(ctx)
}

// listCheckpoints keeps to those before changes, and to what fits the window: the
// newest come first, and would scroll away.
func (a *app) listCheckpoints(all bool) error {
	const frameRows, rowsEach, least = 9, 5, 3
	list, err := a.task.Load().Checkpoints().List()
	if err != nil {
		return err
	}
	all = all || len(list) <= least
	room, left := max(least, (a.screen.Height()-frameRows)/rowsEach), len(list)
	a.screen.Print(screen.Listing(task.Excerpt(a.cfg(), list, func(c task.Checkpoint) bool {
		ofPrompt := c.Tool == task.StepEnd || c.Tool == task.StepStart && !strings.HasPrefix(c.Subject, "!")
		wanted := all || !ofPrompt && room > 0
		if wanted {
			room, left = room-1, left-1
		}
		return wanted
	})))
	const next = "/restore NUMBER or NAME previews one."
	if left > 0 {
		a.note(fmt.Sprintf("%s /restore all lists %d more.", next, left))
	} else if len(list) > 0 {
		a.note(next)
	}
	return nil
}

func (a *app) rewind(ctx context.Context, _ string) error {
	t := a.task.Load()
	list, err := t.Checkpoints().List()
	if err != nil {
		return err
	}
	var offers []offer[task.Checkpoint]
	for _, c := range list {
		if c.Tool == task.StepStart && c.Conversation == t.Session.ID() && c.Subject != "" {
			offers = append(offers, choice(c, c.Subject, task.Ago(c.Time)))
		}
	}
	if offers == nil {
		a.note("This conversation has no checkpoint to go back to.")
		return nil
	}
	target, err := choose(ctx, a, screen.Question{Title: "Go back to before which prompt?", Expected: true}, offers...)
	if err != nil {
		return err
	}
	before := t.Session.Messages()
	parts, err := a.goBack(ctx, target)
	if err == nil && parts.Conversation {
		kept := min(len(before), len(t.Session.Messages()))
		a.screen.Offer(wholePrompt(target.Subject, before[kept:]))
	}
	return err
}

// wholePrompt finds the prompt of which a checkpoint has only the start.
func wholePrompt(subject string, dropped []chat.Message) string {
	if len(dropped) > 0 && dropped[0].Role == chat.User && strings.HasPrefix(dropped[0].Text, subject) {
		return session.Typed(dropped[0].Text)
	}
	return subject
}

// goBack previews a checkpoint, and restores the parts of it that the person chooses.
func (a *app) goBack(ctx context.Context, target task.Checkpoint) (parts task.Parts, err error) {
	t := a.task.Load()
	plan, err := t.PlanRestore(ctx, target)
	if err != nil {
		return parts, err
	}
	offers := []offer[task.Parts]{choice(task.Parts{Files: true}, "The files only", "")}
	if target.Conversation != "" {
		offers = []offer[task.Parts]{choice(task.Parts{Files: true, Conversation: true}, "The files and the conversation", ""),
			offers[0], choice(task.Parts{Conversation: true}, "The conversation only", "")}
	}
	if parts, err = choose(ctx, a, previewOf("Restore this checkpoint?", slash.Preview(plan)), offers...); err != nil {
		return parts, err
	}
	if err := t.Restore(ctx, plan, parts); err != nil {
		return parts, err
	}
	if parts.Conversation {
		a.showConversation()
	}
	a.note("Restored " + target.Name + ".")
	return parts, nil
}

func previewOf(title, preview string) screen.Question {
	return screen.Question{Title: title,
		Body: func(_ *render.Theme, width int) []string {
			return render.Verbatim(lipgloss.Style{}, preview, width)
		},
		Notes: func(t *render.Theme, width int) []string {
			return render.Text(t.Muted, slash.RestoreNote, width)
		}}
}

func (a *app) undo(ctx context.Context, flag string) error {
	confirm := func(preview string) (bool, error) {
		err := a.confirm(ctx, previewOf(slash.UndoTitle, preview), slash.UndoYes, slash.UndoNo)
		return err == nil, err
	}
	return slash.Undo{Note: a.note, Quote: a.note, Confirm: confirm}.Run(ctx, a.task.Load(), flag)
}

func (a *app) diff(ctx context.Context, _ string) error {
	if !a.cfg().Records.Checkpoints {
		return hint.Errorf("/diff: checkpointing is off, so there is nothing to compare with").Try("pass --checkpointing, or use !git diff")
	}
	var diff strings.Builder
	if err := a.task.Load().Diff(ctx, &diff); err != nil {
		return err
	}
	if diff.Len() == 0 {
		a.note("Nothing has changed in this run.")
		return nil
	}
	a.screen.Print(func(t *render.Theme, width int) []string {
		return render.Indent("  ", render.Diff(t, diff.String(), true, width-2))
	})
	return nil
}
