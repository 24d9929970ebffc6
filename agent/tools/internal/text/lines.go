package text

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// lineEnd is what ends a line.
type lineEnd string

const (
	lf   lineEnd = "\n"
	crlf lineEnd = "\r\n"
	cr   lineEnd = "\r"
)

// usualEnd returns the commonest line end of s. A lone carriage return ends a
// line only in text that has no line feed.
func usualEnd(s string) lineEnd {
	switch feeds := strings.Count(s, "\n"); {
	case feeds == 0 && strings.Contains(s, "\r"):
		return cr
	case 2*strings.Count(s, "\r\n") > feeds:
		return crlf
	}
	return lf
}

// plain gives newlines to a piece of text whose usual line end is e.
func (e lineEnd) plain(s string) string {
	if e == cr {
		return strings.ReplaceAll(s, "\r", "\n")
	}
	return strings.ReplaceAll(s, "\r\n", "\n")
}

// split cuts such a piece into lines, each with its end.
func (e lineEnd) split(s string) []string {
	if e == cr {
		return strings.SplitAfter(s, "\r")
	}
	return strings.SplitAfter(s, "\n")
}

// apply ends a line with e, if it ends with a plain newline.
func (e lineEnd) apply(line string) string {
	if body, ok := strings.CutSuffix(line, "\n"); ok && !strings.HasSuffix(body, "\r") {
		return body + string(e)
	}
	return line
}

// Plain returns s with newlines for line ends.
func Plain(s string) string { return usualEnd(s).plain(s) }

// Lines splits plain text into lines, each with its newline.
func Lines(s string) []string { return slices.Collect(strings.Lines(s)) }

// overlay returns the lines of after. Those that it shares with before are
// taken from originals, which parallels before, and the rest go through adapt.
func overlay(originals, before, after []string, adapt func(string) string) string {
	var out strings.Builder
	kept := 0
	for _, d := range lcs.DiffLines(before, after) {
		out.WriteString(strings.Join(originals[kept:d.Start], ""))
		for _, line := range after[d.ReplStart:d.ReplEnd] {
			out.WriteString(adapt(line))
		}
		kept = d.End
	}
	out.WriteString(strings.Join(originals[kept:], ""))
	return out.String()
}

// rewrite returns what to put in place of a piece of a file so that it reads as
// after. Lines that stay keep their ends, and new ones get e.
func (e lineEnd) rewrite(piece, after string) string {
	return overlay(e.split(piece), Lines(e.plain(piece)), Lines(after), e.apply)
}

// Text returns the file as the model sees it.
func (f File) Text() string { return Plain(f.content) }

// Rewrite returns the file with new contents.
func (f File) Rewrite(content string) File {
	f.content = usualEnd(f.content).rewrite(f.content, content)
	return f
}

// Changes counts the lines that a diff of two files would add and remove.
func Changes(before, after File) (added, removed int) {
	lines := func(f File) []string {
		return slices.DeleteFunc(usualEnd(f.content).split(f.content), func(line string) bool { return line == "" })
	}
	for _, d := range lcs.DiffLines(lines(before), lines(after)) {
		added += d.ReplEnd - d.ReplStart
		removed += d.End - d.Start
	}
	return added, removed
}
