package hooks

import (
	"strings"
	"time"

	"iflow/internal/host/policy"
)

// maxVariableBytes is below what Linux allows one variable.
const maxVariableBytes = 120 << 10

// Input describes an occasion. Each event has only its own fields.
type Input struct {
	Event Event `json:"-"`

	Source  string `json:"source,omitempty"`  // startup, resume, clear or compress
	Reason  string `json:"reason,omitempty"`  // exit, clear or other
	Trigger string `json:"trigger,omitempty"` // auto or manual

	Prompt string `json:"prompt,omitempty"`
	*Ending

	Tool   *policy.Call `json:"-"`
	Result *ToolResult  `json:"tool_response,omitempty"`

	NotificationType string `json:"notification_type,omitempty"`
	Message          string `json:"message,omitempty"`

	Request  *Request  `json:"llm_request,omitempty"`
	Response *Response `json:"llm_response,omitempty"`
}

// Ending is the agent's answer to a prompt, and whether a hook has sent it back before.
type Ending struct {
	Answer  string `json:"prompt_response"`
	Retried bool   `json:"stop_hook_active"`
}

// ToolResult is what a call gave.
type ToolResult struct {
	Text    string `json:"llmContent"`
	Display string `json:"returnDisplay"`
	Error   string `json:"error,omitempty"`
}

// document is what a hook reads on stdin.
type document struct {
	Session string `json:"session_id"`
	// Transcript is always empty, since the sandbox cannot see it.
	Transcript string         `json:"transcript_path"`
	Dir        string         `json:"cwd"`
	On         string         `json:"hook_event_name"`
	Time       time.Time      `json:"timestamp"`
	ToolName   string         `json:"tool_name,omitempty"`
	ToolInput  map[string]any `json:"tool_input,omitzero"`
	Input
}

func (s *Set) document(h Hook, in Input) document {
	d := document{Session: s.Session(), Dir: s.Dir, On: h.On, Time: time.Now().UTC().Truncate(time.Millisecond), Input: in}
	if in.Tool != nil {
		names, _ := in.Tool.Names()
		if d.ToolName, d.ToolInput = names[0], in.Tool.Args; d.ToolInput == nil {
			d.ToolInput = map[string]any{}
		}
	}
	return d
}

// variables repeats the document for the hooks that do not read stdin.
func (d document) variables() (env []string) {
	set := func(value string, names ...string) {
		for _, name := range names {
			if value != "" && len(value) <= maxVariableBytes {
				env = append(env, name+"="+strings.ReplaceAll(value, "\x00", ""))
			}
		}
	}
	set(d.Session, "IFLOW_SESSION_ID", "GEMINI_SESSION_ID")
	set(d.Dir, append([]string{"IFLOW_CWD", "GEMINI_CWD"}, projectVariables...)...)
	set(d.On, "IFLOW_HOOK_EVENT_NAME")
	set(d.Source, "IFLOW_SESSION_SOURCE")
	set(d.Prompt, "IFLOW_USER_PROMPT")
	set(d.Message, "IFLOW_NOTIFICATION_MESSAGE")
	if d.Tool != nil {
		_, aliases := d.Tool.Names()
		set(d.ToolName, "IFLOW_TOOL_NAME")
		set(policy.Compact(d.ToolInput), "IFLOW_TOOL_ARGS")
		set(policy.Compact(append([]string{}, aliases...)), "IFLOW_TOOL_ALIASES")
	}
	return env
}
