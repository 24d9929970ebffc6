package search

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxExcerptBytes is how much of a line is shown. Minified files have lines of megabytes.
const maxExcerptBytes = 400

// Context is how many lines to show around each match.
type Context struct {
	Before, After int
}

// Format prints matching lines of text as grep does: "name:7:match",
// "name-8-context", and "--" between groups that have context. It returns a
// piece for each match, and no line is in two of them.
func Format(name string, text []byte, matches []Line, c Context) []string {
	pieces := make([]string, len(matches))
	printed := 0 // the number of the last line so far
	for i, m := range matches {
		var out strings.Builder
		number, start := m.Number, m.Start
		for ; number > max(m.Number-c.Before, printed+1); number-- {
			start = bytes.LastIndexByte(text[:start-1], '\n') + 1
		}
		if i > 0 && number > printed+1 && c != (Context{}) {
			out.WriteString("--\n")
		}
		last := m.Number + c.After
		if i+1 < len(matches) {
			last = min(last, matches[i+1].Number-1)
		}
		for rest := text[start:]; number <= last && len(rest) > 0; number++ {
			var line []byte
			if line, rest = cut(rest); number == m.Number {
				fmt.Fprintf(&out, "%s:%d:%s\n", name, number, excerpt(line, m.Column))
			} else {
				fmt.Fprintf(&out, "%s-%d-%s\n", name, number, excerpt(line, 0))
			}
			printed = number
		}
		pieces[i] = out.String()
	}
	return pieces
}

// excerpt returns the part of a line that lies around an offset.
func excerpt(line []byte, offset int) string {
	start := max(0, min(offset-maxExcerptBytes/4, len(line)-maxExcerptBytes))
	end := min(start+maxExcerptBytes, len(line))
	part := string(line[start:end])
	broken := func(r rune) bool { return r == utf8.RuneError }
	if start > 0 {
		part = "…" + strings.TrimLeftFunc(part, broken)
	}
	if end < len(line) {
		part = strings.TrimRightFunc(part, broken) + "…"
	}
	return part
}
