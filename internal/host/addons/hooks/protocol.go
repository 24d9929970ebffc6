package hooks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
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
	Agent  string `json:"agent_type,omitempty"`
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
	d := document{Session: s.Session(), Dir: cmp.Or(h.Dir, s.Dir), On: h.On, Time: time.Now().UTC().Truncate(time.Millisecond), Input: in}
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

// ErrStopped means that a hook has refused a prompt, or ended the work on it.
var ErrStopped = errors.New("stopped by a hook")

// Outcome is what the hooks of an occasion have said together.
type Outcome struct {
	// Denial, if set, forbids what the event is about, and says who did and why.
	Denial string
	// Doubt, if set, wants a person to approve the call.
	Doubt string
	// Context is for the model.
	Context string
	// Args, if set, replace the call's arguments. They are a JSON object.
	Args string
	// Response, if set, stands for the model's.
	Response *Response
	// Tools, unless nil, are the only ones to offer.
	Tools []string
}

// Refusal returns a denial as an error, for the events at which it ends the work.
func (o Outcome) Refusal() error {
	if o.Denial == "" {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrStopped, o.Denial)
}

// answer is what one hook has said.
type answer struct {
	Decision   string `json:"decision"`
	Reason     string `json:"reason"`
	Continue   *bool  `json:"continue"`
	StopReason string `json:"stopReason"`
	Message    string `json:"systemMessage"`
	Specific   struct {
		Decision     string          `json:"permissionDecision"`
		Reason       string          `json:"permissionDecisionReason"`
		Context      string          `json:"additionalContext"`
		ToolInput    map[string]any  `json:"tool_input"`
		UpdatedInput map[string]any  `json:"updatedInput"`
		Request      json.RawMessage `json:"llm_request"`
		Response     *Response       `json:"llm_response"`
		ToolConfig   struct {
			Mode    string   `json:"mode"`
			Allowed []string `json:"allowedFunctionNames"`
		} `json:"toolConfig"`
	} `json:"hookSpecificOutput"`
}

// blocks reports whether an exit status forbids what the event is about.
func (h Hook) blocks(status int) bool {
	if h.Dialect == Gemini {
		return status == 2 && !h.Event.advisory()
	}
	return status != 0 && (h.Event == BeforeTool || h.Event == BeforeAgent)
}

// interpret reads how a hook has ended. With an error, the answer holds what was usable.
func (h Hook) interpret(status int, stdout, stderr string) (a answer, err error) {
	stdout, stderr = strings.TrimSpace(strings.TrimPrefix(stdout, "\uFEFF")), strings.TrimSpace(stderr)
	if strings.HasPrefix(stdout, "{") {
		if err = json.Unmarshal([]byte(stdout), &a); err != nil {
			err = hint.Errorf("its answer: %w", err).Try("print one JSON object on stdout, and all else on stderr")
		}
		a.Decision, a.Reason = cmp.Or(a.Specific.Decision, a.Decision), cmp.Or(a.Specific.Reason, a.Reason)
		stdout = ""
	}
	if status == 126 || status == 127 {
		stderr += "\nhint: hooks run in the sandbox, which must have the program and be able to see the script"
	}
	switch {
	case h.blocks(status):
		return answer{Decision: "deny", Reason: cmp.Or(a.Reason, stderr, stdout, fmt.Sprint("exit status ", status))}, nil
	case status != 0:
		return answer{Decision: a.Decision, Reason: a.Reason}, fmt.Errorf("exit status %d: %s", status, cmp.Or(stderr, stdout, "it gave no cause"))
	case stdout == "":
	case h.Dialect == IFlow && (h.Event == SessionStart || h.Event == SetUpEnvironment):
		a.Specific.Context = stdout
	default:
		a.Message = stdout
	}
	return a, err
}

// Request is the text of a request to the model, in Gemini CLI's form.
type Request struct {
	Model    string    `json:"model"`
	Messages []message `json:"messages"`
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// NewRequest leaves out calls and their results.
func NewRequest(model string, messages []chat.Message) *Request {
	r := &Request{Model: model}
	roles := map[chat.Role]string{chat.User: "user", chat.Assistant: "model"}
	for _, m := range messages {
		if role := roles[m.Role]; role != "" && m.Text != "" {
			r.Messages = append(r.Messages, message{role, m.Text})
		}
	}
	return r
}

// Response is the text of a reply, in Gemini CLI's form.
type Response struct {
	Candidates []candidate `json:"candidates"`
}

type candidate struct {
	Content content `json:"content"`
}

type content struct {
	Role  string   `json:"role"`
	Parts []string `json:"parts"`
}

// NewResponse returns the response that says text.
func NewResponse(text string) *Response {
	return &Response{[]candidate{{content{"model", []string{text}}}}}
}

// Text returns what the response says.
func (r *Response) Text() string {
	if len(r.Candidates) == 0 {
		return ""
	}
	return strings.Join(r.Candidates[0].Content.Parts, "")
}
