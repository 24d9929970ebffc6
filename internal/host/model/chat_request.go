package model

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"iflow/internal/shared/chat"
)

// chatCodec speaks chat completions. It writes the narrowest request that will do.
type chatCodec struct{}

func (chatCodec) path() string                        { return "/chat/completions" }
func (chatCodec) historyField() string                { return "messages" }
func (chatCodec) authorize(h http.Header, key string) { bearer(h, key) }

type chatRequest struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`
	Effort string     `json:"reasoning_effort,omitempty"`
	Tools  []chatTool `json:"tools,omitempty"`
}

type chatTool struct {
	Type     string    `json:"type"`
	Function chat.Tool `json:"function"`
}

type chatMessage struct {
	Role             chat.Role       `json:"role"`
	Content          chatContent     `json:"content"`
	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        string          `json:"reasoning,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	Calls            []chatCall      `json:"tool_calls,omitempty"`
	CallID           string          `json:"tool_call_id,omitempty"`
}

// chatContent is written as null, as a string if it is text alone, or else as a list.
type chatContent []chatPart

func (c chatContent) MarshalJSON() ([]byte, error) {
	if c == nil || slices.ContainsFunc(c, func(p chatPart) bool { return p.Type != "text" }) {
		return marshal([]chatPart(c)), nil
	}
	text := c[0].Text
	for _, part := range c[1:] {
		text += "\n\n" + part.Text
	}
	return marshal(text), nil
}

type chatPart struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
	File inlineFile `json:"file,omitzero"`
}

func chatContentOf(text string, images ...chat.Image) (parts chatContent) {
	if text != "" || len(images) == 0 {
		parts = append(parts, chatPart{Type: "text", Text: text})
	}
	for _, image := range images {
		part := chatPart{Type: "image_url"}
		if isPDF(image) {
			part.Type, part.File = "file", inline(image)
		} else {
			part.Image.URL = dataURL(image)
		}
		parts = append(parts, part)
	}
	return parts
}

type chatCall struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function chatFunction    `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"`
}

type chatFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (chatCodec) head(o outgoing) (fields []byte, first [][]byte) {
	req := chatRequest{Model: o.Model, Stream: true, Effort: o.effort()}
	req.StreamOptions.IncludeUsage = !o.dialect.noStreamOptions
	for _, tool := range o.tools {
		tool.Name, tool.Grammar = wireName(tool.Name), ""
		req.Tools = append(req.Tools, chatTool{"function", tool})
	}
	if o.system != "" {
		first = append(first, marshal(chatMessage{Role: "system", Content: chatContentOf(o.system)}))
	}
	return marshal(req), first
}

func (chatCodec) items(x exchange, d dialect) (items [][]byte) {
	id := func(id string) string { return id }
	if d.portableIDs {
		id = x.portableID
	}
	if x.reply != nil {
		items = append(items, marshal(chatReply(*x.reply, d, id)))
	}
	// Only a user message can hold images, and none may come between a reply's
	// results, so the results' images follow the last of them.
	var images chatContent
	for _, m := range x.results {
		items = append(items, marshal(chatMessage{Role: chat.ToolRole, Content: chatContentOf(m.Text), CallID: id(m.CallID)}))
		if len(m.Images) > 0 {
			images = append(images, chatContentOf("From the result of call "+id(m.CallID)+":", m.Images...)...)
		}
	}
	var said []chatContent
	if images != nil {
		said = append(said, images)
	}
	for _, m := range x.users {
		said = append(said, chatContentOf(m.Text, m.Images...))
	}
	if d.alternateRoles && said != nil {
		if said = []chatContent{slices.Concat(said...)}; x.results != nil {
			items = append(items, marshal(chatReply(chat.Message{Text: "I have the results."}, d, id)))
		}
	}
	for _, content := range said {
		items = append(items, marshal(chatMessage{Role: chat.User, Content: content}))
	}
	return items
}

func chatReply(m chat.Message, d dialect, id func(string) string) chatMessage {
	wire := chatMessage{Role: chat.Assistant, ReasoningDetails: m.ReasoningDetails}
	if text := m.Source.Think + m.Text; text != "" || len(m.Calls) == 0 {
		wire.Content = chatContentOf(text)
	}
	if slices.Contains(m.Source.Fields, "reasoning") {
		wire.Reasoning = m.Reasoning
	}
	switch {
	case d.alwaysReasoning:
		wire.ReasoningContent = new(cmp.Or(m.Reasoning, d.blankReasoning))
	case m.Reasoning != "" && (m.Source.Fields == nil || slices.Contains(m.Source.Fields, "reasoning_content")):
		wire.ReasoningContent = &m.Reasoning
	}
	for _, call := range m.Calls {
		if d.signCalls && call.Extra == nil {
			call.Extra = json.RawMessage(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)
		}
		wire.Calls = append(wire.Calls, chatCall{id(call.ID), "function", chatFunction{wireName(call.Name), pastArgs(call)}, call.Extra})
	}
	return wire
}
