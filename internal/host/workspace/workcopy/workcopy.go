// Package workcopy brings back the work in the copies that the first release made, before
// a copy was a stage. Each is a checkpoint of the project written out elsewhere, and its
// way back is a restore.
package workcopy

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"iflow/internal/host/disk"
	"iflow/internal/host/project/state"
	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/hint"
)

const version = 1

// Project is the real folder.
type Project struct {
	State state.Dir
	// Dir holds its copies.
	Dir string
	// Options are those of its own checkpoints.
	store.Options
}

// Copy is one private copy.
type Copy struct {
	ID string
	// Base is the project when it was copied.
	Base store.Checkpoint

	project Project
	lock    *flock.Flock
}

func (p Project) at(id string) *Copy {
	c := &Copy{ID: id, project: p}
	c.lock = flock.New(c.path("lock"))
	return c
}

func (c *Copy) path(name string) string {
	return filepath.Join(c.project.Dir, c.ID, name)
}

// Dir is the folder to work in.
func (c *Copy) Dir() string {
	return filepath.Join(c.path("work"), filepath.Base(c.project.Folders[0]))
}

// store looks at the copy or the project, and keeps what it sees with the copy.
func (c *Copy) store(folder string) *store.Store {
	options := c.project.Options
	options.History, options.Records, options.Folders = c.path("history"), c.path("checkpoints"), []string{folder}
	options.MaxAge, options.MaxBytes, options.MaxIgnored = 0, 0, 0
	return store.New(options)
}

// List returns the copies, newest first.
func (p Project) List() (copies []*Copy, err error) {
	entries, _ := os.ReadDir(p.Dir) // no folder, no copies
	for _, entry := range entries {
		c := p.at(entry.Name())
		if c.Base, err = state.Load[store.Checkpoint](c.path("base.json"), version); err == nil {
			copies = append(copies, c)
		} else if !os.IsNotExist(err) { // or it is being made
			return nil, err
		}
	}
	slices.SortFunc(copies, func(a, b *Copy) int { return b.Base.Time.Compare(a.Base.Time) })
	return copies, nil
}

// Claim fails if a run is working on the copy.
func (c *Copy) Claim() error {
	free, err := c.lock.TryLock()
	if err == nil && !free {
		return hint.Errorf("copy %s: a run is still working on it", c.ID).Try("wait for that run, or end it")
	}
	return err
}

// Release lets others claim the copy.
func (c *Copy) Release() { c.lock.Close() }

// Discard deletes the copy, and what iflow kept for it.
func (c *Copy) Discard() error {
	err := c.Claim()
	if err != nil {
		return err
	}
	c.Release()
	home := c.project.State
	for _, dir := range []string{home.History(c.Dir()), home.Project(c.Dir()), home.Sandbox(c.Dir()), c.path("")} {
		err = errors.Join(err, disk.RemoveAll(dir))
	}
	return err
}

// withWork saves the copy as it is now, and calls use with a store for the project.
func (c *Copy) withWork(ctx context.Context, use func(project *store.Store, work store.Checkpoint) error) error {
	own, project := c.store(c.Dir()), c.store(c.project.Folders[0])
	work, err := own.Create(ctx, store.Note{Tool: store.End})
	if err = errors.Join(err, own.Close()); err != nil {
		return err
	}
	return errors.Join(use(project, work), project.Close())
}

// Diff writes what has changed in the copy.
func (c *Copy) Diff(ctx context.Context, w io.Writer) error {
	return c.withWork(ctx, func(project *store.Store, work store.Checkpoint) error {
		return project.Diff(ctx, w, c.Base, &work)
	})
}

// Apply makes the copy's changes to the project's files, if approve lets it.
func (c *Copy) Apply(ctx context.Context, approve func(*store.Plan) error) error {
	return c.withWork(ctx, func(project *store.Store, work store.Checkpoint) error {
		plan, err := project.Plan(ctx, work, store.Scope{Since: &c.Base, KeepGit: true})
		if err == nil {
			err = approve(plan)
		}
		if err == nil {
			_, err = project.Restore(ctx, plan, store.Note{})
		}
		return err
	})
}

// Branch gives the project a branch with the copy's commits.
func (c *Copy) Branch(ctx context.Context, name string) error {
	return c.withWork(ctx, func(project *store.Store, work store.Checkpoint) error {
		return project.Branch(ctx, work, name)
	})
}
