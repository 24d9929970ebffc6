//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// answer ends every conversation.
const answer = "All counted."

// call is a tool call, with its arguments in JSON.
type call struct{ id, name, args string }

// model plays one conversation in the wire formats of all the agents. It does not
// decode a request, so it costs each of them the same.
type model struct {
	calls []call
	// marker is in a request that belongs to the conversation. Peers make others on the side.
	marker string

	mu       sync.Mutex
	body     bytes.Buffer
	arrivals []time.Time
	sizes    []int
	last     []byte // the request that was answered with text
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrival := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.body.Reset()
	if _, err := m.body.ReadFrom(r.Body); err != nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	var next *call
	aside := strings.HasSuffix(r.URL.Path, ":generateContent") || !bytes.Contains(m.body.Bytes(), []byte(m.marker))
	if step := len(m.arrivals); step <= len(m.calls) && !aside {
		m.arrivals, m.sizes = append(m.arrivals, arrival), append(m.sizes, m.body.Len())
		if step < len(m.calls) {
			next = &m.calls[step]
		} else {
			m.last = bytes.Clone(m.body.Bytes())
		}
	}

	w.Header().Set("Content-Type", "text/event-stream")
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/chat/completions"):
		writeChat(w, next)
	case strings.HasSuffix(path, "/responses"):
		writeResponse(w, next)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		fmt.Fprintf(w, "data: %s\n\n", candidate(next, answer))
	default: // Gemini CLI asks now and then whether it is going in circles
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, candidate(nil, `{"unproductive_state_analysis":"none","unproductive_state_confidence":0}`))
	}
}

// gaps returns the times between one request of the conversation and the next.
func (m *model) gaps() (gaps []time.Duration) {
	for i := 1; i < len(m.arrivals); i++ {
		gaps = append(gaps, m.arrivals[i].Sub(m.arrivals[i-1]))
	}
	return gaps
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

func writeChat(w io.Writer, c *call) {
	delta, finish := fmt.Sprintf(`"content":%s`, quote(answer)), "stop"
	if c != nil {
		delta = fmt.Sprintf(`"tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]`, c.id, c.name, quote(c.args))
		finish = "tool_calls"
	}
	fmt.Fprintf(w, `data: {"id":"r","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant",%s},"finish_reason":%q}],`+
		`"usage":{"prompt_tokens":1,"completion_tokens":1,"total_tokens":2}}`+"\n\ndata: [DONE]\n\n", delta, finish)
}

func writeResponse(w io.Writer, c *call) {
	item := fmt.Sprintf(`{"type":"message","role":"assistant","id":"m","content":[{"type":"output_text","text":%s}]}`, quote(answer))
	if c != nil {
		item = fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"arguments":%s}`, c.id, c.name, quote(c.args))
	}
	event := func(kind, rest string) { fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q,%s}\n\n", kind, rest) }
	event("response.created", `"response":{"id":"r"}`)
	event("response.output_item.done", `"item":`+item)
	event("response.completed", `"response":{"id":"r","usage":{"input_tokens":1,"output_tokens":1,"total_tokens":2}}`)
}

func candidate(c *call, text string) string {
	part := fmt.Sprintf(`{"text":%s}`, quote(text))
	if c != nil {
		part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, c.name, c.args)
	}
	return `{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}],` +
		`"usageMetadata":{"promptTokenCount":1,"candidatesTokenCount":1,"totalTokenCount":2}}`
}
