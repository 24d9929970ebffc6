package task

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/host/workspace"
	"iflow/internal/host/workspace/stage"
)

// Held is the changes that did not land from a run that has ended. Its text is not
// safe to show as it is.
type Held struct {
	ID string
	// Reasons has a line for each change.
	Reasons []string
	Diff    string

	work    *stage.Work
	options Options
}

// HoldsChanges reports whether the task will leave some when it is closed.
func (t *Task) HoldsChanges(ctx context.Context) bool {
	t.working.Lock()
	defer t.working.Unlock()
	return slices.ContainsFunc(t.workspace.SoFar(ctx).Refused, func(r stage.Refused) bool { return r.Held })
}

// ListHeld returns those of a project. Copies, and runs that have left more than
// that in their stage, are only counted.
func ListHeld(ctx context.Context, cfg *config.Config, front Frontend) (all []Held, others int, err error) {
	works, err := workspace.Shelf(cfg).List()
	if err != nil {
		return nil, 0, err
	}
	for _, work := range works {
		if work.Dir != "" {
			others++
			continue
		}
		var diff strings.Builder
		if err := workspace.New(workspace.Options{Config: cfg, Notices: NewNotices(cfg, front)}).Review(ctx, work, &diff); err != nil {
			return nil, 0, err
		}
		held := Held{ID: work.ID, Diff: diff.String(), work: work, options: Options{Config: cfg, Frontend: front}}
		for _, item := range work.Held.Items() {
			held.Reasons = append(held.Reasons, fmt.Sprintf("%q is held since %s", item.Name, item.Why))
		}
		all = append(all, held)
	}
	return all, others, nil
}

// Accept applies them all, in a task of its own, or none if one would replace the user's version.
func (h Held) Accept(ctx context.Context) error {
	endTurn, err := TurnToApply(ctx, h.options.Config)
	if err != nil {
		return err
	}
	defer endTurn()
	t, err := New(ctx, h.options)
	if err != nil {
		return err
	}
	defer t.Close()
	return t.Apply(ctx, "iflow changes apply "+h.ID, func() error { return h.work.Held.Accept(ctx, h.work.Held.Items(), false) })
}

// Discard deletes them.
func (h Held) Discard() error { return h.work.Discard() }
