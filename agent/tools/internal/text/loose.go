package text

import (
	"slices"
	"strings"
)

// findLoose finds runs of whole lines that equal those of old but for the
// whitespace around each, and indents the replacement to suit.
func findLoose(content, old, replacement string) []Match {
	if strings.TrimSpace(old) == "" {
		return nil
	}
	lines, oldLines := Lines(content), Lines(old)
	have, want := trimmed(lines), trimmed(oldLines)
	var matches []Match
	for i, start, free := 0, 0, 0; i+len(want) <= len(have); i, start = i+1, start+len(lines[i]) {
		if i < free || !slices.Equal(have[i:i+len(want)], want) {
			continue
		}
		piece := strings.Join(lines[i:i+len(want)], "")
		if !strings.HasSuffix(old, "\n") {
			piece = strings.TrimSuffix(piece, "\n")
		}
		fitted, ok := refit(strings.SplitAfter(piece, "\n"), oldLines, Lines(replacement))
		if !ok {
			return nil // skipping just this one could make another look unique
		}
		matches = append(matches, Match{Line: i + 1, Loose: true, start: start, end: start + len(piece), replacement: fitted})
		free = i + len(want)
	}
	return matches
}

// refit carries the change from before to after over to the actual lines, which
// differ from before in whitespace. It reports false rather than guess at an
// indentation.
func refit(actual, before, after []string) (string, bool) {
	if last := len(before) - 1; strings.HasSuffix(before[last], "\n") && !strings.HasSuffix(actual[last], "\n") {
		return refit(actual, withoutLastEnd(before), withoutLastEnd(after)) // the file has no final newline
	}
	indents := indentation{}
	for i, line := range before {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if known, seen := indents[indent(line)]; seen && known != indent(actual[i]) {
			return "", false
		}
		indents[indent(line)] = indent(actual[i])
	}
	fits := true
	fitted := overlay(actual, before, after, func(line string) string {
		line, ok := indents.apply(line)
		fits = fits && ok
		return line
	})
	return fitted, fits
}

// indentation maps the indents that the model wrote to those that the file has.
type indentation map[string]string

// apply reindents a line by the deepest indent that it is known to begin with.
func (in indentation) apply(line string) (string, bool) {
	if strings.TrimSpace(line) == "" {
		return line, true
	}
	written := indent(line)
	for n := len(written); n >= 0; n-- {
		if actual, ok := in[written[:n]]; ok {
			line = actual + line[n:]
			mixed := strings.Contains(indent(line), " ") && strings.Contains(indent(line), "\t")
			return line, n == len(written) || actual == written[:n] || !mixed
		}
	}
	for written, actual := range in {
		if written != actual {
			return line, false
		}
	}
	return line, true
}

func indent(line string) string {
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func trimmed(lines []string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = strings.Trim(line, " \t\r\n")
	}
	return out
}

func withoutLastEnd(lines []string) []string {
	lines = slices.Clone(lines)
	if last := len(lines) - 1; last >= 0 {
		lines[last] = strings.TrimSuffix(lines[last], "\n")
	}
	return lines
}
