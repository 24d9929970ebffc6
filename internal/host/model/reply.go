package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"iflow/internal/shared/chat"
)

const (
	// maxReply bounds what is kept of a reply: text, reasoning and calls.
	maxReply  = 4 << 20
	maxCalls  = 256
	maxBlocks = 4 * maxCalls
)

// reply is what one attempt has brought so far, in any protocol.
type reply struct {
	show func(string)

	think     thinkFilter
	raw       strings.Builder // the text as it came
	text      strings.Builder // and without a <think> block
	reasoning strings.Builder
	details   []json.RawMessage
	calls     callList
	callIDs   []string // as they came
	source    chat.Source
	// partial says that the blocks of source cannot go back as they are.
	partial bool
	size    int

	usage Usage
	cost  *float64 // if the server says

	begun  bool   // the server has sent something of a reply
	idle   bool   // the last event was only a keep-alive
	finish string // the finish reason, once there is one
	done   bool   // the server has said that nothing follows
}

func oversizedFault() *fault {
	return &fault{kind: oversized, message: fmt.Sprintf("the reply is larger than %d MiB or %d calls", maxReply>>20, maxCalls)}
}

func (r *reply) oversized() bool {
	return r.size > maxReply || len(r.calls) > maxCalls || len(r.source.Blocks) > maxBlocks
}

func (r *reply) addText(text string) {
	r.size += len(text)
	r.raw.WriteString(text)
	r.say(r.think.write(text))
}

func (r *reply) say(text string) {
	if text != "" {
		r.text.WriteString(text)
		r.show(text)
	}
}

func (r *reply) addReasoning(text string) {
	r.size += len(text)
	r.reasoning.WriteString(text)
	r.think.tell(text)
}

func (r *reply) addCall(d callDelta) {
	if len(r.calls) <= maxCalls {
		r.size += r.calls.add(d)
	}
	if d.name != "" && len(r.callIDs) <= maxCalls {
		r.callIDs = append(r.callIDs, d.id)
	}
}

func (r *reply) addBlock(block json.RawMessage) {
	r.source.Blocks = append(r.source.Blocks, marshal(block)) // as compact as the transcript will make it
}

// ending is what a finish reason means.
type ending int

const (
	unknownEnding ending = iota
	finished
	called
	cutOff
	overflowed
	censored
	garbled
	abandoned
)

var endings = map[ending][]string{
	finished:   {"", "stop", "end_turn", "stop_sequence", "completed", "eos", "eos_token", "end", "complete"},
	called:     {"tool_calls", "tool_call", "tool_use", "function_call"},
	cutOff:     {"length", "max_tokens", "max_output_tokens", "model_length", "pause_turn", "incomplete"},
	overflowed: {"model_context_window_exceeded"},
	censored:   {"content_filter", "refusal", "safety", "sensitive", "recitation", "prohibited_content", "blocklist", "spii"},
	garbled:    {"malformed_function_call", "unexpected_tool_call", "tool_use_failed"},
	abandoned:  {"error", "abort", "cancelled", "failed", "timeout", "network_error", "insufficient_system_resource"},
}

// endingOf reads a finish reason. Gemini puts its own after a colon.
func endingOf(reason string) ending {
	reason = strings.ToLower(strings.TrimSpace(reason[strings.LastIndexByte(reason, ':')+1:]))
	for e, reasons := range endings {
		if slices.Contains(reasons, reason) {
			return e
		}
	}
	if mentions(reason, "error", "fail") {
		return abandoned
	}
	return unknownEnding
}

// response returns the reply, which has been read to its end.
func (r *reply) response(tools []chat.Tool, notice func(string)) (Response, *fault) {
	r.say(r.think.flush())
	m := chat.Message{Role: chat.Assistant, Text: r.think.answer(r.text.String()), Reasoning: r.reasoning.String(),
		ReasoningDetails: mergeDetails(r.details), Source: r.source}
	if m.Source.Blocks == nil {
		m.Source.Think = strings.TrimSuffix(r.raw.String(), m.Text)
	}
	end := endingOf(r.finish)
	switch end {
	case cutOff:
		if r.partial || len(r.calls) > 0 {
			m.Source.Blocks = nil
		}
		return Response{Message: m, Usage: r.usage, Truncated: true, LostCalls: len(r.calls)}, nil
	case overflowed:
		return Response{}, &fault{kind: tooLong, message: "the reply ran into the end of the context"}
	case censored:
		return Response{}, &fault{kind: filtered, message: "the server's content filter stopped the reply: " + r.finish}
	case garbled:
		return Response{}, &fault{kind: badCall, message: "the model wrote a call that the server cannot read: " + r.finish}
	case abandoned:
		return Response{}, &fault{kind: dropped, message: "the server gave up on the reply: " + r.finish}
	case unknownEnding:
		notice(fmt.Sprintf("the model server ended the reply for a reason that iflow does not know, %.80q, so it may be incomplete", r.finish))
	}

	if len(tools) > 0 && len(r.calls) == 0 {
		before, written, found := callsInText(m.Text, tools)
		if found && written == nil {
			return Response{}, &fault{kind: unparsedCalls, message: "the model's tool call came as text, which cannot be read"}
		}
		for i, call := range written {
			call.index, m.Text, r.partial = new(i), before, true
			r.calls.add(call)
		}
	}
	if m.Calls = r.calls.finish(tools); m.Calls == nil && end == called {
		return Response{}, &fault{kind: badCall, message: "the server says that the model called a tool, but sent no call"}
	}
	if r.partial || !slices.EqualFunc(m.Calls, r.callIDs, func(c chat.Call, id string) bool { return c.ID == id && isObject(c.Args) }) {
		m.Source.Blocks = nil
	}
	return Response{Message: m, Usage: r.usage}, nil
}
