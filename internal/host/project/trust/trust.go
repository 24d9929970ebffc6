// Package trust records which folders may configure iflow.
//
// Trust is given to a folder and bound to the files in it that the host obeys:
// when one of them appears, changes or goes, the question is asked again. [Read]
// gathers those files, and [Store.Judge] gives the verdict.
//
// The definitions of skills and sub-agents are bound one by one. One that is new or has
// changed is left out until it is accepted, and the folder stays trusted.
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
	// accepted are the digests of the definitions that were agreed to. It is nil if any will do.
	accepted map[string]string
}

// Accepts reports whether a skill's or a sub-agent's file may be used as it now is.
func (v Verdict) Accepts(name string) bool {
	return v.Level == Trusted && (v.accepted == nil || v.accepted[name] == v.Snapshot.Definitions[name])
}

// Waiting returns the files of skills and sub-agents that it does not accept.
func (v Verdict) Waiting() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.Snapshot.Definitions)), v.Accepts)
}

// SharedFrom returns the verdict on a folder that has the trust of another, and accepts what that does.
func (v Verdict) SharedFrom(other Verdict, origin string) Verdict {
	v.Level, v.Origin, v.accepted = Trusted, origin, other.accepted
	return v
}

// Keeping returns a snapshot of a bound folder's files that accepts no further definition.
func (v Verdict) Keeping(s Snapshot) Snapshot {
	s.Definitions = v.accepted
	return s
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
	// Definitions has the digests of the files of skills and sub-agents.
	Definitions map[string]string `json:"definitions,omitempty"`
	// LargeHooks says that the digests take in large and linked hooks, as the first release's do not.
	LargeHooks bool `json:"largeHooks,omitempty"`
}

// unreadable stands for the digest of a file that could not be read.
const unreadable = "unreadable"

// Snapshot digests the files, and the definitions that go with them.
func (f Files) Snapshot(grants []string, definitions Files) Snapshot {
	return Snapshot{f.digests(), grants, definitions.digests(), true}
}

func (f Files) digests() map[string]string {
	digests := map[string]string{}
	for name, file := range f {
		digests[name] = unreadable
		if file.Err == nil {
			sum := sha256.Sum256(file.Data)
			digests[name] = hex.EncodeToString(sum[:])
		}
	}
	return digests
}

// Files returns the names of the files in order.
func (s Snapshot) Files() []string { return slices.Sorted(maps.Keys(s.Digests)) }

// upgrade gives a snapshot of the first release's the present digests of the hooks that it could
// not read, and so trusted whatever they held. It reports whether there were any.
func (s *Snapshot) upgrade(now Snapshot) (some bool) {
	if s.LargeHooks {
		return false
	}
	for name, digest := range now.Digests {
		if s.Digests[name] == unreadable && isHook(name) {
			s.Digests[name], some = digest, true
		}
	}
	s.LargeHooks = true
	return some
}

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
