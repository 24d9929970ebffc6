// Package input is the text that a person is typing: its editing keys, in the
// manner of Emacs or vim, its layout and its history. It does no I/O.
package input

import (
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"iflow/internal/shared/plain"
)

// Buffer is text with a cursor. The zero value is empty.
type Buffer struct {
	text string
	at   int // in bytes, between two graphemes
}

// Text returns all of the text.
func (b *Buffer) Text() string { return b.text }

// Before returns the text before the cursor.
func (b *Buffer) Before() string { return b.text[:b.at] }

// Set replaces the text, and puts the cursor at its end.
func (b *Buffer) Set(text string) {
	*b = Buffer{}
	b.Insert(text)
}

// Insert adds text at the cursor, without any control characters.
func (b *Buffer) Insert(text string) {
	text = plain.Text(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"))
	b.text, b.at = b.text[:b.at]+text+b.text[b.at:], b.at+len(text)
}

// Replace puts text in the place of the n bytes before the cursor.
func (b *Buffer) Replace(n int, text string) {
	b.cut(b.at - n)
	b.Insert(text)
}

// cut removes and returns what lies between the cursor and a position.
func (b *Buffer) cut(to int) string {
	from, to := min(b.at, to), max(b.at, to)
	removed := b.text[from:to]
	b.text, b.at = b.text[:from]+b.text[to:], from
	return removed
}

// Key handles an editing key, and reports whether it was one. Up and down are
// not, on the first and the last line.
func (b *Buffer) Key(key tea.KeyPressMsg) bool {
	switch key.String() {
	case "left", "ctrl+b":
		b.at = b.previous(b.at)
	case "right", "ctrl+f":
		b.at = b.next(b.at)
	case "alt+left", "ctrl+left", "alt+b":
		b.at = b.wordBack(b.at)
	case "alt+right", "ctrl+right", "alt+f":
		b.at = b.wordEnd(b.at)
	case "home", "ctrl+a":
		b.at = b.lineStart(b.at)
	case "end", "ctrl+e":
		b.at = b.lineEnd(b.at)
	case "up":
		return b.moveTo(b.above(b.at))
	case "down":
		return b.moveTo(b.below(b.at))
	case "backspace", "shift+backspace", "ctrl+h":
		b.cut(b.previous(b.at))
	case "delete", "ctrl+d":
		b.cut(b.next(b.at))
	case "ctrl+w", "alt+backspace", "ctrl+backspace":
		b.cut(b.wordBack(b.at))
	case "alt+d":
		b.cut(b.wordEnd(b.at))
	case "ctrl+u":
		b.cut(b.lineStart(b.at))
	case "ctrl+k":
		b.cut(b.lineEnd(b.at))
	default:
		b.Insert(key.Text)
		return key.Text != ""
	}
	return true
}

func (b *Buffer) moveTo(at int) (moved bool) {
	moved, b.at = at != b.at, at
	return moved
}

func (b *Buffer) next(at int) int {
	if at == len(b.text) {
		return at
	}
	cluster, _ := ansi.FirstGraphemeCluster(b.text[at:], ansi.GraphemeWidth)
	return at + len(cluster)
}

func (b *Buffer) previous(at int) int {
	start := b.lineStart(max(at-1, 0))
	for next := b.next(start); next < at; next = b.next(start) {
		start = next
	}
	return start
}

func (b *Buffer) lineStart(at int) int { return strings.LastIndexByte(b.text[:at], '\n') + 1 }

func (b *Buffer) lineEnd(at int) int {
	line, _, _ := strings.Cut(b.text[at:], "\n")
	return at + len(line)
}

func (b *Buffer) above(at int) int {
	if start := b.lineStart(at); start > 0 {
		return b.sameColumn(at, b.lineStart(start-1))
	}
	return at
}

func (b *Buffer) below(at int) int {
	if end := b.lineEnd(at); end < len(b.text) {
		return b.sameColumn(at, end+1)
	}
	return at
}

func (b *Buffer) sameColumn(at, line int) int {
	column := ansi.StringWidth(b.text[b.lineStart(at):at])
	return line + len(ansi.Truncate(b.text[line:b.lineEnd(line)], column, ""))
}

func isWord(r rune) bool { return r == '_' || unicode.In(r, unicode.L, unicode.N, unicode.M) }

// like returns the test for runes that belong to the same word as r.
func like(r rune) func(rune) bool {
	return func(other rune) bool { return !unicode.IsSpace(other) && isWord(other) == isWord(r) }
}

func (b *Buffer) wordBack(at int) int {
	before := strings.TrimRightFunc(b.text[:at], unicode.IsSpace)
	last, _ := utf8.DecodeLastRuneInString(before)
	return len(strings.TrimRightFunc(before, like(last)))
}

func (b *Buffer) wordEnd(at int) int {
	rest := strings.TrimLeftFunc(b.text[at:], unicode.IsSpace)
	first, _ := utf8.DecodeRuneInString(rest)
	return len(b.text) - len(strings.TrimLeftFunc(rest, like(first)))
}

func (b *Buffer) nextWord(at int) int {
	first, _ := utf8.DecodeRuneInString(b.text[at:])
	return len(b.text) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(b.text[at:], like(first)), unicode.IsSpace))
}

// Layout wraps the text at spaces, and returns at most height rows around the
// cursor, with the cursor's place in them.
func (b *Buffer) Layout(width, height int) (rows []string, x, y int) {
	for start := 0; ; {
		end, next := b.row(start, max(width-1, 2))
		if start <= b.at {
			x, y = ansi.StringWidth(expandTabs(b.text[start:min(b.at, end)])), len(rows)
		}
		if rows = append(rows, expandTabs(b.text[start:end])); end == len(b.text) || next > b.at && len(rows) >= height {
			break
		}
		start = next
	}
	first := max(0, y-height+1)
	return rows[first:], x, y - first
}

// row returns where the row that begins at start ends, and where the next begins.
func (b *Buffer) row(start, width int) (end, next int) {
	used, afterSpace := 0, 0
	for end = start; end < len(b.text); {
		cluster, cells := ansi.FirstGraphemeCluster(b.text[end:], ansi.GraphemeWidth)
		if cluster == "\n" {
			return end, end + 1
		}
		if cluster == "\t" {
			cells = len(tab)
		}
		if used += cells; used > width && end > start {
			if afterSpace > 0 {
				end = afterSpace
			}
			break
		}
		if end += len(cluster); cluster == " " {
			afterSpace = end
		}
	}
	return end, end
}

const tab = "    "

func expandTabs(text string) string { return strings.ReplaceAll(text, "\t", tab) }
