package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"

	"iflow/checkpoint/internal/tree"
)

// Check reports whether the store can be written to, and whether it has all that
// the newest checkpoint needs. It does not read the files' contents.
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
		roots, err := s.stateOf(newest.Checkpoint)
		if err != nil {
			return err
		}
		return tree.Walk(s.db, roots[project], "", func(path string, n tree.Node) error {
			if n.Saved() && !s.db.Has(n.Hash) {
				return fmt.Errorf("checkpoint %s lacks the content of %s", newest.Name, quote(path))
			}
			return ctx.Err()
		})
	})
}
