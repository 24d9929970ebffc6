package program

import (
	"strings"
	"sync"
)

// Head keeps the start of what is written to it. It is safe for concurrent use.
type Head struct {
	Limit int

	mu   sync.Mutex
	kept []byte
	cut  bool
}

func (h *Head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	room := min(len(p), h.Limit-len(h.kept))
	h.kept, h.cut = append(h.kept, p[:room]...), h.cut || room < len(p)
	return len(p), nil
}

// String returns the text as valid UTF-8, with a note if there was more.
func (h *Head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	text := strings.ToValidUTF8(string(h.kept), "\uFFFD")
	if h.cut {
		text += "\n[The rest is cut off.]"
	}
	return text
}
