package scripted

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// callID is the form of a call's id: its step and its place in the step.
const callID = "call_%d_%d"

// conversation is what the server needs to know of a request.
type conversation struct {
	// prefix is the request's body up to the end of its last message.
	prefix []byte

	tools    int
	messages int
	size     int      // bytes of declarations, text and arguments
	step     int      // the index of the step that comes next
	waiting  []string // calls without a result
	results  []string // the results of the latest calls
}

type message struct {
	Role       string  `json:"role"`
	Content    content `json:"content"`
	ToolCallID string  `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string   `json:"id"`
		Function function `json:"function"`
	} `json:"tool_calls"`
}

type function struct {
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments"`
}

// content is the text of a message, which comes as a string or a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text content }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*c += part.Text
	}
	return err
}

// read checks a request and returns its conversation. If the request continues
// c, only the new messages are decoded, which keeps a long run linear.
func (c conversation) read(body []byte) (conversation, error) {
	unread := body
	if rest, ok := bytes.CutPrefix(body, c.prefix); ok && bytes.HasPrefix(rest, []byte(",")) {
		unread = append([]byte(`{"messages":[`), rest[1:]...)
		c.results = slices.Clone(c.results)
	} else {
		c = conversation{}
	}

	var request struct {
		Tools    []json.RawMessage `json:"tools"`
		Messages []json.RawMessage `json:"messages"`
	}
	if err := json.Unmarshal(unread, &request); err != nil {
		return c, err
	}
	if request.Tools != nil && len(request.Tools) == 0 {
		return c, errors.New("tools must be left out when there are none")
	}
	if len(request.Messages) == 0 {
		return c, errors.New("there are no messages")
	}
	for _, tool := range request.Tools {
		c.tools++
		c.size += len(tool)
	}
	for _, raw := range request.Messages {
		if err := c.add(raw); err != nil {
			return c, fmt.Errorf("message %d: %w", c.messages, err)
		}
	}
	if len(c.waiting) > 0 {
		return c, fmt.Errorf("call %q has no result", c.waiting[0])
	}
	last := request.Messages[len(request.Messages)-1]
	c.prefix = body[:bytes.LastIndex(body, last)+len(last)]
	c.waiting = nil
	return c, nil
}

func (c *conversation) add(raw json.RawMessage) error {
	var m message
	if err := json.Unmarshal(raw, &m); err != nil {
		return err
	}
	if (m.Role == "system") != (c.messages == 0) {
		return errors.New("there must be one system message, and it must come first")
	}
	if m.Role != "tool" && len(c.waiting) > 0 {
		return fmt.Errorf("call %q has no result", c.waiting[0])
	}
	switch m.Role {
	case "system", "user":
	case "assistant":
		if err := c.addReply(m); err != nil {
			return err
		}
	case "tool":
		i := slices.Index(c.waiting, m.ToolCallID)
		if i < 0 {
			return fmt.Errorf("no call %q is waiting for a result", m.ToolCallID)
		}
		c.waiting = slices.Delete(c.waiting, i, i+1)
		c.results = append(c.results, string(m.Content))
	default:
		return fmt.Errorf("unknown role %q", m.Role)
	}
	c.messages++
	c.size += len(m.Content)
	return nil
}

func (c *conversation) addReply(m message) error {
	c.step++
	if len(m.ToolCalls) == 0 {
		if m.Content == "" {
			return errors.New("an assistant message needs content or calls")
		}
		return nil
	}
	c.results = nil
	for _, call := range m.ToolCalls {
		if call.ID == "" || !json.Valid([]byte(call.Function.Arguments)) {
			return errors.New("a call needs an id, and arguments in JSON")
		}
		c.waiting = append(c.waiting, call.ID)
		c.size += len(call.Function.Arguments)
	}
	// Counting falls short once the history has been compressed.
	var step, place int
	if _, err := fmt.Sscanf(m.ToolCalls[0].ID, callID, &step, &place); err == nil {
		c.step = max(c.step, step+1)
	}
	return nil
}
