package scan

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/tree"
)

// steadyDatabases makes sure that each database and its journals were read in one
// state, or else leaves them all out.
func (p *pass) steadyDatabases(at place, entries []*entry) []*entry {
	d := &dir{entries: entries}
	var databases []string
	for _, e := range entries {
		if name, isJournal := disk.DatabaseOf(e.name); isJournal && e.dir == nil && d.find(name) != nil && d.find(name).dir == nil {
			databases = append(databases, name)
		}
	}
	for _, database := range databases {
		files := []string{database}
		for _, ending := range disk.Journals[:len(disk.Journals)-1] {
			files = append(files, database+ending)
		}
		steady := false
		for try := 0; try <= attempts && !steady; try++ {
			steady = p.reread(at, files, d)
		}
		for _, name := range files {
			if !steady {
				d.replace(name, unsteady(filepath.Join(at.path, name)))
			}
		}
	}
	return d.entries
}

// reread reads those of the files that have changed since they were read, and reports whether none had.
func (p *pass) reread(at place, files []string, d *dir) (steady bool) {
	steady = true
	for _, name := range files {
		e := d.find(name)
		if e == nil || e.node.Kind != tree.File && e.node.Why != tree.Unsteady {
			continue
		}
		info, err := at.Lstat(name)
		if err == nil && disk.StampOf(info) == *cmp.Or(e.read, &e.stamp) {
			continue
		}
		if steady = false; errors.Is(err, fs.ErrNotExist) {
			d.replace(name, nil)
		} else if err == nil && info.Mode().IsRegular() && info.Size() <= p.limits.MaxFile {
			if again, err := p.file(at.Root, info, &entry{}); err == nil {
				d.replace(name, again)
			}
		}
	}
	return steady
}

// replace puts another entry, or none, in the place of one that a folder has while it is read.
func (d *dir) replace(name string, with *entry) {
	if i := slices.Index(d.entries, d.find(name)); i >= 0 && with != nil {
		d.entries[i] = with
	} else if i >= 0 {
		d.entries = slices.Delete(d.entries, i, i+1)
	}
}
