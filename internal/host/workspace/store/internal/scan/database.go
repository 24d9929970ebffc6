package scan

import (
	"errors"
	"io/fs"
	"path/filepath"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/tree"
)

// steadyDatabases makes sure that each database and its journals were read in one
// state, or else leaves them all out.
func (p *pass) steadyDatabases(at place, entries map[string]*entry) {
	var databases []string
	for name := range entries {
		if database, ok := disk.DatabaseOf(name); ok && entries[database] != nil && entries[database].Dir == nil && entries[name].Dir == nil {
			databases = append(databases, database)
		}
	}
	for _, database := range databases {
		files := []string{database}
		for _, ending := range disk.Journals[:len(disk.Journals)-1] {
			files = append(files, database+ending)
		}
		steady := false
		for try := 0; try <= attempts && !steady; try++ {
			steady = p.reread(at, files, entries)
		}
		for _, name := range files {
			if !steady && entries[name] != nil {
				entries[name] = unsteady(filepath.Join(at.path, name))
			}
		}
	}
}

// reread reads those of the files that have changed since they were read, and reports whether none had.
func (p *pass) reread(at place, files []string, entries map[string]*entry) (steady bool) {
	steady = true
	for _, name := range files {
		e := entries[name]
		if e == nil || e.Node.Kind != tree.File && e.Node.Why != tree.Unsteady {
			continue
		}
		info, err := at.Lstat(name)
		if err == nil && stampOf(info) == e.read {
			continue
		}
		if steady = false; errors.Is(err, fs.ErrNotExist) {
			delete(entries, name)
		} else if err == nil && info.Mode().IsRegular() && info.Size() <= p.limits.MaxFile {
			if again, err := p.file(at.Root, info, &entry{}); err == nil {
				entries[name] = again
			}
		}
	}
	return steady
}
