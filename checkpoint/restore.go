package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"iflow/checkpoint/internal/objects"
	"iflow/checkpoint/internal/tree"
	"iflow/internal/shared/hint"
)

// Restore carries out a plan, and returns the checkpoint that it first makes of the
// present. Nothing may write to the workspace meanwhile. The plan is worked out
// again, so whatever has changed since it was shown is saved too.
//
// Missing or damaged data is found before any file is touched.
func (s *Store) Restore(ctx context.Context, plan *Plan, note Note) (saved Checkpoint, err error) {
	note.Tool, note.Subject, note.Run = BeforeRestore, plan.Target.Name, rand.Text()
	err = s.locked(ctx, func() error {
		fresh, err := s.plan(plan.Target, plan.Scope, func() (_ state, err error) {
			if saved, err = s.create(ctx, note); err != nil {
				return nil, err
			}
			return s.stateOf(saved)
		})
		if err == nil {
			err = s.verify(ctx, fresh.steps)
		}
		if err == nil {
			err = s.secure(saved)
		}
		if err != nil {
			if saved.Commit != "" {
				_ = os.Remove(s.recordPath(saved.Name)) // or it would pass for an interrupted restore
			}
			return err
		}
		if err := s.apply(fresh.steps, s.locate); err != nil {
			return hint.Errorf("the restore stopped part of the way: %w", err).Try("%s", howToRecover(saved))
		}
		note.Tool, note.Subject = End, ""
		_, err = s.create(context.WithoutCancel(ctx), note)
		return err
	})
	return saved, err
}

// verify reads all that is to be written, and the saved copy of all that is to be lost.
func (s *Store) verify(ctx context.Context, steps []step) error {
	for _, st := range steps {
		for _, n := range []tree.Node{st.to, st.from} {
			if n.Kind != tree.File && n.Kind != tree.Symlink {
				continue
			}
			if err := errors.Join(ctx.Err(), s.db.Copy(io.Discard, n.Hash)); err != nil {
				return fmt.Errorf("nothing was restored: %s: %w", quote(st.name), err)
			}
		}
	}
	return nil
}

// secure makes a record durable, before it becomes the only way back.
func (s *Store) secure(c Checkpoint) error {
	file, err := os.OpenFile(s.recordPath(c.Name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close(), objects.SyncDir(s.opts.Records))
}

// Unfinished returns a warning if the last thing to happen was a restore that did not end.
func (s *Store) Unfinished() (warning string) {
	if last, err := s.Find("1"); err == nil && last.Tool == BeforeRestore {
		return "a restore was interrupted, so the workspace may be in between\nhint: " + howToRecover(last)
	}
	return ""
}

func howToRecover(saved Checkpoint) string {
	return fmt.Sprintf("finish it with iflow checkpoint restore %s, or go back with iflow checkpoint restore %s", saved.Subject, saved.Name)
}
