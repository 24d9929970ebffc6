package session

import (
	"slices"

	"iflow/internal/shared/chat"
)

// Resume replaces the conversation with a saved one, or with none. If that ends
// in calls that have no result, [Session.Run] with an empty prompt proposes them
// again, and any other prompt sets them aside.
func (s *Session) Resume(id string, messages []chat.Message) {
	s.running.Lock()
	defer s.running.Unlock()
	s.governing.Lock()
	defer s.governing.Unlock()
	defer s.measureContext()
	s.id, s.prompts, s.advice, s.hasYielded = id, nil, "", false
	s.history.messages, s.history.prompt, s.history.promptAt, s.history.steered = slices.Clone(messages), "", 0, ""
	for i, m := range messages {
		if m.Role == chat.User && m.Text != "" {
			s.history.prompt, s.history.promptAt = m.Text, i
		}
	}
	if s.history.prompt != "" {
		s.prompts = []string{clip(s.history.prompt, consecaPromptBytes)}
	}
}

// Messages returns the conversation as the model gets it. It waits for Run.
func (s *Session) Messages() []chat.Message {
	s.running.Lock()
	defer s.running.Unlock()
	return slices.Clone(s.history.messages)
}

// Unanswered returns the calls at the end of a conversation that have no result.
func Unanswered(messages []chat.Message) []chat.Call {
	var answered []string
	for _, m := range slices.Backward(messages) {
		if m.Role != chat.ToolRole {
			return slices.DeleteFunc(slices.Clone(m.Calls), func(c chat.Call) bool { return slices.Contains(answered, c.ID) })
		}
		answered = append(answered, m.CallID)
	}
	return nil
}

// resumeCalls deals with the calls that a resumed conversation ends in, and returns
// those to be proposed again.
func (h *host) resumeCalls(turn chat.Turn) []chat.Call {
	open := Unanswered(h.history.messages)
	if len(open) > 0 && turn.Text == "" {
		h.turns++
		for _, c := range open {
			h.calls = append(h.calls, &call{Call: c, again: true})
		}
		return open
	}
	for _, c := range open {
		h.history.add(chat.Message{Role: chat.ToolRole, CallID: c.ID,
			Text: "This call has no result: the work was interrupted or rolled back. Check before you rely on its effects."})
	}
	return nil
}

// save hands over the conversation, with the results that have come in so far.
func (h *host) save() {
	messages := slices.Clip(h.history.messages)
	for _, c := range h.calls {
		if !c.open() {
			messages = append(messages, c.message())
		}
	}
	if err := h.opts.Save(messages); err != nil {
		h.notices.Warn("the conversation is not being saved: " + err.Error())
	}
}
