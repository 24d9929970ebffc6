package store

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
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
// With unsaved it looks into the folders that are left out. Landed returns the paths that the
// landing has written. Whatever else has changed meanwhile is given an interval of its own.
func (s *Store) MarkLanding(ctx context.Context, unsaved bool, landed func() []string) error {
	return explain(ctx, s.locked(ctx, func() error {
		if unsaved {
			s.scanner.LookAtAll()
		}
		before := s.current
		if err := s.mark(ctx, ByUser); err != nil || len(s.current.Marks) == len(before.Marks) {
			return err
		}
		between, err := s.landedPart(before.latest(), s.current.latest(), landed())
		if err != nil || between.IsZero() {
			return err
		}
		c := s.current
		c.Marks = slices.Insert(slices.Clone(c.Marks), len(c.Marks)-1, Mark{between.String(), ByUser})
		if err = s.record(c); err == nil {
			s.current = c
		}
		return err
	}))
}

// landedPart stores the state that the landing alone would have left, unless that is the one after it.
func (s *Store) landedPart(from, to Mark, landed []string) (commit plumbing.Hash, err error) {
	before, err := s.stateOf(Checkpoint{Commit: from.Commit})
	if err != nil {
		return commit, err
	}
	after, err := s.stateOf(Checkpoint{Commit: to.Commit})
	if err != nil {
		return commit, err
	}
	p := &sieve{db: s.db, batch: s.db.Begin(), landed: map[string]bool{}}
	defer func() { p.batch.Discard() }()
	for _, path := range landed {
		p.landed[path] = true
		for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
			if _, known := p.landed[dir]; known {
				break
			}
			p.landed[dir] = false
		}
	}
	between := state{}
	for _, root := range keysOf(before, after) {
		if between[root], err = p.part(s.locate(root).Path(), before[root], after[root]); err != nil {
			return commit, err
		}
	}
	if !p.sifted {
		return commit, nil
	}
	if err := p.batch.Commit(); err != nil {
		return commit, err
	}
	top, err := tree.Read(s.db, between[project])
	if p.batch = s.db.Begin(); err == nil {
		commit, err = join(p.batch, top, between)
	}
	if err != nil {
		return commit, err
	}
	return s.commit(p.batch, commit, "what landed after "+s.current.Name)
}

// sieve lets through the changes that have landed.
type sieve struct {
	db    *objects.DB
	batch *objects.Batch
	// landed is false for the folders above what has.
	landed map[string]bool
	// sifted is whether any change was kept out.
	sifted bool
}

func (p *sieve) part(path string, before, after tree.Node) (tree.Node, error) {
	landed, above := p.landed[path]
	switch {
	case before == after:
		return after, nil
	case !above, after.Kind != tree.Dir && after.Kind != tree.LeftOut && !landed:
		p.sifted = true
		return before, nil
	case after.Kind != tree.Dir, before.Kind == tree.LeftOut:
		return after, nil
	}
	was, err := tree.Read(p.db, before)
	if err != nil {
		return after, err
	}
	now, err := tree.Read(p.db, after)
	if err != nil {
		return after, err
	}
	if before.Kind == tree.Dir && !landed && before.Perm != after.Perm {
		after.Perm, p.sifted = before.Perm, true
	}
	listing, whole := maps.Clone(now), true
	for _, name := range keysOf(was, now) {
		// Those with a slash are other roots. Git's controls are only named, and not under their own names.
		if was[name] == now[name] || strings.Contains(name, "/") || was[name].Why == tree.Control || now[name].Why == tree.Control {
			continue
		}
		n, err := p.part(filepath.Join(path, name), was[name], now[name])
		if err != nil {
			return after, err
		}
		if listing[name], whole = n, whole && n == now[name]; n.Kind == tree.Absent {
			delete(listing, name)
		}
	}
	if !whole {
		after.Hash, err = tree.Write(p.batch, listing)
	}
	return after, err
}
