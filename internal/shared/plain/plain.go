// Package plain makes untrusted text safe to show on a terminal.
package plain

import (
	"strings"
	"unicode"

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
