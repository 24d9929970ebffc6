package model

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"iflow/internal/chat"
)

// encoder writes requests. It keeps the messages of the last, since the next most
// often only adds to them. They come last, so that it also begins with the same bytes.
type encoder struct {
	mu      sync.Mutex
	dialect dialect
	history []chat.Message
	// encoded is the history, with a comma after each message.
	encoded []byte
}

func (e *encoder) encode(model string, req Request, d dialect) ([]byte, error) {
	wire := wireRequest{Model: model, Stream: true, StreamOptions: streamOptions{IncludeUsage: !d.noStreamOptions}}
	for _, tool := range req.Brief.Tools {
		tool.Name, tool.Grammar = wireName(tool.Name), ""
		wire.Tools = append(wire.Tools, wireTool{"function", tool})
	}
	head, err := appendItems(nil, wire)
	if err != nil {
		return nil, err
	}
	head = append(bytes.TrimSuffix(head, []byte("},")), `,"messages":[`...)
	if req.Brief.System != "" {
		head, _ = appendItems(head, wireMessage{Role: "system", Content: req.Brief.System}) // it is only text
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if d != e.dialect || !continues(req.Messages, e.history) {
		e.dialect, e.history, e.encoded = d, nil, nil
	}
	added := req.Messages[len(e.history):]
	encoded, err := appendItems(e.encoded, d.messages(added)...)
	if err != nil {
		return nil, err
	}
	e.encoded = encoded
	for _, m := range added {
		m.Calls, m.Images = slices.Clone(m.Calls), slices.Clone(m.Images) // the caller may change them in place
		e.history = append(e.history, m)
	}
	if len(encoded) == 0 {
		head = bytes.TrimSuffix(head, []byte(","))
	}
	return slices.Concat(head, bytes.TrimSuffix(encoded, []byte(",")), []byte("]}\n")), nil
}

// appendItems appends values in JSON, with a comma after each.
func appendItems[T any](to []byte, values ...T) ([]byte, error) {
	out := bytes.NewBuffer(to)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return nil, err
		}
		out.Bytes()[out.Len()-1] = ',' // in place of the line break
	}
	return out.Bytes(), nil
}

// continues reports whether the encoding of now begins with that of before. It does
// not if one reply's results are split between them, since their images follow the last.
func continues(now, before []chat.Message) bool {
	n := len(before)
	return len(now) >= n && (len(now) == n || now[n].Role != chat.ToolRole) && slices.EqualFunc(now[:n], before, chat.Message.Equal)
}
