package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"iflow/internal/chat"
)

const (
	// maxReply bounds what is kept of a reply: text, reasoning and calls.
	maxReply = 4 << 20
	maxCalls = 256
)

// reply assembles the chunks of one attempt.
type reply struct {
	show func(string)

	think     thinkFilter
	text      strings.Builder
	reasoning strings.Builder
	details   []json.RawMessage
	calls     callList
	usage     Usage
	size      int

	finish string // the finish reason, once there is one
	done   bool   // the server has said that nothing follows
}

func oversizedFault() *fault {
	return &fault{kind: oversized, message: fmt.Sprintf("the reply is larger than %d MiB or %d calls", maxReply>>20, maxCalls)}
}

func (r *reply) add(c chunk) *fault {
	if c.Usage != nil && c.Usage.Prompt+c.Usage.Completion > 0 {
		r.usage = c.Usage.usage()
	}
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	r.finish = cmp.Or(choice.FinishReason, r.finish)
	d := choice.Delta
	// Some servers repeat the whole message in their last chunk.
	if choice.Message != nil && r.size == 0 {
		d = *choice.Message
	}

	text, reasoning := string(d.Content)+string(d.Refusal), string(cmp.Or(d.ReasoningContent, d.Reasoning))
	r.size += len(text) + len(reasoning)
	for _, detail := range d.ReasoningDetails {
		r.size += len(detail)
	}
	for _, call := range d.Calls {
		r.size += r.calls.add(call)
		if len(r.calls) > maxCalls {
			return oversizedFault()
		}
	}
	if r.size > maxReply {
		return oversizedFault()
	}
	r.reasoning.WriteString(reasoning)
	r.think.tell(reasoning)
	r.details = append(r.details, d.ReasoningDetails...)
	r.say(r.think.write(text))
	return nil
}

func (r *reply) say(text string) {
	if text != "" {
		r.text.WriteString(text)
		r.show(text)
	}
}

// response returns the reply, which has been read to its end.
func (r *reply) response(tools []chat.Tool) (Response, *fault) {
	r.say(r.think.flush())
	res := Response{
		Message: chat.Message{Role: chat.Assistant, Text: r.text.String(), Reasoning: r.reasoning.String()},
		Usage:   r.usage,
	}
	if len(r.details) > 0 {
		res.Message.ReasoningDetails, _ = json.Marshal(r.details) // they were decoded, so they encode
	}
	switch r.finish {
	case "length", "max_tokens":
		res.Truncated, res.LostCalls = true, len(r.calls)
		return res, nil
	case "content_filter":
		return Response{}, &fault{kind: filtered, message: "the server's content filter stopped the reply"}
	case "error", "abort", "insufficient_system_resource":
		return Response{}, &fault{kind: dropped, message: "the server gave up on the reply: " + r.finish}
	}
	res.Message.Calls = r.calls.finish(tools)
	if len(tools) > 0 && len(r.calls) == 0 && endsInCallMarkup(res.Message.Text) {
		return Response{}, &fault{kind: unparsedCalls, message: "the model's tool call came as <tool_call> text"}
	}
	return res, nil
}

// endsInCallMarkup tells a call that the server did not parse from an answer
// that merely mentions the tag.
func endsInCallMarkup(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "<tool_call>") || strings.HasSuffix(text, "</tool_call>")
}
