package chat

// Turn asks the host for the model's next reply. The host holds the
// conversation, so a turn carries only what is new.
type Turn struct {
	// Brief, if set, is used for this turn and the following ones.
	Brief *Brief `json:"brief,omitempty"`
	// Text, if set, is added to the conversation as a user message.
	Text string `json:"text,omitempty"`
}

// Reply is what the agent needs of the model's answer. The text is not in it:
// the host has already shown that. No calls means that the model has finished.
type Reply struct {
	Calls []Call `json:"calls,omitempty"`
}

// Effect is the most that a tool call can do.
type Effect string

// The effects, from the mildest.
const (
	Reads    Effect = "read"
	Edits    Effect = "edit"
	Executes Effect = "execute"
)

// Action is a tool call whose arguments have been understood and which is
// waiting for permission.
type Action struct {
	CallID string `json:"callId"`
	// Tool is the tool's current name, whichever spelling the model used.
	Tool   string `json:"tool"`
	Effect Effect `json:"effect"`
	// Subject is what the call is about, for people: a path, pattern or command.
	Subject string `json:"subject"`
}

// Verdict is the host's answer to an [Action].
type Verdict struct {
	Allowed bool `json:"allowed"`
	// Reason tells the model why not, and what would permit the call.
	Reason string `json:"reason,omitempty"`
	// Args, if set, are the arguments to run the call with: the user changed them.
	Args string `json:"args,omitempty"`
	// Done means that the host has carried the call out itself and has the
	// result. The agent only reports it as finished.
	Done bool `json:"done,omitempty"`
}

// Progress is the end of what a running command has printed so far.
type Progress struct {
	CallID string `json:"callId"`
	Tail   string `json:"tail"`
}

// Failure classifies a call that did not do its job. The values appear in the
// JSON output.
type Failure string

// The failures. A command that ran and exited with an error is not one of them.
const (
	UnknownTool Failure = "tool_not_registered"
	BadArgs     Failure = "invalid_tool_params"
	Denied      Failure = "policy_violation"
	Failed      Failure = "execution_failed"
	Cancelled   Failure = "cancelled"
	// DiskFull is the only failure that ends the run.
	DiskFull Failure = "no_space_left"
)

// Result is the outcome of one call.
type Result struct {
	CallID string `json:"callId"`
	// Text is what the model reads: the output, or what went wrong.
	Text    string  `json:"text"`
	Images  []Image `json:"images,omitempty"`
	Failure Failure `json:"failure,omitempty"`

	LinesAdded   int `json:"linesAdded,omitempty"`
	LinesRemoved int `json:"linesRemoved,omitempty"`
}

// Setting describes to the agent where it is running.
type Setting struct {
	// Dir is the working directory and the first workspace folder.
	Dir string `json:"dir"`
	// OtherDirs are the remaining workspace folders.
	OtherDirs []string `json:"otherDirs,omitempty"`
	// Sandboxed is false when only the tools' own checks keep the agent in the workspace.
	Sandboxed bool `json:"sandboxed"`
	// Rules are sentences for the model on what the sandbox and the approval mode allow.
	Rules []string `json:"rules,omitempty"`
	// ShellInit is the path of a script that each command's shell reads first, if any.
	ShellInit string `json:"shellInit,omitempty"`
	Tuning    Tuning `json:"tuning,omitzero"`
	// Attended says that a person is at the terminal.
	Attended bool        `json:"attended,omitempty"`
	Model    ModelTraits `json:"model,omitzero"`
}

// ModelTraits say which instructions and tools suit a model.
type ModelTraits struct {
	// Small means that its context has room only for a short prompt and a few tools.
	Small bool `json:"small,omitempty"`
	// Patches means that it was trained to edit with apply_patch.
	Patches bool `json:"patches,omitempty"`
}

// Tuning is the user's settings for the tools. The zero value is the default.
type Tuning struct {
	// ShellTimeout is in milliseconds.
	ShellTimeout int `json:"shellTimeout,omitempty"`
	// NoGitIgnore and NoAgentIgnore turn .gitignore and .iflowignore off.
	NoGitIgnore   bool `json:"noGitIgnore,omitempty"`
	NoAgentIgnore bool `json:"noAgentIgnore,omitempty"`
	// SpareContextFile, if set, is read in a folder that has no other context file.
	SpareContextFile string `json:"spareContextFile,omitempty"`
}
