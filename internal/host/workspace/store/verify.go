package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/workspace/store/internal/scan"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/hint"
)

// Check reports whether the store can be written to, whether its files fit their
// checksums, and whether it has all that the newest checkpoint needs. It mends nothing.
func (s *Store) Check(ctx context.Context) error {
	return s.locked(ctx, func() error {
		const probe = "iflow-probe"
		if err := replace(s.path(probe), []byte(probe)); err != nil {
			return err
		}
		names, err := s.names()
		if err = errors.Join(err, os.Remove(s.path(probe))); err != nil || len(names) == 0 {
			return err
		}
		newest, err := s.read(names[len(names)-1])
		if err != nil {
			return err
		}
		packs, err := s.db.Damaged(ctx)
		if err != nil {
			return err
		} else if packs != nil {
			return hint.Errorf("%w: %s in %s", ErrDamaged, count(len(packs), "pack"), s.opts.History).Try("run iflow checkpoint verify")
		}
		if missing := s.missing([]Checkpoint{newest.Checkpoint}); missing != nil {
			return hint.Errorf("%w: checkpoint %s lacks the content of %s", ErrDamaged, newest.Name, quote(missing[0].Path)).Try("run iflow checkpoint verify")
		}
		return nil
	})
}

// Verified is the outcome of [Store.Verify].
type Verified struct {
	Checkpoints int
	// Damaged counts the packs that were found so, and Healed the paths that the workspace still had.
	Damaged, Healed int
	// Missing is what cannot be restored from some checkpoint.
	Missing []Omission
}

// Err names what is missing, or is nil.
func (v Verified) Err() error {
	if v.Missing == nil {
		return nil
	}
	return hint.Errorf("%w, and the workspace no longer has it:%s", ErrDamaged, lines(v.Missing)).
		Try("all else can be restored; the rest goes when its checkpoints are pruned")
}

// Verify checks all the checkpoints, and takes what is damaged from the workspace if it is still there.
func (s *Store) Verify(ctx context.Context) (v Verified, err error) {
	err = s.locked(ctx, func() error {
		list, err := s.List()
		if err != nil {
			return err
		}
		if v.Damaged, err = s.db.DropDamaged(ctx); err != nil {
			return err
		}
		if v.Checkpoints, v.Missing = len(list), s.missing(list); v.Missing == nil {
			return nil
		}
		v.Healed = len(v.Missing)
		err = s.heal(ctx)
		v.Missing = s.missing(list)
		v.Healed = max(0, v.Healed-len(v.Missing))
		return err
	})
	return v, err
}

// heal drops the damaged objects, and reads every file again, which stores those that the workspace has.
func (s *Store) heal(ctx context.Context) error {
	if _, err := s.db.DropDamaged(ctx); err != nil {
		return err
	}
	earlier := s.view
	defer func() { s.view = earlier }()
	s.scanner.Distrust()
	s.view = view{scanner: scan.New(s.limits(s.opts.MaxIgnored)), indexes: map[string]fs.FileInfo{}}
	s.scanner.Progress = s.progress
	_, err := s.present(ctx)
	return err
}

// missing names each path whose data some checkpoints lack, with the newest of those.
func (s *Store) missing(list []Checkpoint) (missing []Omission) {
	seen := map[plumbing.Hash]bool{}
	var visit func(c Checkpoint, at place, n tree.Node)
	visit = func(c Checkpoint, at place, n tree.Node) {
		if !n.Saved() || seen[n.Hash] {
			return
		}
		seen[n.Hash] = true
		listing, err := tree.Read(s.db, n)
		if errors.Join(err, s.check(n, false)) != nil {
			missing = append(missing, Omission{s.label(at.root, at.name), "it is missing from checkpoint " + c.Name})
		}
		for _, name := range keysOf(listing) {
			if !strings.Contains(name, "/") {
				visit(c, at.below(name), listing[name])
			}
		}
	}
	for _, c := range list {
		for _, mark := range c.states() {
			roots, err := s.stateAt(mark.Commit)
			if err != nil {
				missing = append(missing, Omission{c.Name, "the checkpoint cannot be read at all"})
				break
			}
			for _, root := range keysOf(roots) {
				visit(c, place{root, top}, roots[root])
			}
		}
	}
	return missing
}
