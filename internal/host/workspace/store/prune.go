package store

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/google/renameio/v2/maybe"

	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
)

// prunedFile has the time of the last pruning as its own.
const prunedFile = "iflow-pruned"

// Pruned is the outcome of [Store.Prune].
type Pruned struct {
	Removed, Kept           int
	BytesBefore, BytesAfter int64
}

// Prune drops the oldest checkpoints until the rest are within [Options.MaxAge] and
// about [Options.MaxBytes]. Those of the last run always stay.
func (s *Store) Prune(ctx context.Context) (pruned Pruned, err error) {
	err = s.locked(ctx, func() (err error) {
		pruned, err = s.prune(ctx)
		return err
	})
	return pruned, err
}

func (s *Store) pruneIfDue(ctx context.Context) error {
	names, err := s.names()
	if err != nil || len(names) == 0 {
		return err
	}
	oldest, _ := timeOf(names[0])
	over := s.expired(oldest) || s.opts.MaxBytes > 0 && s.db.Size() > s.opts.MaxBytes
	if last, err := os.Stat(s.path(prunedFile)); !over || err == nil && time.Since(last.ModTime()) < time.Hour {
		return s.db.Merge()
	}
	_, err = s.prune(ctx)
	return err
}

func (s *Store) expired(taken time.Time) bool {
	return s.opts.MaxAge > 0 && time.Since(taken) > s.opts.MaxAge
}

// prune takes away records, then history, then objects, so that whatever is
// listed is whole at every moment.
func (s *Store) prune(ctx context.Context) (Pruned, error) {
	list, err := s.List()
	if err != nil {
		return Pruned{}, err
	}
	m := marker{Store: s, sizes: s.db.Sizes(), live: map[plumbing.Hash]bool{}, next: s.tip()}
	pruned := Pruned{BytesBefore: s.db.Size()}
	always := 1
	if runs := groups(list, LastRun); len(runs) > 0 {
		always += slices.IndexFunc(list, func(c Checkpoint) bool { return c.Name == runs[0][len(runs[0])-1].Name })
	}
	if m.next != nil {
		if err := m.markBackTo(m.next.Hash); err != nil {
			return pruned, err
		}
	}
	for i, c := range list {
		if r, err := s.read(c.Name); r.Version > recordVersion {
			return pruned, err // there is no telling what it needs
		}
		if i >= always && (s.expired(c.Time) || s.opts.MaxBytes > 0 && m.bytes > s.opts.MaxBytes) {
			break
		}
		if err := errors.Join(ctx.Err(), m.markBackTo(plumbing.NewHash(c.Commit))); err != nil {
			return pruned, err
		}
		pruned.Kept++
	}

	for _, c := range slices.Backward(list[pruned.Kept:]) {
		if err := os.Remove(s.recordPath(c.Name)); err != nil {
			return pruned, err
		}
		pruned.Removed++
	}
	if pruned.Removed > 0 {
		err = objects.SyncDir(s.opts.Records)
	}
	if err == nil && !m.oldest.IsZero() {
		err = errors.Join(maybe.WriteFile(s.path("shallow"), []byte(m.oldest.String()+"\n"), 0o600), objects.SyncDir(s.opts.History))
	}
	if err != nil {
		return pruned, err
	}
	s.scanner.Distrust()
	err = errors.Join(s.db.Sweep(func(id plumbing.Hash) bool { return m.live[id] }), s.db.Merge(), replace(s.path(prunedFile), nil))
	pruned.BytesAfter = s.db.Size()
	return pruned, err
}

// marker finds the objects that are in use, from the newest commit back.
type marker struct {
	*Store
	sizes  map[plumbing.Hash]int64
	live   map[plumbing.Hash]bool
	bytes  int64
	next   *tree.Commit // nil at the start of the history
	oldest plumbing.Hash
}

// markBackTo marks the branch as far back as a commit.
func (m *marker) markBackTo(id plumbing.Hash) error {
	if !m.db.Has(id) {
		return nil // that checkpoint is lost already
	}
	for !m.live[id] {
		commit := m.next
		if commit == nil { // a power cut has left it off the branch
			stray, err := tree.ReadCommit(m.db, id)
			if err != nil {
				return err
			}
			commit = stray
		} else if m.oldest, m.next = commit.Hash, nil; m.db.Has(commit.Parent) {
			parent, err := tree.ReadCommit(m.db, commit.Parent)
			if err != nil {
				return err
			}
			m.next = parent
		}
		m.mark(commit.Hash)
		if err := m.markTree(commit.Tree); err != nil {
			return err
		}
	}
	return nil
}

func (m *marker) mark(id plumbing.Hash) (first bool) {
	if first = !m.live[id]; first {
		m.live[id], m.bytes = true, m.bytes+m.sizes[id]
	}
	return first
}

func (m *marker) markTree(id plumbing.Hash) error {
	if !m.mark(id) || !m.db.Has(id) {
		return nil
	}
	entries, err := tree.Entries(m.db, id)
	for _, e := range entries {
		if e.Mode != filemode.Dir {
			m.mark(e.Hash)
		} else if err := m.markTree(e.Hash); err != nil {
			return err
		}
	}
	return err
}
