package session

import (
	"time"

	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

// Event is something that happened in a session: one of the types in this file.
// Its text may come from the model or the sandbox, and is not safe to display
// as it is.
type Event interface{ event() }

// Started is a session's first event.
type Started struct {
	SessionID string
	Model     string
}

// Prompted begins the work on a prompt.
type Prompted struct{ Text string }

// Said is a piece of the model's reply, as it arrives.
type Said struct{ Text string }

// Thought is a piece of the model's reasoning, which may end within a character.
type Thought struct{ Text string }

// Replied ends a reply. Text is all of it, without what a failed attempt said.
type Replied struct{ Text string }

// ToolStarted announces a call. Every call gets one, whether it runs or not.
type ToolStarted struct {
	Call chat.Call
	// Subject is the command, path or pattern that the call is about, if it is known.
	Subject string
}

// ToolAllowed says that a call is about to run, as a person may have changed it.
// It is sent only where there is an [Approver].
type ToolAllowed struct {
	Call          chat.Call
	Tool, Subject string
	// Diff is what an edit will change, unless that cannot be worked out.
	Diff string
}

// ToolOutput is the end of what a running command has printed.
type ToolOutput struct{ CallID, Tail string }

// ToolFinished follows every [ToolStarted]. Calls may overlap.
type ToolFinished struct {
	Call     chat.Call
	Result   chat.Result
	Duration time.Duration
	// Tool is the tool's current name, with its server if it has one. Like Decision,
	// it is empty if the call was never judged.
	Tool     string
	Decision Decision
}

// Decision says how a call came to run, or not to.
type Decision string

// The decisions, by the names that the peers give them.
const (
	AutoAccepted Decision = "auto_accept"
	Accepted     Decision = "accept"
	Modified     Decision = "modify"
	Rejected     Decision = "reject"
)

// Subagent is an event of a sub-agent's work, which belongs to the call of invoke_agent
// with CallID. The ids of its own calls may be the same as those of another's. Its notices come bare.
type Subagent struct {
	CallID, Name string
	Event        Event
}

// Compressed says that the history was shortened. The sizes are estimates, in tokens.
type Compressed struct{ Before, After int }

// ModeChanged says that the model has entered plan mode, or left it with an
// approved plan. [Session.SetMode] sends none.
type ModeChanged struct{ Mode policy.Mode }

// Progress is the next piece of what a pull or a build prints.
type Progress struct{ Text string }

// Notice is something that the user should know, such as a retry or a denial.
type Notice struct{ Text string }

func (Started) event()      {}
func (Prompted) event()     {}
func (Said) event()         {}
func (Thought) event()      {}
func (ToolAllowed) event()  {}
func (ToolOutput) event()   {}
func (Replied) event()      {}
func (ToolStarted) event()  {}
func (ToolFinished) event() {}
func (Subagent) event()     {}
func (Compressed) event()   {}
func (ModeChanged) event()  {}
func (Progress) event()     {}
func (Notice) event()       {}
