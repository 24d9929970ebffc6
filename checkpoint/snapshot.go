package checkpoint

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/checkpoint/internal/objects"
	"iflow/checkpoint/internal/scan"
	"iflow/checkpoint/internal/tree"
	"iflow/internal/shared/hint"
)

// maxSkipped bounds a record.
const maxSkipped = 50

// Create saves the workspace as it is. After an error nothing has been recorded.
func (s *Store) Create(ctx context.Context, note Note) (c Checkpoint, err error) {
	err = s.locked(ctx, func() (err error) {
		if c, err = s.create(ctx, note); err == nil {
			_ = s.db.Merge() // each pack slows the next checkpoint; Close reports a failure
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		err = hint.Errorf("no checkpoint could be taken: %w", err).
			Try("if the disk is full, make room or run iflow checkpoint prune; --checkpointing=false goes on without them")
	}
	return c, err
}

func (s *Store) create(ctx context.Context, note Note) (Checkpoint, error) {
	for _, file := range note.files() {
		s.scanner.Force(file)
	}
	// The kernel does not report a write through a mapping that is still open, or
	// through a new hard link. Those checkpoints that an undo rests on do not take its word.
	if note.Call == nil {
		s.scanner.Distrust()
	}
	c := Checkpoint{Note: note}
	err := s.snapshot(ctx, func(batch *objects.Batch, top plumbing.Hash, skips []scan.Skip) error {
		for _, skip := range skips[:min(len(skips), maxSkipped)] {
			c.Skipped = append(c.Skipped, Omission{s.relative(skip.Path), skip.Why})
		}
		s.stamp(&c, time.Now())
		id, err := s.commit(batch, top, c.Name)
		c.Commit = id.String()
		return err
	})
	if err == nil && note.Call == nil { // a call does not wait for this
		err = s.db.Sync()
	}
	if err == nil {
		err = s.record(c)
	}
	return c, err
}

// ChangeTimes returns what the last checkpoint saw of one of the folders, or nil. For
// a slash-separated name, the function gives when the file last changed, or zero if
// that is not known, and false for one that is ignored, hidden or absent.
func (s *Store) ChangeTimes(folder string) func(name string) (time.Time, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scanner.ChangeTimes(folder)
}

// present stores the workspace without making a checkpoint of it.
func (s *Store) present(ctx context.Context) (now state, err error) {
	s.scanner.Distrust()
	err = s.snapshot(ctx, func(batch *objects.Batch, top plumbing.Hash, _ []scan.Skip) (err error) {
		if err = batch.Commit(); err == nil {
			now, err = s.split(top)
		}
		return err
	})
	return now, err
}

// snapshot reads the workspace into a batch, which finish must commit.
func (s *Store) snapshot(ctx context.Context, finish func(*objects.Batch, plumbing.Hash, []scan.Skip) error) (err error) {
	if err := s.inspect(ctx); err != nil {
		return err
	}
	s.forceTracked()
	batch := s.db.Begin()
	defer func() {
		if batch.Discard(); err != nil {
			s.scanner.Distrust()
		}
	}()

	names := s.roots()
	var roots []scan.Root
	for _, name := range names {
		roots = append(roots, s.locate(name))
	}
	listings, skips, err := s.scanner.Scan(ctx, batch, roots)
	if err != nil {
		return err
	}
	top := listings[slices.Index(names, project)]
	if top == nil {
		return fmt.Errorf("%s has gone", s.opts.Folders[0])
	}
	for i, name := range names {
		if name != project && listings[i] != nil {
			if top[name], err = s.writeRoot(batch, name, listings[i]); err != nil {
				return err
			}
		}
	}
	id, err := tree.Write(batch, top)
	if err != nil {
		return err
	}
	return finish(batch, id, skips)
}

func (s *Store) writeRoot(batch *objects.Batch, name string, listing tree.Listing) (tree.Node, error) {
	if isGit(name) {
		if config := harmlessConfig(s.locate(name).Path()); len(config) > 0 {
			id, err := batch.Put(plumbing.BlobObject, config)
			if err != nil {
				return tree.Node{}, err
			}
			listing["config"] = tree.Node{Kind: tree.File, Perm: 0o644, Hash: id}
		}
	}
	id, err := tree.Write(batch, listing)
	return tree.Node{Kind: tree.Dir, Perm: 0o755, Hash: id}, err
}

func (s *Store) inspect(ctx context.Context) (err error) {
	if s.care != nil {
		return nil
	}
	var care Care
	if s.opts.Inspect != nil {
		if care, err = s.opts.Inspect(ctx, s.opts.Folders); err != nil {
			return err
		}
	}
	s.care = &care
	s.scanner.Hide(append([]string{s.opts.History, s.opts.Records}, care.Hidden...))
	return nil
}
