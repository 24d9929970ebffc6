package session

import (
	"encoding/json"
	"strings"

	"iflow/internal/shared/chat"
)

// includedMark parts a prompt from the files that came with it.
const includedMark = "\n\n[The files that the user named with @:]\n"

// Include has the next prompt come with files and folders. The agent reads them,
// by a call that is judged like any other, so the model gets only what the
// sandbox can see. It waits for Run.
func (s *Session) Include(paths []string) {
	s.running.Lock()
	defer s.running.Unlock()
	s.included = paths
}

// Typed returns a user's message without the files that were included in it.
func Typed(text string) string {
	typed, _, _ := strings.Cut(text, includedMark)
	return typed
}

// readIncluded returns the call that reads them, if there are any. It stays out
// of the history, since some servers refuse a call that they did not make.
func (h *host) readIncluded() []chat.Call {
	if len(h.included) == 0 {
		return nil
	}
	paths, _ := json.Marshal(h.included) // of strings
	read := chat.Call{ID: "included", Name: "read_many_files", Args: `{"include":` + string(paths) + `}`}
	h.included, h.calls = nil, []*call{{Call: read, included: true}}
	return []chat.Call{read}
}

func (h *history) attach(files chat.Result) {
	prompt := &h.messages[h.promptAt]
	prompt.Text, prompt.Images = prompt.Text+includedMark+files.Text, files.Images
}
