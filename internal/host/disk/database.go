package disk

import (
	"bytes"
	"strings"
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
