package policy

import (
	"fmt"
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

// Instructions tells the model what the mode allows.
func (p Policy) Instructions() string {
	const describe = " If the task needs a change, describe it, and say that running iflow with --approval-mode auto_edit or --yolo lets you make it."
	switch {
	case p.Mode == Yolo:
		return "Edits and commands are approved in advance."
	case p.Mode == Plan && p.Interactive:
		return fmt.Sprintf("This is plan mode: edits and shell commands will be denied. Study the project with the reading tools. "+
			"Then use write_file to put a plan in a .md file in %q, naming the files to change and how to verify the result, and call %s.", p.Plans, ExitPlanTool)
	case p.Mode == Plan:
		return "This is plan mode: edits and shell commands will be denied. " +
			"Study the project with the reading tools, and answer with a plan that names the files to change and how to verify the result."
	case p.Interactive && p.Mode == AutoEdit:
		return "Edits are approved in advance. The user is asked about commands" + p.butReaders()
	case p.Interactive:
		return "The user is asked about edits and commands" + p.butReaders()
	case p.confined():
		return "Nothing may change the user's files. Shell commands run without approval but what they write does not last, and edits will be denied." + describe
	case p.Mode == AutoEdit:
		return "Edits are approved in advance, but shell commands will be denied" + p.exceptions() +
			" Name the commands that would verify your work, and say that running iflow with --yolo lets you run them."
	}
	return "Only the reading tools are approved: edits and shell commands will be denied" + p.exceptions() + describe
}

func (p Policy) butReaders() string {
	if p.acceptsReaders() {
		return ", except simple ones that only read."
	}
	return "."
}

// exceptions ends a sentence with what the rules allow all the same.
func (p Policy) exceptions() string {
	const limit = 4 << 10
	var allowed string
	if p.acceptsReaders() {
		allowed = "; commands that only read"
	}
	for _, r := range p.rules {
		if r.Outcome == Allow && r.inForce(p) && len(allowed) < limit {
			allowed += "; " + r.String()
		}
	}
	if allowed == "" {
		return "."
	}
	return ", except for these:" + allowed[1:] + "."
}
