// Package trust records which folders may configure iflow.
//
// Trust is given to a folder and bound to the files in it that the host obeys:
// when one of them appears, changes or goes, the question is asked again. [Read]
// gathers those files, and [Store.Judge] gives the verdict.
package trust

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
