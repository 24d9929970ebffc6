package store

import (
	"context"
	"path/filepath"
	"slices"

	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/paths"
)

// Unsaved says why the last state lacks a file, unless it has it or a tool can build it again.
func (s *Store) Unsaved(path string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if why := s.scanner.LeftOut(path); why != 0 && why != tree.Rebuildable {
		return s.reason(why)
	}
	return ""
}

// MarkLanding is the [Store.Mark] that follows a landing, after which changes are the user's again.
// With unsaved it looks into the folders that are left out. Users returns the paths that the
// user has changed meanwhile: those changes are given an interval of their own.
func (s *Store) MarkLanding(ctx context.Context, unsaved bool, users func() []string) error {
	return explain(ctx, s.locked(ctx, func() error {
		if unsaved {
			s.scanner.LookAtAll()
		}
		marks := len(s.current.Marks)
		if err := s.mark(ctx, ByUser); err != nil || len(s.current.Marks) == marks {
			return err
		}
		if changed := users(); changed != nil {
			return s.disown(changed)
		}
		return nil
	}))
}

// disown splits the last interval in two, of which the first has the changes to some paths.
func (s *Store) disown(changed []string) error {
	c, states := s.current, s.current.states()
	c.Commit = states[len(states)-2].Commit
	before, err := s.stateOf(c)
	if err != nil {
		return err
	}
	c.Commit = c.latest().Commit
	after, err := s.stateOf(c)
	if err != nil {
		return err
	}
	grafts, err := s.differences(changed, before, after)
	if err != nil || len(grafts) == 0 {
		return err
	}

	batch := s.db.Begin()
	defer batch.Discard()
	for root, nodes := range grafts {
		if before[root], err = tree.Graft(s.db, batch, before[root], nodes); err != nil {
			return err
		}
	}
	if err := batch.Commit(); err != nil {
		return err
	}
	top, err := tree.Read(s.db, before[project])
	if err != nil {
		return err
	}
	batch = s.db.Begin()
	defer batch.Discard()
	between, err := join(batch, top, before)
	if err == nil {
		between, err = s.commit(batch, between, "the user's part after "+c.Name)
	}
	if err != nil {
		return err
	}

	c = s.current
	last := len(c.Marks) - 1
	if c.Marks = slices.Insert(slices.Clone(c.Marks), last, Mark{between.String(), ByRun}); last == 0 {
		c.Then = ByUser
	} else {
		c.Marks[last-1].Then = ByUser
	}
	if err = s.record(c); err == nil {
		s.current = c
	}
	return err
}

// differences returns, by root and name, what became of those of some paths that have changed.
func (s *Store) differences(changed []string, before, after state) (map[string]map[string]tree.Node, error) {
	roots, found := keysOf(before, after), map[string]map[string]tree.Node{}
	slices.SortFunc(roots, func(a, b string) int { return len(s.locate(b).Path()) - len(s.locate(a).Path()) })
	for _, path := range changed {
		i := slices.IndexFunc(roots, func(root string) bool { return paths.Within(path, s.locate(root).Path()) })
		if i < 0 || path == s.locate(roots[i]).Path() {
			continue
		}
		name, _ := filepath.Rel(s.locate(roots[i]).Path(), path)
		name = filepath.ToSlash(name)
		was, err := tree.Lookup(s.db, before[roots[i]], name)
		if err != nil {
			return nil, err
		}
		now, err := tree.Lookup(s.db, after[roots[i]], name)
		if err != nil {
			return nil, err
		}
		if shape(was) != shape(now) && was.Kind != tree.LeftOut && now.Kind != tree.LeftOut {
			if found[roots[i]] == nil {
				found[roots[i]] = map[string]tree.Node{}
			}
			found[roots[i]][name] = now
		}
	}
	return found, nil
}
