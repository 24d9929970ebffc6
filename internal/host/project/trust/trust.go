// Package trust records which folders may configure iflow.
//
// Trust is given to a folder and bound to the files in it that the host obeys:
// when one of them appears, changes or goes, the question is asked again. [Read]
// gathers those files, and [Store.Judge] gives the verdict.
package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
)

// Level is how far a folder is trusted.
type Level int

// The levels. A project's files apply only when it is Trusted.
const (
	Unknown    Level = iota // nobody has decided
	Distrusted              // marked as not to be trusted
	Changed                 // trusted once, but its files are no longer those
	Trusted
)

// String completes the sentence "the folder is".
func (l Level) String() string {
	return [...]string{"not trusted", "marked as not trusted", "not trusted since its files changed", "trusted"}[l]
}

// Verdict is a folder's level, with all that the question of trust shows. Its
// text comes from the project, and is not safe to display as it is.
type Verdict struct {
	Level Level
	// Origin is the file or variable that decided, if one did.
	Origin string
	// Snapshot is the folder as it is now.
	Snapshot Snapshot
	// Changes are the differences from what was trusted, if the level is Changed.
	Changes []string

	bound bool
}

// Bound reports whether the folder is trusted by a rule, and so for the files that
// it has, rather than by a variable or setting.
func (v Verdict) Bound() bool { return v.bound && v.Level == Trusted }

// Snapshot is what a person agrees to. It holds no model key.
type Snapshot struct {
	// Digests has an entry for each file that exists, so an absent one counts too.
	Digests map[string]string `json:"digests"`
	// Grants say, a line each, what the files would run, mount, allow or redirect.
	Grants []string `json:"grants"`
}

// Snapshot digests the files.
func (f Files) Snapshot(grants []string) Snapshot {
	digests := map[string]string{}
	for name, file := range f {
		digests[name] = "unreadable"
		if file.Err == nil {
			sum := sha256.Sum256(file.Data)
			digests[name] = hex.EncodeToString(sum[:])
		}
	}
	return Snapshot{digests, grants}
}

// Files returns the names of the files in order.
func (s Snapshot) Files() []string { return slices.Sorted(maps.Keys(s.Digests)) }

// since lists the differences from old, or nothing if the files are the same.
func (s Snapshot) since(old Snapshot) (changes []string) {
	for _, name := range s.Files() {
		if digest, existed := old.Digests[name]; !existed {
			changes = append(changes, name+" is new")
		} else if digest != s.Digests[name] {
			changes = append(changes, name+" has changed")
		}
	}
	for _, name := range old.Files() {
		if _, exists := s.Digests[name]; !exists {
			changes = append(changes, name+" is gone")
		}
	}
	if changes == nil {
		return nil
	}
	return slices.Concat(changes, missing("- ", old.Grants, s.Grants), missing("+ ", s.Grants, old.Grants))
}

// missing returns, each after mark, the lines that are not among others.
func missing(mark string, lines, others []string) (found []string) {
	for _, line := range lines {
		if !slices.Contains(others, line) {
			found = append(found, mark+line)
		}
	}
	return found
}
