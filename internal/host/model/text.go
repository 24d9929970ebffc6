package model

import "strings"

const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"
	blanks     = " \t\r\n"
)

// thinkFilter removes a leading <think> block from text that comes in pieces.
type thinkFilter struct {
	state thinkState
	held  string
	// overhear, if set, gets what is removed.
	overhear func(string)
	// unopened says that the block has no opening tag, since the server's template
	// has written that. Until the block closes, its text may yet be the answer.
	unopened bool
	pending  strings.Builder
}

// newThinkFilter is told whether the server's last reply had an unopened block.
func newThinkFilter(overhear func(string), unopened bool) thinkFilter {
	return thinkFilter{overhear: overhear, unopened: unopened}
}

func (t *thinkFilter) tell(thought string) {
	if t.overhear != nil && thought != "" {
		t.overhear(thought)
	}
}

type thinkState int

const (
	beforeThink thinkState = iota
	inThink
	afterThink
	inAnswer
)

// write returns as much of the answer as is known by now.
func (t *thinkFilter) write(piece string) string {
	text := t.held + piece
	t.held = ""
	if t.unopened && t.state <= inThink {
		t.pending.WriteString(piece)
	}
	if t.state == beforeThink {
		start := strings.TrimLeft(text, blanks)
		switch {
		case strings.HasPrefix(start, thinkOpen):
			t.state, text, t.unopened = inThink, start[len(thinkOpen):], false
		case strings.HasPrefix(thinkOpen, start) && len(text) < 256:
			t.held = text
			return ""
		case t.unopened:
			t.state = inThink
		default:
			t.state = inAnswer
		}
	}
	if t.state == inThink {
		thought, rest, closed := strings.Cut(text, thinkClose)
		if !closed {
			t.held = text[max(0, len(text)-len(thinkClose)):]
			t.tell(text[:len(text)-len(t.held)])
			return ""
		}
		t.tell(thought)
		t.state, text = afterThink, rest
	}
	if t.state == afterThink {
		if text = strings.TrimLeft(text, blanks); text != "" {
			t.state = inAnswer
		}
	}
	return text
}

// flush returns what was held back in case it was reasoning.
func (t *thinkFilter) flush() string {
	switch {
	case t.state == beforeThink:
		return t.held
	case t.state == inThink && t.unopened:
		t.unopened = false
		return t.pending.String()
	}
	return ""
}

// answer returns all that has been written, less an unopened block that could not
// be foreseen. A closing tag that is quoted, or a word of a sentence, ends none.
func (t *thinkFilter) answer(text string) string {
	thought, rest, closed := strings.Cut(text, thinkClose)
	quoted := strings.Count(thought, "`")%2 == 1 || strings.Contains(thought, thinkOpen)
	inSentence := strings.TrimRight(thought, ` "'`) != thought && rest != "" && !strings.HasPrefix(rest, "\n")
	if !closed || quoted || inSentence || t.unopened {
		return text
	}
	t.unopened = true
	return strings.TrimLeft(rest, blanks)
}

// display passes on text without repeating what a failed attempt has shown.
// While a retry says the same, it shows nothing; if the retry departs from
// that, it starts the new text on a line of its own.
type display struct {
	show  func(string)
	shown []byte
	at    int // how much of shown the current attempt has produced
}

func (d *display) rewind() { d.at = 0 }

func (d *display) write(text string) {
	same := min(len(text), len(d.shown)-d.at)
	if string(d.shown[d.at:d.at+same]) != text[:same] {
		d.shown = append(d.shown[:d.at], text...)
		d.at = len(d.shown)
		d.show("\n" + string(d.shown))
		return
	}
	d.at += len(text)
	if fresh := text[same:]; fresh != "" {
		d.shown = append(d.shown, fresh...)
		d.show(fresh)
	}
}
