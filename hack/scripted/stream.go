package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

type chunk struct {
	Object  string   `json:"object"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   usage    `json:"usage,omitzero"`
}

type choice struct {
	Index        int    `json:"index"`
	Delta        delta  `json:"delta"`
	FinishReason string `json:"finish_reason,omitempty"`
}

type delta struct {
	Role      string      `json:"role,omitempty"`
	Content   string      `json:"content,omitempty"`
	ToolCalls []callDelta `json:"tool_calls,omitempty"`
}

type callDelta struct {
	Index    int      `json:"index"`
	ID       string   `json:"id,omitempty"`
	Type     string   `json:"type,omitempty"`
	Function function `json:"function"`
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
}

// stream writes step as server-sent events: text by the line, and each call's
// name apart from its arguments. A token is four bytes.
func stream(w http.ResponseWriter, c conversation, step Step) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(u usage, choices ...choice) {
		data, _ := json.Marshal(chunk{"chat.completion.chunk", Model, append([]choice{}, choices...), u}) // plain data always encodes
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
	say := func(d delta) { send(usage{}, choice{Delta: d}) }

	say(delta{Role: "assistant"})
	for line := range strings.Lines(step.Text) {
		say(delta{Content: line})
	}
	size, finish := len(step.Text), "stop"
	for i, call := range step.Calls {
		say(delta{ToolCalls: []callDelta{{i, fmt.Sprintf(callID, c.step, i), "function", function{Name: call.Name}}}})
		say(delta{ToolCalls: []callDelta{{Index: i, Function: function{Arguments: string(call.Args)}}}})
		size, finish = size+len(call.Args), "tool_calls"
	}
	send(usage{}, choice{FinishReason: finish})
	prompt, completion := c.size/4+1, size/4+1
	send(usage{prompt, completion, prompt + completion})
	fmt.Fprint(w, "data: [DONE]\n\n")
}
