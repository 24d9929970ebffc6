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
	if t.state == beforeThink {
		start := strings.TrimLeft(text, blanks)
		switch {
		case strings.HasPrefix(start, thinkOpen):
			t.state, text = inThink, start[len(thinkOpen):]
		case strings.HasPrefix(thinkOpen, start) && len(text) < 256:
			t.held = text
			return ""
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

// flush returns what was held back in case it began a block.
func (t *thinkFilter) flush() string {
	if t.state != beforeThink {
		return ""
	}
	return t.held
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
