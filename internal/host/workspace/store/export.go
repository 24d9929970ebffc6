package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/workspace/store/internal/scan"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
)

// Export writes a checkpoint's project, with its history, into an empty folder.
func (s *Store) Export(ctx context.Context, c Checkpoint, dir string) error {
	return s.locked(ctx, func() error {
		saved, err := s.stateOf(c)
		if err != nil {
			return err
		}
		for root := range saved {
			if s.locate(root).Base != s.opts.Folders[0] {
				delete(saved, root)
			}
		}
		all := &comparison{Store: s}
		if err := all.states(nil, saved); err != nil {
			return err
		}
		steps := slices.DeleteFunc(all.steps, func(st step) bool { return st.root == project && st.name == top })
		return s.apply(steps, func(root string) scan.Root { return scan.Root{Base: dir, Name: s.locate(root).Name} })
	})
}

var objectFile = lazy.Regexp(`^objects/([0-9a-f]{2}/[0-9a-f]{38}|pack/pack-[0-9a-f]{40}\.(pack|idx))$`)

// Branch gives the project a new branch at what was HEAD in a checkpoint. It adds
// the objects that the project lacks, and changes no file that exists.
func (s *Store) Branch(ctx context.Context, c Checkpoint, name string) error {
	const root = gitPrefix + ".git"
	ref := plumbing.NewBranchReferenceName(name)
	if ref.Validate() != nil {
		return hint.Errorf("%q cannot be the name of a branch", name).Try("see git help check-ref-format")
	}
	return s.locked(ctx, func() error {
		saved, errSaved := s.stateOf(c)
		now, errNow := s.present(ctx)
		theirs, errTheirs := s.refs(saved[root])
		ours, errOurs := s.refs(now[root])
		head := cmp.Or(theirs[theirs["HEAD"]], theirs["HEAD"])
		switch err := cmp.Or(errSaved, errNow, errTheirs, errOurs); {
		case err != nil:
			return err
		case !plumbing.IsHash(head) || ours["HEAD"] == "":
			return hint.Errorf("there is no commit to make a branch of, or no repository to make it in").Try("bring the work back as files")
		case ours[ref.String()] != "":
			return hint.Errorf("the branch %s exists", name).Try("choose another name")
		}

		all := &comparison{Store: s}
		if err := all.states(state{root: now[root]}, state{root: saved[root]}); err != nil {
			return err
		}
		steps := slices.DeleteFunc(all.steps, func(st step) bool {
			return st.from.Kind != tree.Absent || st.to.Kind != tree.File || !objectFile().MatchString(st.name)
		})
		batch := s.db.Begin()
		defer batch.Discard()
		id, err := batch.Put(plumbing.BlobObject, []byte(head+"\n"))
		if err := errors.Join(err, batch.Commit()); err != nil {
			return err
		}
		return s.apply(append(steps, step{root: root, name: ref.String(), to: tree.Node{Kind: tree.File, Perm: 0o644, Hash: id}}), s.locate)
	})
}
