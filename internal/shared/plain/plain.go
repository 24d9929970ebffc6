// Package plain makes untrusted text safe to show on a terminal.
package plain

import (
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Text returns s as valid UTF-8 without terminal escape sequences, control
// characters other than newline and tab, or characters that reorder text.
//
// It may be applied to a stream chunk by chunk. No byte that starts a sequence
// survives, so the rest of a split sequence shows as harmless characters.
func Text(s string) string {
	s = strings.ToValidUTF8(s, string(unicode.ReplacementChar))
	if !strings.ContainsFunc(s, unsafe) {
		return s
	}
	// Line by line, so that a sequence left open cannot hide all that follows.
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = strings.Map(dropUnsafe, ansi.Strip(line))
	}
	return strings.Join(lines, "\n")
}

// Line is like [Text], but returns one line of at most width cells.
func Line(s string, width int) string {
	return ansi.Truncate(strings.Join(strings.Fields(Text(s)), " "), width, "…")
}

// WholeRunes parts a chunk of a stream before a character whose rest has yet to come.
func WholeRunes(s string) (whole, partial string) {
	for at := max(0, len(s)-utf8.UTFMax); at < len(s); at++ {
		if !utf8.FullRuneInString(s[at:]) {
			return s[:at], s[at:]
		}
	}
	return s, ""
}

func unsafe(r rune) bool {
	if unicode.IsControl(r) {
		return r != '\n' && r != '\t'
	}
	embedsOrOverrides := '\u202a' <= r && r <= '\u202e'
	isolates := '\u2066' <= r && r <= '\u2069'
	return embedsOrOverrides || isolates
}

func dropUnsafe(r rune) rune {
	if unsafe(r) {
		return -1
	}
	return r
}

// Filter returns a writer for an untrusted program's output to a terminal. The
// program can draw, but the sequences that carry a string are dropped: with those it
// could set or read the clipboard, send files, or speak past tmux.
func Filter(terminal io.Writer) io.Writer { return &filter{terminal: terminal} }

type filter struct {
	terminal io.Writer
	// held is a byte that may begin a sequence. It is written only with the next, so
	// that no sequence can be put together from two writes or two streams.
	held     byte
	inString bool
}

func (f *filter) Write(data []byte) (int, error) {
	const escape, c1 = 0x1b, 0xc2 // in UTF-8, the 8-bit controls begin with the second
	var out []byte
	for _, b := range data {
		held := f.held
		f.held = 0
		switch {
		case b == escape || b == c1:
			f.held = b
		case held == escape:
			f.inString = strings.IndexByte("]PX^_k", b) >= 0
			if !f.inString && ' ' <= b && b <= '~' && b != '\\' {
				out = append(out, held, b)
			}
		case held == c1 && 0x80 <= b && b < 0xa0:
			f.inString = strings.IndexByte("\x9d\x90\x98\x9e\x9f", b) >= 0
		case f.inString:
			f.inString = b != '\a' && b != '\n' // one that is left open costs only its line
		case held == c1:
			out = append(out, held, b)
		default:
			out = append(out, b)
		}
	}
	_, err := f.terminal.Write(out)
	return len(data), err
}
