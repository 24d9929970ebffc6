package text

import "strings"

// Match is a piece of a file and what is to replace it.
type Match struct {
	// Line is where the piece starts, counting from 1.
	Line int
	// Loose says that the piece differs from what was sought in the whitespace
	// at the start or end of its lines.
	Loose bool

	start, end  int // in the file's Text
	replacement string
}

// Find returns the occurrences of old, which is not empty, in order and not
// overlapping. Only if there is no exact one does it look for loose ones.
func (f File) Find(old, replacement string) []Match {
	content := f.Text()
	if strings.Contains(old, "\r\n") {
		old, replacement = crlf.plain(old), crlf.plain(replacement)
	}
	var matches []Match
	for at, line := 0, 1; ; {
		i := strings.Index(content[at:], old)
		if i < 0 {
			break
		}
		line += strings.Count(content[at:at+i], "\n")
		matches = append(matches, Match{Line: line, start: at + i, end: at + i + len(old), replacement: replacement})
		line += strings.Count(old, "\n")
		at += i + len(old)
	}
	if matches == nil {
		return findLoose(content, old, replacement)
	}
	return matches
}

// Replace returns the file with matches, which Find returned for it, replaced.
func (f File) Replace(matches []Match) File {
	end := usualEnd(f.content)
	var out strings.Builder
	rest, at := f.content, 0
	for _, m := range matches {
		var before, piece string
		before, rest = cutPlain(rest, m.start-at)
		piece, rest = cutPlain(rest, m.end-m.start)
		out.WriteString(before)
		out.WriteString(end.rewrite(piece, m.replacement))
		at = m.end
	}
	f.content = out.String() + rest
	return f
}

// cutPlain cuts s after what is n bytes once its line ends are plain.
func cutPlain(s string, n int) (head, tail string) {
	i := 0
	for range n {
		if strings.HasPrefix(s[i:], "\r\n") {
			i++
		}
		i++
	}
	return s[:i], s[i:]
}
