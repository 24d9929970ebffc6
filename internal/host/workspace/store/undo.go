package store

import (
	"context"
	"errors"
	"fmt"

	"iflow/internal/shared/hint"
)

// PlanUndo works out how to take back a run or turn, and changes nothing in the workspace.
// If the last restore was interrupted, the plan is to finish it.
func (s *Store) PlanUndo(ctx context.Context, undo Undo) (*Plan, error) {
	var run *Run
	err := s.locked(ctx, func() (err error) {
		if run, err = s.choose(undo); s.db.Suspect() || errors.Is(err, ErrDamaged) {
			if err = s.heal(ctx); err == nil {
				run, err = s.choose(undo)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	request := &Plan{Target: run.checkpoints[0], Scope: Scope{KeepGit: undo.KeepGit}, Run: run, undo: undo}
	if last := run.checkpoints[len(run.checkpoints)-1]; last.Tool == End {
		request.Scope.Since = &last
	}
	return s.preview(ctx, request)
}

// choose passes over only the runs that changed nothing at all, saved or not. What cannot
// be read counts as a run, so that it is passed only by number.
func (s *Store) choose(undo Undo) (*Run, error) {
	list, err := s.List()
	if err != nil {
		return nil, err
	}
	counted, passed := 0, 0
	for _, run := range runs(list, undo.Span) {
		if run.Restore && undo.Back > 0 {
			continue
		}
		changes, err := s.changesOf(run)
		if err != nil && counted+1 >= undo.Back {
			if run.checkpoints[0].Problem != "" {
				err = fmt.Errorf("%w; iflow undo --run %d goes past it", err, counted+2) // it ends in a hint
			}
			return nil, err
		}
		if err == nil && !run.counts(changes) {
			passed++
		} else if counted++; counted >= undo.Back {
			run.Passed = passed
			return run, nil
		}
	}
	if counted > 0 {
		return nil, hint.Errorf("%w: only %s on record changed this folder", ErrNothingToUndo, count(counted, "run")).Try("see iflow checkpoint list")
	}
	return nil, ErrNothingToUndo
}

// counts reports whether a run has changed anything, or may have.
func (r *Run) counts(changes *Changes) bool { return !changes.Empty() || r.Killed && r.next == nil }

func count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}
