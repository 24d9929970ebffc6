package policy

import (
	"slices"
	"strings"

	"iflow/internal/shared/hint"
)

// Mode is how much the user has approved in advance.
type Mode int

// The modes. Reading is allowed in all of them.
const (
	Default  Mode = iota // ask before any change
	AutoEdit             // allow edits, ask before commands
	Plan                 // deny edits and commands, whatever the rules allow
	Yolo                 // allow everything that no rule forbids
)

var modeNames = []string{Default: "default", AutoEdit: "auto_edit", Plan: "plan", Yolo: "yolo"}

// parseMode returns the mode that a flag, a setting or a rule calls name.
func parseMode(name string) (Mode, error) {
	i := slices.Index(modeNames, strings.Replace(name, "autoEdit", "auto_edit", 1))
	if i < 0 {
		return Default, hint.Errorf("unknown approval mode %q", name).Try("use one of %s", strings.Join(modeNames, ", "))
	}
	return Mode(i), nil
}

// String returns the name that [parseMode] reads.
func (m Mode) String() string { return modeNames[m] }

// MarshalText writes the mode's name.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads a mode's name.
func (m *Mode) UnmarshalText(text []byte) (err error) {
	*m, err = parseMode(string(text))
	return err
}
