package headless

import (
	"encoding/json"
	"strings"
	"time"

	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/plain"
)

// stream writes the stream-json format.
type stream struct {
	out   *output
	model string
}

// line is one line of the stream. Its Type says which other fields it has.
type line struct {
	Type      string `json:"type"`
	Timestamp string `json:"timestamp"`

	SessionID string `json:"session_id,omitempty"`
	Model     string `json:"model,omitempty"`

	Role    chat.Role `json:"role,omitempty"`
	Content string    `json:"content,omitempty"`
	Delta   bool      `json:"delta,omitempty"`

	ToolName   string          `json:"tool_name,omitempty"`
	ToolID     string          `json:"tool_id,omitempty"`
	Parameters json.RawMessage `json:"parameters,omitempty"`

	// Agent and ParentID are set for a sub-agent's call, and say which call has started it.
	Agent    string `json:"agent,omitempty"`
	ParentID string `json:"parent_tool_id,omitempty"`

	Severity string `json:"severity,omitempty"`
	Message  string `json:"message,omitempty"`

	Status string       `json:"status,omitempty"`
	Output string       `json:"output,omitempty"`
	Error  *Failure     `json:"error,omitempty"`
	Stats  *streamStats `json:"stats,omitempty"`

	Value json.RawMessage `json:"structured_output,omitempty"`

	Sandbox *task.Report `json:"sandbox,omitempty"`
}

type streamStats struct {
	streamTokens
	DurationMs int64                   `json:"duration_ms"`
	ToolCalls  int                     `json:"tool_calls"`
	Models     map[string]streamTokens `json:"models"`
	Cost       *float64                `json:"cost,omitempty"`
}

type streamTokens struct {
	Total    int `json:"total_tokens"`
	Input    int `json:"input_tokens"`
	Output   int `json:"output_tokens"`
	Cached   int `json:"cached"`
	Uncached int `json:"input"`
}

func (s *stream) emit(event session.Event) {
	switch e := event.(type) {
	case session.Started:
		s.model = e.Model
		s.write(line{Type: "init", SessionID: e.SessionID, Model: e.Model})
	case session.Prompted:
		s.write(line{Type: "message", Role: chat.User, Content: plain.Text(e.Text)})
	case session.Said:
		if text := plain.Text(e.Text); text != "" {
			s.write(line{Type: "message", Role: chat.Assistant, Content: text, Delta: true})
		}
	case session.Subagent:
		s.call(e.Event, line{Agent: plain.Text(e.Name), ParentID: plain.Text(e.CallID)})
	case session.Notice:
		s.write(line{Type: "error", Severity: "warning", Message: plain.Text(e.Text)})
	default:
		s.call(event, line{})
	}
}

// call writes the start or the end of one. The id of a sub-agent's begins with its parent's, and so is unique.
func (s *stream) call(event session.Event, l line) {
	if l.ParentID != "" {
		l.ToolID = l.ParentID + "/"
	}
	switch e := event.(type) {
	case session.ToolStarted:
		l.Type, l.ToolName, l.ToolID, l.Parameters = "tool_use", plain.Text(e.Call.Name), l.ToolID+plain.Text(e.Call.ID), parameters(e.Call)
		s.write(l)
	case session.ToolFinished:
		l.Type, l.ToolID, l.Output = "tool_result", l.ToolID+plain.Text(e.Call.ID), plain.Text(e.Result.Text)
		if e.Result.Failure != "" {
			l.Error = &Failure{Type: string(e.Result.Failure), Message: l.Output}
		}
		l.Status = status(l.Error)
		s.write(l)
	}
}

func (s *stream) finish(outcome task.Outcome, failure *Failure) {
	stats := outcome.Stats
	u := stats.Usage
	tokens := streamTokens{u.Prompt + u.Completion, u.Prompt, u.Completion, u.Cached, u.Prompt - u.Cached}
	models := map[string]streamTokens{}
	if s.model != "" {
		models[s.model] = tokens
	}
	s.write(line{Type: "result", Status: status(failure), Error: failure, Sandbox: outcome.Report, Value: value(outcome),
		Stats: &streamStats{tokens, stats.Duration.Milliseconds(), stats.AllTools().Calls, models, cost(stats)}})
}

func (s *stream) write(l line) {
	l.Timestamp = time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	printJSON(s.out, l, "")
}

func status(failure *Failure) string {
	if failure != nil {
		return "error"
	}
	return "success"
}

// parameters returns the call's arguments, or an empty object if they are not one.
func parameters(call chat.Call) json.RawMessage {
	args := strings.TrimSpace(plain.Text(call.Args))
	if !strings.HasPrefix(args, "{") || !json.Valid([]byte(args)) {
		args = "{}"
	}
	return json.RawMessage(args)
}
