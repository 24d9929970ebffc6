package scan

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"iflow/internal/host/workspace/store/internal/tree"
)

// Journals are the endings of the files that SQLite and DuckDB keep beside a database.
// The last is an index, which a mere reader changes.
var Journals = []string{"-wal", "-journal", ".wal", "-shm"}

// IsDatabase reports whether a file that begins so is SQLite's or DuckDB's.
func IsDatabase(start []byte) bool {
	return bytes.HasPrefix(start, []byte("SQLite format 3\x00")) || len(start) >= 12 && string(start[8:12]) == "DUCK"
}

// DatabaseOf returns the file whose journal a name would be.
func DatabaseOf(name string) (database string, isJournal bool) {
	for _, ending := range Journals {
		if database, ok := strings.CutSuffix(name, ending); ok && database != "" {
			return database, true
		}
	}
	return name, false
}

// steadyDatabases makes sure that each database and its journals were read in one
// state, or else leaves them all out.
func (p *pass) steadyDatabases(at place, entries map[string]*entry) {
	var databases []string
	for name := range entries {
		if database, ok := DatabaseOf(name); ok && entries[database] != nil && entries[database].Dir == nil && entries[name].Dir == nil {
			databases = append(databases, database)
		}
	}
	for _, database := range databases {
		files := []string{database}
		for _, ending := range Journals[:len(Journals)-1] {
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
