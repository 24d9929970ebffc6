package stage

// This file is the work that waits on a shelf for the user.

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"iflow/internal/host/disk"
	"iflow/internal/shared/hint"
)

// Work is what a run has left for the user to decide on.
type Work struct {
	ID   string
	Time time.Time
	// Dir, if set, is the copy of the project in which work has not landed.
	Dir  string
	Held *Held
	// Copy is set for a run on one.
	Copy bool
	// Applied is when a copy was applied, as files or as a branch, unless a run has gone on in it since.
	Applied time.Time
	// Former is set for a copy that was made from an earlier folder at the project's path.
	Former bool
	Label

	shelf Shelf
	stage string
	// folder is the path at which the stage was made.
	folder      string
	sameProject bool
}

// List returns the project's, newest first.
func (sh Shelf) List() (all []*Work, err error) {
	byID := map[string]*Work{}
	entries, _ := os.ReadDir(filepath.Join(sh.Dir, heldName)) // no folder, nothing held
	for _, entry := range entries {
		byID[entry.Name()] = &Work{}
	}
	for _, dir := range sh.stages() {
		if r := peek(dir); r.Unlanded {
			byID[r.ID] = &Work{Dir: Place{Dir: dir}.mirror(r.Folders[0]), stage: dir, folder: r.Folders[0],
				Time: r.Time, Copy: r.Use == Copy, Applied: r.Applied, Label: r.Label}
		}
	}
	for id, w := range byID {
		if w.Held, err = loadHeld(sh.heldDir(id)); err != nil {
			return nil, err
		}
		if w.ID, w.shelf = id, sh; w.stage == "" {
			w.Time = w.Held.Time
		}
		if w.stage != "" || len(w.Held.ByPath) > 0 {
			all = append(all, w)
		}
	}
	slices.SortFunc(all, func(a, b *Work) int { return b.Time.Compare(a.Time) })
	return all, nil
}

// HasCopy reports whether there is a whole one with some ID.
func (sh Shelf) HasCopy(id string) bool { return peek(filepath.Join(sh.Dir, copyName(id))).Unlanded }

// Find returns the work with some ID.
func (sh Shelf) Find(id string) (*Work, error) {
	all, err := sh.List()
	if i := slices.IndexFunc(all, func(w *Work) bool { return w.ID == id }); i >= 0 {
		return all[i], nil
	}
	return nil, cmp.Or(err, fmt.Errorf("%s has been dealt with meanwhile", id))
}

func (w *Work) claim() (*Stage, error) {
	s, err := w.shelf.take(w.stage)
	if err == nil && s == nil && w.Task != "" {
		err = hint.Errorf("the task %s is still working on its copy", w.Task).Try("run iflow task wait %[1]s, or iflow task stop %[1]s", w.Task)
	} else if err == nil && s == nil {
		err = hint.Errorf("%s: a run is still working on it", w.ID).Try("wait for that run, or end it")
	}
	if err != nil {
		return nil, err
	} else if s.ID() != w.ID {
		s.Release()
		return nil, fmt.Errorf("%s has been dealt with meanwhile", w.ID)
	}
	s.held, s.sameProject = w.Held, w.sameProject
	return s, nil
}

// Discard deletes the work.
func (w *Work) Discard() error {
	if w.stage != "" {
		s, err := w.claim()
		if err != nil {
			return err
		}
		defer s.Release()
		if err := disk.RemoveAll(w.stage); err != nil {
			return err
		} else if w.Copy {
			_ = os.Remove(s.lock.Path()) // nobody will want that name again
		}
	}
	return os.RemoveAll(w.Held.dir)
}
