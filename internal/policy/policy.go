// Package policy decides which tool calls may run.
//
// Policy catches mistakes; the sandbox is the boundary. A verdict rests on the
// guest's own account of a call, and only a guest in good order obeys it.
package policy

import (
	"fmt"
	"slices"
	"strings"

	"iflow/internal/chat"
)

// Mode is how much the user has approved in advance.
type Mode int

// The modes. Reading is allowed in all of them.
const (
	Default  Mode = iota // ask before any change
	AutoEdit             // allow edits, ask before commands
	Plan                 // deny edits and commands
	Yolo                 // allow everything
)

var modeNames = []string{Default: "default", AutoEdit: "auto_edit", Plan: "plan", Yolo: "yolo"}

// ParseMode returns the mode that --approval-mode calls name.
func ParseMode(name string) (Mode, error) {
	i := slices.Index(modeNames, name)
	if i < 0 {
		return Default, fmt.Errorf("unknown approval mode %q\nhint: use one of %s", name, strings.Join(modeNames, ", "))
	}
	return Mode(i), nil
}

// String returns the name that [ParseMode] reads.
func (m Mode) String() string { return modeNames[m] }

// MarshalText writes the mode's name.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads a mode's name.
func (m *Mode) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMode(strings.Replace(string(text), "autoEdit", "auto_edit", 1))
	return err
}

// Outcome is what a policy makes of an action.
type Outcome int

// The outcomes. Where there is nobody to ask, Ask means Deny.
const (
	Deny Outcome = iota
	Ask
	Allow
)

// Decision is an outcome with its reason.
type Decision struct {
	Outcome Outcome
	// Reason says why the action is not simply allowed, and which flag allows it.
	Reason string
}

// Policy is the approval policy of a headless run.
type Policy struct {
	Mode Mode
	// Sandboxed is the caller's promise that commands run in a sandbox which
	// honours [Policy.ReadOnlyWorkspace].
	Sandboxed bool
}

// ReadOnlyWorkspace reports whether nothing allows a change, in which case a
// sandbox must mount the workspace read-only.
func (p Policy) ReadOnlyWorkspace() bool {
	return p.Mode == Default || p.Mode == Plan
}

const (
	permitEdits    = "run with --approval-mode auto_edit or --yolo to allow edits"
	permitCommands = "run with --yolo to allow commands"
)

// Judge decides whether action may run.
func (p Policy) Judge(action chat.Action) Decision {
	switch action.Effect {
	case chat.Reads:
		return Decision{Outcome: Allow}
	case chat.Edits:
		return p.judgeEdit()
	case chat.Executes:
		return p.judgeCommand()
	default:
		return Decision{Deny, fmt.Sprintf("the effect %q is unknown", action.Effect)}
	}
}

func (p Policy) judgeEdit() Decision {
	switch p.Mode {
	case Yolo, AutoEdit:
		return Decision{Outcome: Allow}
	case Plan:
		return Decision{Deny, "plan mode changes no files; " + permitEdits}
	default:
		return Decision{Ask, "editing a file needs approval; " + permitEdits}
	}
}

func (p Policy) judgeCommand() Decision {
	switch {
	case p.Mode == Plan:
		return Decision{Deny, "plan mode runs no commands; " + permitCommands}
	case p.Mode == Yolo, p.Sandboxed && p.ReadOnlyWorkspace():
		return Decision{Outcome: Allow}
	default:
		return Decision{Ask, "running a command needs approval; " + permitCommands}
	}
}

// Rules tells the model what the policy allows, for [chat.Setting].
func (p Policy) Rules() []string {
	const describe = "If the task needs a change, describe it, and say that running iflow with --approval-mode auto_edit or --yolo lets you make it."
	switch {
	case p.Mode == Yolo:
		return []string{"Edits and commands are approved in advance."}
	case p.Mode == AutoEdit:
		return []string{
			"Edits are approved in advance, but shell commands will be denied.",
			"Name the commands that would verify your work, and say that running iflow with --yolo lets you run them.",
		}
	case p.Mode == Plan:
		return []string{
			"This is plan mode: edits and shell commands will be denied.",
			"Study the project with the reading tools, and answer with a plan that names the files to change and how to verify the result.",
		}
	case p.Sandboxed:
		return []string{"The workspace is read-only. Shell commands run without approval but cannot write to it, and edits will be denied.", describe}
	default:
		return []string{"Only the reading tools are approved: edits and shell commands will be denied.", describe}
	}
}
