package text

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"iflow/internal/shared/patch"
)

// likenesses are the ways in which two lines can count as the same, strictest first.
var likenesses = [...]func(string) string{
	func(line string) string { return line },
	func(line string) string { return strings.TrimRightFunc(line, unicode.IsSpace) },
	strings.TrimSpace,
	func(line string) string { return strings.Map(typed, strings.TrimSpace(line)) },
}

// typed returns what one would type for a typographic dash, quote or space.
func typed(r rune) rune {
	switch {
	case unicode.Is(unicode.Dash, r):
		return '-'
	case r >= '‘' && r <= '‛':
		return '\''
	case r >= '“' && r <= '‟':
		return '"'
	case unicode.Is(unicode.Zs, r):
		return ' '
	}
	return r
}

// Mismatch says that a file lacks what a chunk expects.
type Mismatch struct {
	// Chunk counts from 1.
	Chunk int
	// Problem is for the model, and Sought is the text that is nowhere in the file, if any.
	Problem, Sought string
}

func (m *Mismatch) Error() string { return fmt.Sprintf("chunk %d: %s", m.Chunk, m.Problem) }

// Patch returns the file with the chunks applied, and where each one matched. A
// chunk applies at the first place after the one before it. An error is a [Mismatch].
func (f File) Patch(chunks []patch.Chunk) (File, []Match, error) {
	end := usualEnd(f.content)
	plain := end.plain(f.content)
	unended := plain != "" && !strings.HasSuffix(plain, "\n")
	if unended {
		f.content, plain = f.content+string(end), plain+"\n"
	}
	originals, s := end.split(f.content), seeker{}
	for line := range strings.Lines(plain) {
		s.lines = append(s.lines, strings.TrimSuffix(line, "\n"))
	}
	var out []string
	var matches []Match
	done := 0
	for i, c := range chunks {
		at, c, mismatch := s.place(c, done)
		if mismatch != nil {
			mismatch.Chunk = i + 1
			return File{}, nil, mismatch
		}
		actual := s.lines[at : at+len(c.Old())]
		matches = append(matches, Match{Line: at + 1, Loose: !slices.Equal(actual, c.Old())})
		out, done = append(out, originals[done:at]...), at
		indents := indentsOf(c, actual)
		for _, line := range c.Lines {
			switch line[0] {
			case ' ':
				out, done = append(out, originals[done]), done+1
			case '-':
				done++
			case '+':
				if fitted, ok := indents.apply(line[1:]); ok {
					line = "+" + fitted
				}
				out = append(out, line[1:]+string(end))
			}
		}
	}
	if f.content = strings.Join(append(out, originals[done:]...), ""); unended {
		f.content = strings.TrimSuffix(strings.TrimSuffix(f.content, "\n"), "\r")
	}
	return f, matches, nil
}

// indentsOf returns how a chunk's indentation maps to the file's, or nil if its added
// lines are to stand as they are. Only a removed line can show that they are off:
// a kept one may merely have lost its mark.
func indentsOf(c patch.Chunk, actual []string) indentation {
	indents, off := indentation{}, false
	for _, line := range c.Lines {
		if line[0] == '+' {
			continue
		}
		if written, found := indent(line[1:]), indent(actual[0]); strings.TrimSpace(line[1:]) != "" {
			if _, seen := indents[written]; !seen || line[0] == '-' {
				indents[written] = found
			}
			off = off || line[0] == '-' && written != found
		}
		actual = actual[1:]
	}
	if !off {
		return nil
	}
	return indents
}

// seeker finds lines in a file.
type seeker struct {
	lines []string
	// forms holds the lines under each of the likenesses, once they are needed.
	forms [len(likenesses)][]string
}

// find returns the first place from a line on where want is, under the strictest
// likeness that has one, or -1.
func (s *seeker) find(want []string, from int) int {
	for i, likeness := range likenesses {
		form := func(lines []string) []string {
			out := make([]string, len(lines))
			for j, line := range lines {
				out[j] = likeness(line)
			}
			return out
		}
		if s.forms[i] == nil {
			s.forms[i] = form(s.lines)
		}
		for at, want := from, form(want); at+len(want) <= len(s.lines); at++ {
			if slices.Equal(s.forms[i][at:at+len(want)], want) {
				return at
			}
		}
	}
	return -1
}

// findAnchor is find for one line, of which the start is enough.
func (s *seeker) findAnchor(anchor string, from int) int {
	if at := s.find([]string{anchor}, from); at >= 0 {
		return at
	}
	anchor = strings.TrimSpace(anchor)
	if i := slices.IndexFunc(s.lines[from:], func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), anchor) }); i >= 0 {
		return from + i
	}
	return -1
}

// place returns where a chunk applies, from a line on, and the chunk as it applies there.
func (s *seeker) place(c patch.Chunk, from int) (int, patch.Chunk, *Mismatch) {
	after := from // the line after the last anchor
	for _, anchor := range c.Anchors {
		if at := s.findAnchor(anchor, after); at >= 0 {
			from, after = at, at+1 // the chunk may begin with its anchor
		} else if s.findAnchor(anchor, 0) < 0 { // else an earlier chunk has passed it
			return 0, c, &Mismatch{Problem: fmt.Sprintf("no line begins with %.200q, which follows @@", anchor), Sought: anchor}
		}
	}
	if len(c.Old()) == 0 {
		if c.AtEnd || c.Anchors == nil {
			after = len(s.lines)
		}
		return after, c, nil
	}
	at := s.findChunk(c, from)
	// Models end a chunk with the empty line that they imagine after a file's last.
	if last := len(c.Lines) - 1; at < 0 && c.Lines[last] == " " && len(c.Old()) > 1 {
		c.Lines = c.Lines[:last]
		at = s.findChunk(c, from)
	}
	if at < 0 {
		return 0, c, s.explain(c)
	}
	return at, c, nil
}

func (s *seeker) findChunk(c patch.Chunk, from int) int {
	if c.AtEnd {
		from = max(from, len(s.lines)-len(c.Old()))
	}
	return s.find(c.Old(), from)
}

func (s *seeker) explain(c patch.Chunk) *Mismatch {
	switch at := s.find(c.Old(), 0); {
	case at < 0:
		return &Mismatch{Problem: "its kept and removed lines are not in the file; copy them exactly", Sought: strings.Join(c.Old(), "\n")}
	case c.AtEnd:
		return &Mismatch{Problem: fmt.Sprintf("its lines are at line %d, which is not the end; leave out *** End of File", at+1)}
	default:
		return &Mismatch{Problem: fmt.Sprintf("its lines are at line %d, before its @@ line or the end of the chunk before it; "+
			"put the chunks in the order of the file, and do not let them overlap", at+1)}
	}
}
