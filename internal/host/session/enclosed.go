package session

import "iflow/internal/shared/chat"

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
