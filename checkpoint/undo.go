package checkpoint

import (
	"context"
	"slices"
)

// PlanUndo works out how to take back the last run or turn that changed anything.
// Files that it did not change are left alone. If it was killed, nobody knows
// which those are, and all go back.
func (s *Store) PlanUndo(ctx context.Context, span Span) (plan *Plan, err error) {
	err = s.locked(ctx, func() error {
		list, err := s.List()
		if err != nil {
			return err
		}
		present := func() (state, error) { return s.present(ctx) }
		for _, group := range groups(list, span) {
			first, last := group[len(group)-1], group[0]
			scope := Scope{}
			if last.Tool == End {
				scope.Since = &last
				if changed, err := s.changed(first, last); err != nil {
					return err
				} else if !changed {
					continue
				}
			}
			plan, err = s.plan(first, scope, present)
			return err
		}
		return ErrNothingToUndo
	})
	return plan, err
}

// groups sorts a list into runs or turns, and keeps its order. A record that
// cannot be read is a group of its own, so that an undo does not reach past it.
func groups(list []Checkpoint, span Span) (all [][]Checkpoint) {
	type key struct {
		run  string
		turn int
	}
	at := map[key]int{}
	for _, c := range list {
		k := key{run: c.Run}
		if span == LastTurn {
			k.turn = c.Turn
		}
		switch i, known := at[k]; {
		case c.Problem != "":
			all = append(all, []Checkpoint{c})
		case known:
			all[i] = append(all[i], c)
		case c.Run != "":
			at[k], all = len(all), append(all, []Checkpoint{c})
		}
	}
	return all
}

// changed reports whether files or refs differ. Merely looking at a repository
// can rewrite its index, so that does not count.
func (s *Store) changed(first, last Checkpoint) (bool, error) {
	if first.Commit == last.Commit {
		return false, nil
	}
	plan, err := s.plan(first, Scope{Since: &last}, func() (state, error) {
		s.care = &Care{}
		return s.stateOf(last)
	})
	if s.care = nil; err != nil {
		return false, err
	}
	return len(plan.Refs) > 0 || slices.ContainsFunc(plan.steps, func(st step) bool { return !isGit(st.root) || st.name != "index" }), nil
}
