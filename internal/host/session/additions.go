package session

// This file is what is added to the next prompt: notes, named files, and what a front end encloses.

import (
	"encoding/json"
	"slices"
	"strings"

	"iflow/internal/shared/chat"
)

// Advise adds what a hook has for the model to the next prompt. It waits for Run.
func (s *Session) Advise(text string) {
	s.running.Lock()
	defer s.running.Unlock()
	s.advice += fromHook(text)
}

func fromHook(text string) string {
	if text == "" {
		return ""
	}
	return "\n\n[hook] " + text
}

// Inform adds iflow's own word to the next prompt. It waits for Run.
func (s *Session) Inform(text string) {
	s.running.Lock()
	defer s.running.Unlock()
	s.advice += "\n\n[sandbox] " + text
}

// enclosedMark parts a prompt from the text that a front end sent with it.
const enclosedMark = "\n\n[What the user enclosed:]\n"

// Enclose has the next prompt come with text and images, in place of any that are
// still waiting for one. It waits for Run.
func (s *Session) Enclose(text string, images []chat.Image) {
	s.running.Lock()
	defer s.running.Unlock()
	if text != "" {
		text = enclosedMark + text
	}
	s.enclosed = chat.Message{Text: text, Images: images}
}

func (h *host) addEnclosed() {
	prompt := &h.history.messages[h.history.promptAt]
	prompt.Text, prompt.Images = prompt.Text+h.enclosed.Text, append(prompt.Images, h.enclosed.Images...)
	h.enclosed = chat.Message{}
}

// includedMark parts a prompt from the files that came with it.
const includedMark = "\n\n[The files that the user named with @:]\n"

// Include has the next prompt come with files and folders. The agent reads them,
// by a call that is judged like any other, so the model gets only what the
// sandbox can see. Those that are attached have been read already. It waits for Run.
func (s *Session) Include(paths []string, attached []chat.Result) {
	s.running.Lock()
	defer s.running.Unlock()
	s.included, s.attached = paths, attached
}

// Typed returns a user's message without the files and the notes that were added to it.
func Typed(text string) string {
	for _, mark := range []string{includedMark, enclosedMark, "\n\n[sandbox] ", "\n\n[hook] "} {
		text, _, _ = strings.Cut(text, mark)
	}
	return text
}

// readIncluded returns the call that reads them, if there are any. It stays out
// of the history, since some servers refuse a call that they did not make.
func (h *host) readIncluded() []chat.Call {
	for _, file := range h.attached {
		h.history.attach(file)
	}
	if h.attached = nil; len(h.included) == 0 {
		return nil
	}
	paths, _ := json.Marshal(h.included) // of strings
	read := chat.Call{ID: "included", Name: "read_many_files", Args: `{"include":` + string(paths) + `}`}
	h.included, h.calls = nil, []*call{{Call: read, included: true}}
	return []chat.Call{read}
}

func (h *history) attach(files chat.Result) {
	prompt := &h.messages[h.promptAt]
	if !strings.Contains(prompt.Text, includedMark) {
		prompt.Text += includedMark
	}
	prompt.Text, prompt.Images = prompt.Text+files.Text, slices.Concat(prompt.Images, files.Images)
}
