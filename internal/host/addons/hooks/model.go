package hooks

import (
	"strings"

	"iflow/internal/shared/chat"
)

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
