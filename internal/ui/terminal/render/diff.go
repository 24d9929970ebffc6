package render

import (
	"fmt"
	"path"
	"strings"

	"charm.land/lipgloss/v2"
)

const gitHeader = "diff --git "

// Diff colours a unified diff, numbers its lines and marks the words that differ. With names, it also shows
// which file each part is of.
func Diff(t *Theme, diff string, names bool, width int) (lines []string) {
	var h hunk
	announced := false // whether git's header has named the file
	name := func(label string) {
		if names {
			lines = append(lines, Verbatim(t.Bold, strings.Replace(label, "b/", "", 1), width)...)
		}
	}
	if diff == "" {
		return nil
	}
	all := strings.Split(strings.TrimSuffix(Exact(strings.ReplaceAll(diff, "\r\n", "\n")), "\n"), "\n")
	var marks map[int][]cells
	if len(diff) <= maxHighlighted {
		marks = markWords(all)
	}
	for i, line := range all {
		if number, inside := h.take(line); inside {
			language := strings.TrimPrefix(path.Ext(h.file), ".")
			if !t.tinted || len(diff) > maxHighlighted {
				language = ""
			}
			lines = append(lines, t.diffLine(number, line, language, marks[i], width)...)
			continue
		}
		switch {
		case strings.HasPrefix(line, "@@"):
			if h.begun {
				lines = append(lines, t.Muted.Render("   ⋮"))
			}
			h = parseHunk(h.file, line)
		case strings.HasPrefix(line, gitHeader): // an empty file or a change of mode has no other
			labels := line[len(gitHeader):]
			name(strings.TrimPrefix(labels[len(labels)/2:], " "))
			announced = true
		case strings.HasPrefix(line, "--- "):
			h = hunk{file: line[4:]}
		case strings.HasPrefix(line, "+++ "):
			if line[4:] != "/dev/null" {
				h.file = line[4:]
			}
			if !announced {
				name(h.file)
			}
		case !strings.HasPrefix(line, "index "):
			lines = append(lines, Verbatim(t.Muted, line, width)...)
		}
	}
	return lines
}

func (t *Theme) diffLine(number int, line, language string, changed []cells, width int) []string {
	var style, sign, marked lipgloss.Style
	switch line[0] {
	case '+':
		style, sign, marked = t.added, t.Good, t.addedWords
	case '-':
		style, sign, marked = t.removed, t.Bad, t.removedWords
	}
	margin := t.Muted.Render(fmt.Sprintf("%4d ", number))
	width -= lipgloss.Width(margin) + 2
	parts, mark := t.code(style, language, line[1:], width), line[:1]+" "
	column := 0
	for i, part := range parts {
		var ranges []lipgloss.Range
		columns := lipgloss.Width(part)
		for _, c := range changed {
			if start, end := max(0, c.start-column), min(columns, c.end-column); start < end {
				ranges = append(ranges, lipgloss.NewRange(start, end, marked))
			}
		}
		part, column = lipgloss.StyleRanges(part, ranges...), column+columns
		if t.tinted && line[0] != ' ' {
			part += style.Render(strings.Repeat(" ", max(0, width-lipgloss.Width(part))))
		}
		parts[i], mark = sign.Inherit(style).Render(mark)+part, "  "
	}
	return Hang(margin, parts)
}

// hunk counts off the lines that its header announces, so that none of them can
// pass for a header.
type hunk struct {
	file          string
	begun         bool
	before, after span
}

type span struct{ line, left int }

func parseHunk(file, header string) hunk {
	h := hunk{file: file, begun: true, before: span{left: 1}, after: span{left: 1}}
	if fields := strings.Fields(header); len(fields) > 2 {
		// A count of one is left out, which stops the scan.
		_, _ = fmt.Sscanf(fields[1], "-%d,%d", &h.before.line, &h.before.left)
		_, _ = fmt.Sscanf(fields[2], "+%d,%d", &h.after.line, &h.after.left)
	}
	return h
}

func (s *span) next() int {
	s.line, s.left = s.line+1, s.left-1
	return s.line - 1
}

func (h *hunk) take(line string) (number int, inside bool) {
	switch {
	case line == "" || h.before.left <= 0 && h.after.left <= 0:
	case line[0] == '+':
		return h.after.next(), true
	case line[0] == '-':
		return h.before.next(), true
	case line[0] == ' ':
		h.before.next()
		return h.after.next(), true
	}
	return 0, false
}
