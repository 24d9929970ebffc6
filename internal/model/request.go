package model

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"

	"iflow/internal/chat"
)

// wireRequest is a request less its messages, which [encoder] adds.
type wireRequest struct {
	Model         string        `json:"model"`
	Stream        bool          `json:"stream"`
	StreamOptions streamOptions `json:"stream_options,omitzero"`
	Tools         []wireTool    `json:"tools,omitempty"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

type wireTool struct {
	Type     string    `json:"type"`
	Function chat.Tool `json:"function"`
}

type wireMessage struct {
	Role chat.Role `json:"role"`
	// Content is a string, a []wirePart, or nil for a reply with calls alone.
	Content          any             `json:"content"`
	Reasoning        string          `json:"reasoning_content,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	Calls            []wireCall      `json:"tool_calls,omitempty"`
	CallID           string          `json:"tool_call_id,omitempty"`
}

type wirePart struct {
	Type  string    `json:"type"`
	Text  string    `json:"text,omitempty"`
	Image wireImage `json:"image_url,omitzero"`
}

type wireImage struct {
	URL string `json:"url"`
}

type wireCall struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function wireFunction    `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"`
}

type wireFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (d dialect) messages(history []chat.Message) []wireMessage {
	wire := make([]wireMessage, 0, len(history))
	// Only a user message can hold images, and none may come between a reply's
	// results, so the results' images follow the last of them.
	var images []wirePart
	for i, m := range history {
		next := d.message(m)
		switch {
		case len(m.Images) == 0:
		case d.noImages:
			next.Content = m.Text + "\n[An image is left out here: this model server does not accept it.]"
		case m.Role == chat.ToolRole:
			images = append(images, parts("From the result of call "+m.CallID+":", m.Images)...)
		default:
			next.Content = parts(m.Text, m.Images)
		}
		wire = append(wire, next)
		if len(images) > 0 && (i+1 == len(history) || history[i+1].Role != chat.ToolRole) {
			wire = append(wire, wireMessage{Role: chat.User, Content: images})
			images = nil
		}
	}
	return wire
}

func (d dialect) message(m chat.Message) wireMessage {
	wire := wireMessage{Role: m.Role, CallID: m.CallID}
	if m.Text != "" || len(m.Calls) == 0 {
		wire.Content = m.Text
	}
	if !d.noReasoning {
		wire.Reasoning, wire.ReasoningDetails = m.Reasoning, m.ReasoningDetails
	}
	for _, call := range m.Calls {
		// Servers parse past arguments, and would refuse every later request.
		if !isObject(call.Args) {
			call.Args = "{}"
		}
		if d.signCalls && call.Extra == nil {
			call.Extra = json.RawMessage(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)
		}
		wire.Calls = append(wire.Calls, wireCall{call.ID, "function", wireFunction{wireName(call.Name), call.Args}, call.Extra})
	}
	return wire
}

func parts(text string, images []chat.Image) []wirePart {
	var parts []wirePart
	if text != "" {
		parts = append(parts, wirePart{Type: "text", Text: text})
	}
	for _, image := range images {
		url := "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		parts = append(parts, wirePart{Type: "image_url", Image: wireImage{url}})
	}
	return parts
}

func isObject(s string) bool {
	s = strings.TrimSpace(s)
	return strings.HasPrefix(s, "{") && strings.HasSuffix(s, "}") && json.Valid([]byte(s))
}

// wireName fits a tool's name to [A-Za-z0-9_-]{1,64}. A name that had to change
// gets a checksum, which keeps it apart from the others.
func wireName(name string) string {
	const maxLength = 64
	clean := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if clean == name && name != "" && len(name) <= maxLength {
		return name
	}
	sum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name)))
	return clean[:min(len(clean), maxLength-len(sum))] + sum
}
