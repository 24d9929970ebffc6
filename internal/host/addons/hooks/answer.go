package hooks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"iflow/internal/shared/hint"
)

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
