package session

import (
	"slices"
	"strings"

	"iflow/internal/chat"
	"iflow/internal/model"
)

// history is the conversation as the model gets it.
type history struct {
	brief    chat.Brief
	messages []chat.Message

	// prompt is the user's latest, which outlasts any summary. It is all or the
	// end of messages[promptAt].
	prompt   string
	promptAt int

	// window is the model's context, in the server's tokens.
	window int
	// density is how many of those go to an estimated one: at least 1.
	density float64
}

func (h *history) add(m chat.Message) { h.messages = append(h.messages, m) }

func (h *history) addPrompt(text string) {
	h.prompt, h.promptAt = text, len(h.messages)
	h.add(chat.Message{Role: chat.User, Text: text})
}

// dropUnansweredPrompt forgets a prompt that does not fit, which would
// otherwise doom every later one.
func (h *history) dropUnansweredPrompt() {
	if h.promptAt == len(h.messages)-1 {
		h.messages = h.messages[:h.promptAt]
	}
}

// calibrate takes in the server's count of the history's tokens.
func (h *history) calibrate(tokens int) {
	h.density = max(1, float64(tokens)/float64(max(h.estimate(), 1)))
}

func (h *history) estimate() int {
	return model.EstimateBrief(h.brief) + model.Estimate(h.messages...)
}

// tokens returns the size of the next request, as the server would count it.
func (h *history) tokens() int { return int(float64(h.estimate()) * h.density) }

// room returns how many estimated tokens of messages fit a request of limit tokens.
func (h *history) room(limit int) int {
	return max(0, int(float64(limit)/h.density)-model.EstimateBrief(h.brief))
}

// split returns where the recent part begins: at the earliest reply from which
// the rest fits in budget, or else at the last reply. That parts no call from
// its result. It returns 0 if no reply would come before.
func (h *history) split(budget int) int {
	at, size := 0, 0
	for i, m := range slices.Backward(h.messages) {
		size += model.Estimate(m)
		if at > 0 && size > budget {
			break
		}
		if isReply(m) {
			at = i
		}
	}
	if !slices.ContainsFunc(h.messages[:at], isReply) {
		return 0
	}
	return at
}

func isReply(m chat.Message) bool { return m.Role == chat.Assistant }

// replace puts summary in the place of the messages before at.
func (h *history) replace(at int, summary string) {
	text := "The earlier part of this conversation has been replaced by these notes on it:\n\n" + summary
	if h.promptAt < at {
		text += "\n\nThe user's request, word for word:\n\n" + h.prompt
	}
	h.promptAt = max(0, h.promptAt-at+1)
	h.messages = append([]chat.Message{{Role: chat.User, Text: text}}, h.messages[at:]...)
}

// clipResults shortens the longest tool results until the messages fit budget,
// or there is little left of any.
func (h *history) clipResults(budget int) {
	const least = 1 << 10
	for limit := maxResultBytes; limit >= least && model.Estimate(h.messages...) > budget; limit /= 2 {
		for i, m := range h.messages {
			if m.Role == chat.ToolRole {
				h.messages[i].Text = clip(m.Text, limit)
			}
		}
	}
}

// dropImages reports whether there were any.
func (h *history) dropImages() (dropped bool) {
	for i := range h.messages {
		if m := &h.messages[i]; len(m.Images) > 0 {
			m.Images, dropped = nil, true
			m.Text += "\n[The images are left out: the request was too large with them.]"
		}
	}
	return dropped
}

// clip returns s, without its middle if it has more than limit bytes.
func clip(s string, limit int) string {
	const gap = "\n[… cut here to save room …]\n"
	if len(s) <= max(limit, len(gap)) {
		return s
	}
	half := max(0, limit-len(gap)) / 2
	return strings.ToValidUTF8(s[:half]+gap+s[len(s)-half:], "")
}
