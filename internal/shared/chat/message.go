// Package chat is the vocabulary that the host and the guest share: the
// messages of a conversation, and what the two sides say about tool calls.
// It holds plain data only, all of which can cross the link as JSON.
package chat

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Role says who a message is from.
type Role string

// The roles. The system prompt is not a message; see [Brief].
const (
	User      Role = "user"
	Assistant Role = "assistant"
	ToolRole  Role = "tool"
)

// Message is one entry of a conversation.
type Message struct {
	Role   Role    `json:"role"`
	Text   string  `json:"text,omitempty"`
	Images []Image `json:"images,omitempty"`
	// Calls are the tools that an assistant message asks for.
	Calls []Call `json:"calls,omitempty"`
	// CallID is the call that a tool message answers.
	CallID string `json:"callId,omitempty"`
	// Rules, on a user message, tell the model what is allowed from here on. They
	// are not in the system prompt, which must not change when they do.
	Rules string `json:"rules,omitempty"`
	// Reasoning and ReasoningDetails go back to the model that made them, unchanged,
	// since some servers refuse a conversation that lacks them.
	Reasoning        string          `json:"reasoning,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoningDetails,omitempty"`
	Source           Source          `json:"source,omitzero"`
}

// Source says which model wrote a reply, and keeps what it takes to hand the reply
// back to that model exactly as it came.
type Source struct {
	Model    string `json:"model"`
	Protocol string `json:"protocol"`
	// Fields are those of a chat completion in which the reasoning came.
	Fields []string `json:"fields,omitempty"`
	// Think is the <think> block that came before the text.
	Think string `json:"think,omitempty"`
	// Blocks are the protocol's own parts of the whole reply, in order.
	Blocks []json.RawMessage `json:"blocks,omitempty"`
}

// WithoutReasoning returns m less its reasoning and the signatures that go with
// that. Both hold only for the model and the conversation in which they arose.
func (m Message) WithoutReasoning() Message {
	m.Reasoning, m.ReasoningDetails, m.Source, m.Calls = "", nil, Source{}, slices.Clone(m.Calls)
	for i := range m.Calls {
		m.Calls[i].Extra = nil
	}
	return m
}

// Equal is quick for a message and a copy of it.
func (m Message) Equal(other Message) bool {
	sameImage := func(a, b Image) bool { return a.MediaType == b.MediaType && bytes.Equal(a.Data, b.Data) }
	sameCall := func(a, b Call) bool {
		return a.ID == b.ID && a.Name == b.Name && a.Args == b.Args && bytes.Equal(a.Extra, b.Extra)
	}
	return m.Role == other.Role && m.Text == other.Text && m.CallID == other.CallID && m.Rules == other.Rules &&
		m.Reasoning == other.Reasoning && bytes.Equal(m.ReasoningDetails, other.ReasoningDetails) && m.Source.equal(other.Source) &&
		slices.EqualFunc(m.Images, other.Images, sameImage) && slices.EqualFunc(m.Calls, other.Calls, sameCall)
}

func (s Source) equal(other Source) bool {
	return s.Model == other.Model && s.Protocol == other.Protocol && s.Think == other.Think && slices.Equal(s.Fields, other.Fields) &&
		slices.EqualFunc(s.Blocks, other.Blocks, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
}

// PDF is the media type of an [Image] that is a document.
const PDF = "application/pdf"

// IsPicture reports whether a media type is one of the others that an [Image] may have.
func IsPicture(mediaType string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType)
}

// Image is a picture or a document for the model to look at.
type Image struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data"`
}

// Call is the model's request to run one tool.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Args is what the model wrote, which should be a JSON object but may not be.
	Args string `json:"args"`
	// Extra is vendor data, such as a thought signature, to be echoed untouched.
	Extra json.RawMessage `json:"extra,omitempty"`
	// Addon tells the agent, in a [Reply], that the tool is one for the host to invoke.
	Addon bool `json:"addon,omitempty"`
	// Reads adds that it changes nothing, and so may run beside others.
	Reads bool `json:"reads,omitempty"`
	// OtherFiles, in a checkpoint's note, are the absolute paths that the call is
	// about to change besides the note's own file.
	OtherFiles []string `json:"otherFiles,omitempty"`
}

// Tool declares one tool to the model.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Parameters is a JSON Schema.
	Parameters json.RawMessage `json:"parameters"`
	// Grammar, if set, is a Lark grammar for the tool's one parameter, "input". A
	// protocol that can hold a model to it has the model write that as bare text.
	Grammar string `json:"grammar,omitempty"`
}

// Brief is the part of a request that comes before the messages. It stays the
// same from one request to the next, so that providers' prompt caches hit.
type Brief struct {
	System string `json:"system"`
	Tools  []Tool `json:"tools"`
	// Rules are the agent's account of its sandbox. They may change, so the host
	// moves them to [Message.Rules].
	Rules []string `json:"rules,omitempty"`
}
