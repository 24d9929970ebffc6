package input

import (
	"strconv"
	"strings"

	"iflow/internal/shared/lazy"

	tea "charm.land/bubbletea/v2"
)

// Vim adds vim's normal mode to a buffer. The zero value is in insert mode.
type Vim struct {
	Normal bool

	pending  string // the keys of an unfinished command
	register string // ends in a newline if it holds whole lines
	undo     []Buffer
}

// vimCommand matches a count, an operator with a count of its own, and the rest.
var vimCommand = lazy.Regexp(`^([1-9]\d{0,2})?(?:([cdy])([1-9]\d{0,2})?)?(.*)$`)

// Key reports whether it has dealt with a key.
func (v *Vim) Key(b *Buffer, key tea.KeyPressMsg) bool {
	switch {
	case key.Code == tea.KeyEscape && !v.Normal:
		v.Normal, b.at = true, max(b.previous(b.at), b.lineStart(b.at))
	case key.Code == tea.KeyEscape && v.pending != "":
		v.pending = ""
	case !v.Normal || key.Text == "":
		return false
	default:
		v.pending += key.Text
		v.obey(b)
	}
	return true
}

func (v *Vim) obey(b *Buffer) {
	parts := vimCommand().FindStringSubmatch(v.pending)
	operator, keys := parts[2], parts[4]
	if keys == "" || keys == "g" || keys == "r" {
		return
	}
	v.pending = ""
	count, before := times(parts[1])*times(parts[3]), *b
	if long, found := shorthands[keys]; found && operator == "" {
		operator, keys = long[:1], long[1:]
	}
	switch {
	case operator != "":
		v.operate(b, operator, keys, count)
	case keys == "u" && len(v.undo) > 0:
		*b, v.undo = v.undo[len(v.undo)-1], v.undo[:len(v.undo)-1]
		return
	default:
		v.act(b, keys, count)
	}
	if b.text != before.text || !v.Normal {
		v.undo = append(v.undo, before)
	}
	if v.Normal && b.at == b.lineEnd(b.at) {
		b.at = max(b.previous(b.at), b.lineStart(b.at))
	}
}

var shorthands = map[string]string{"x": "dl", "X": "dh", "D": "d$", "C": "c$", "s": "cl", "S": "cc", "Y": "yy"}

func times(digits string) int {
	n, _ := strconv.Atoi(digits) // none means one
	return max(n, 1)
}

// motion returns where keys lead. The end of a word is the position after it.
func motion(b *Buffer, keys string, count int) (at int, known bool) {
	at = b.at
	for range count {
		switch keys {
		case "h":
			at = max(b.previous(at), b.lineStart(at))
		case "l":
			at = min(b.next(at), b.lineEnd(at))
		case "j":
			at = b.below(at)
		case "k":
			at = b.above(at)
		case "w":
			at = b.nextWord(at)
		case "b":
			at = b.wordBack(at)
		case "e":
			at = b.wordEnd(b.next(at))
		case "0":
			at = b.lineStart(at)
		case "^":
			at = len(b.text) - len(strings.TrimLeft(b.text[b.lineStart(at):], " \t"))
		case "$":
			at = b.lineEnd(at)
		case "gg":
			at = 0
		case "G":
			at = b.lineStart(len(b.text))
		default:
			return at, false
		}
	}
	return at, true
}

func (v *Vim) operate(b *Buffer, operator, keys string, count int) {
	if keys == operator {
		keys, count = "j", count-1
	}
	to, known := motion(b, keys, count)
	if !known {
		return
	}
	if operator == "c" && keys == "w" { // it leaves the space after the last word
		to = b.at + len(strings.TrimRight(b.text[b.at:to], " \t\n"))
	}
	before := *b
	if keys == "j" || keys == "k" || keys == "gg" || keys == "G" {
		b.at, to = b.lineStart(min(b.at, to)), b.lineEnd(max(b.at, to))
		if v.register = b.cut(to) + "\n"; operator == "d" {
			if b.cut(b.next(b.at)) == "" {
				b.cut(b.previous(b.at))
			}
			b.at = b.lineStart(b.at)
		}
	} else {
		v.register = b.cut(to)
	}
	if v.Normal = operator != "c"; operator == "y" {
		*b = before
	}
}

func (v *Vim) act(b *Buffer, keys string, count int) {
	if to, known := motion(b, keys, count); known {
		if b.at = to; keys == "e" {
			b.at = b.previous(to)
		}
		return
	}
	move := func(keys string) { b.at, _ = motion(b, keys, 1) }
	switch keys {
	case "i", "a", "I", "A":
		move(map[string]string{"a": "l", "I": "^", "A": "$"}[keys])
		v.Normal = false
	case "o":
		move("$")
		b.Insert("\n")
		v.Normal = false
	case "O":
		move("0")
		b.Insert("\n")
		b.at, v.Normal = b.at-1, false
	case "p", "P":
		v.put(b, keys == "p")
	default:
		if letter, replaces := strings.CutPrefix(keys, "r"); replaces && b.at < b.lineEnd(b.at) {
			b.cut(b.next(b.at))
			b.Insert(letter)
			move("h")
		}
	}
}

func (v *Vim) put(b *Buffer, after bool) {
	lines, whole := strings.CutSuffix(v.register, "\n")
	switch {
	case whole && after:
		b.at = b.lineEnd(b.at)
		b.Insert("\n" + lines)
		b.at -= len(lines)
	case whole:
		b.at = b.lineStart(b.at)
		b.Insert(v.register)
		b.at -= len(v.register)
	default:
		if after {
			b.at, _ = motion(b, "l", 1)
		}
		b.Insert(v.register)
		b.at = b.previous(b.at)
	}
}
