package stage

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"iflow/internal/shared/hint"
)

// This file is about a copy whose folder has been replaced. A project that is restored from a
// backup or cloned again cannot be told from another project at its path, so the user must say.

// SameProjectFlag is the flag behind [Work.SameProject].
const SameProjectFlag = "same-project"

// Former returns the copies that were made from an earlier folder at a project's path. They
// are on that folder's shelf, beside this one.
func (sh Shelf) Former(project string) (all []*Work) {
	parent := filepath.Dir(sh.Dir)
	entries, _ := os.ReadDir(parent) // no folder, no stages
	for _, entry := range entries {
		other := Shelf{filepath.Join(parent, entry.Name())}
		madeHere := func(dir string) bool {
			r := peek(dir)
			return r.Use == Copy && r.Unlanded && r.Folders[0] == project
		}
		if other == sh || !slices.ContainsFunc(other.stages(), madeHere) {
			continue
		}
		works, _ := other.List() // one that cannot be read is left alone
		for _, w := range works {
			if w.Former = w.Copy && w.folder == project; w.Former {
				all = append(all, w)
			}
		}
	}
	return all
}

// SameProject takes the user's word that the project in a folder is the one that the copy was
// made from. It holds only if the copy was made at that very path, and is not stored.
func (w *Work) SameProject(project string) { w.sameProject = w.Copy && w.folder == project }

// CheckFolder fails for a [Work.Former] copy without that word.
func (w *Work) CheckFolder() error {
	if w.Former && !w.sameProject {
		return errReplaced(w.folder, w.Dir)
	}
	return nil
}

// meetReplaced fails unless the stage may go on with a folder that is not the one that it was made from.
func (s *Stage) meetReplaced(folder string) error {
	switch s.replaced = true; {
	case s.record.Use != Copy:
		return fmt.Errorf("%w: %s is not the folder that was staged; the work is in %s", ErrStopped, folder, s.Copy(folder))
	case !s.sameProject:
		return errReplaced(folder, s.Copy(folder))
	}
	return nil
}

func errReplaced(folder, files string) error {
	return hint.Errorf("%s is no longer the folder that the copy was made from; the copy's files are in %s", folder, files).
		Try("if the project there is the same one, restored or cloned again, pass --%s to iflow changes diff or apply in that folder; if you have moved it, move it back", SameProjectFlag)
}
