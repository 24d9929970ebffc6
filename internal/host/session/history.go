package session

import (
	"slices"
	"strings"

	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

// history is the conversation as the model gets it.
type history struct {
	brief    chat.Brief
	messages []chat.Message

	// prompt is the user's latest, which outlasts any summary. It is all or the
	// end of messages[promptAt].
	prompt   string
	promptAt int
	// steered are the prompts before it, back to the one that began the task, if it only steers that.
	steered string

	// window is the model's context, in the server's tokens.
	window int
	// density is how many of those go to an estimated one: at least 1.
	density float64
}

func (h *history) add(m chat.Message) { h.messages = append(h.messages, m) }

func (h *history) addPrompt(text string) {
	h.prompt, h.promptAt, h.steered = text, len(h.messages), ""
	h.add(chat.Message{Role: chat.User, Text: text})
}

// steer adds a prompt that does not take the last one's place.
func (h *history) steer(text string) {
	earlier := h.steered + h.prompt + "\n\n"
	h.addPrompt(text)
	h.steered = earlier
}

// state tells the model the rules, unless they are those that it was last told.
// It only ever adds to what the server has seen.
func (h *history) state(rules string) {
	switch last := len(h.messages) - 1; {
	case lastRules(h.messages) == rules:
	case last >= 0 && h.messages[last].Role == chat.User:
		h.messages[last].Rules = rules
	default:
		h.add(chat.Message{Role: chat.User, Rules: rules})
	}
}

func lastRules(messages []chat.Message) string {
	for _, m := range slices.Backward(messages) {
		if m.Rules != "" {
			return m.Rules
		}
	}
	return ""
}

// dropReasoning drops that of the messages from a place on. It holds only for the
// conversation that came before it, and servers check that.
func (h *history) dropReasoning(from int) {
	for i := from; i < len(h.messages); i++ {
		h.messages[i] = h.messages[i].WithoutReasoning()
	}
}

// setAsideUnanswered leaves out what lies between the model's last reply and the
// prompt, with that reply's calls, and reports whether there was anything.
func (h *history) setAsideUnanswered() bool {
	at := h.promptAt
	for at > 0 && !isReply(h.messages[at-1]) {
		at--
	}
	if at == h.promptAt || h.promptAt != len(h.messages)-1 {
		return false
	}
	kept := slices.Clone(h.messages[:at])
	if at > 0 && len(kept[at-1].Calls) > 0 {
		kept[at-1] = chat.Message{Role: chat.Assistant,
			Text: "[I made tool calls here, which may have had effects. The server refused them or their results, so both are left out.]"}
	}
	kept = append(kept, h.messages[h.promptAt])
	h.messages, h.promptAt = kept, at
	return true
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
	if skills := skillsIn(h.messages[:at]); skills != nil {
		text += "\n\nThe instructions of these skills were left out. Activate each again before you go on with it: " + strings.Join(skills, ", ")
	}
	request := h.steered
	if h.promptAt < at {
		request += h.prompt
	}
	if request != "" {
		text += "\n\nThe user's request, word for word:\n\n" + request
	}
	h.promptAt = max(0, h.promptAt-at+1)
	h.messages = append([]chat.Message{{Role: chat.User, Text: text, Rules: lastRules(h.messages[:at])}}, h.messages[at:]...)
	h.dropReasoning(0)
}

// skillsIn returns the arguments of the calls that have activated a skill.
func skillsIn(messages []chat.Message) (calls []string) {
	for _, m := range messages {
		for _, c := range m.Calls {
			if c.Name == policy.SkillTool && !slices.Contains(calls, c.Args) {
				calls = append(calls, clip(c.Args, maxNameBytes))
			}
		}
	}
	return calls
}

// clipResults shortens the longest tool results until the messages fit budget,
// or there is little left of any.
func (h *history) clipResults(budget int) {
	const least = 1 << 10
	first := len(h.messages)
	defer func() { h.dropReasoning(first) }()
	for limit := maxResultBytes; limit >= least && model.Estimate(h.messages...) > budget; limit /= 2 {
		for i, m := range h.messages {
			if m.Role == chat.ToolRole && len(m.Text) > limit {
				h.messages[i].Text, first = clip(m.Text, limit), min(first, i)
			}
		}
	}
}

// dropImages reports whether there were any.
func (h *history) dropImages() (dropped bool) {
	for i := range h.messages {
		if m := &h.messages[i]; len(m.Images) > 0 {
			if !dropped {
				h.dropReasoning(i)
			}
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
