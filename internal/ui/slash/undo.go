package slash

import (
	"cmp"
	"context"
	"strings"

	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
)

// The words of the question that comes before an undo. RestoreNote suits any restore.
const (
	UndoTitle   = "Undo the last changes?"
	UndoYes     = "Undo them"
	UndoNo      = "Keep them"
	RestoreNote = "The files as they now are get a checkpoint first. Background jobs end."
)

// Undo is /undo, with the parts that a front end supplies.
type Undo struct {
	// Note shows iflow's own words, and Quote a text that names files, which is not safe to show as it is.
	Note, Quote func(string)
	// Confirm asks about a [Preview].
	Confirm func(preview string) (bool, error)
}

// Run takes back the last step that changed anything, if the person agrees. Flag is the rest of the line.
func (u Undo) Run(ctx context.Context, t *task.Task, flag string) error {
	if flag != "" && flag != "--force" {
		return hint.Errorf("%w: /undo: %q is not known", task.ErrInput, flag).Try("use /undo, or /undo --force")
	}
	plan, err := t.PlanUndo(ctx, flag != "")
	switch {
	case err != nil:
		return err
	case plan == nil:
		u.Note("There is nothing to undo.")
		return nil
	case plan.Empty() && !plan.Run.Unfinished:
		u.Quote(plan.Title() + " would change nothing.\n" + plan.String())
		return cmp.Or(plan.Blocked(), plan.Damage())
	}
	// A background job that has a database open ends before the undo, which looks again.
	if err := plan.Overlaps(); err != nil {
		return err
	}
	if agreed, err := u.Confirm(Preview(plan)); !agreed {
		return err
	}
	if err = t.Restore(ctx, plan, task.Parts{Files: true}); err == nil {
		u.Note("The files are back. The model is told with your next prompt.")
	}
	return err
}

// Preview says what an undo or a restore would do. It is not safe to show as it is.
func Preview(plan *task.RestorePlan) string {
	if plan.Run == nil {
		return plan.String()
	}
	return strings.Join(append(plan.Notes(), plan.Title()+" will:", plan.String()), "\n")
}
