package ignore

import (
	"path"
	"strings"
)

// pattern is one line of an ignore file. The matcher is our own because
// go-git's differs from git's on "dir/**", "[!x]" and negated directories.
type pattern struct {
	// segments are globs for [path.Match], or anyDepth. An unanchored pattern
	// has one, which is tried on the last element of a path.
	segments []string
	// suffix is the text that every match ends with. It rules out most paths.
	suffix   string
	anchored bool
	dirOnly  bool
	negated  bool
}

// anyDepth is the segment that stands for any number of directories.
const anyDepth = "**"

// parse reads the patterns of an ignore file.
func parse(file string) []pattern {
	var patterns []pattern
	for line := range strings.Lines(file) {
		line = trimEnd(strings.TrimRight(line, "\r\n"))
		if line != "" && line[0] != '#' {
			patterns = append(patterns, parseLine(line))
		}
	}
	return patterns
}

// trimEnd drops trailing spaces, except one that a backslash protects.
func trimEnd(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

func parseLine(line string) pattern {
	var p pattern
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	p.suffix = line[strings.LastIndexAny(line, `*?]\/`)+1:]
	for segment := range strings.SplitSeq(strings.TrimPrefix(line, "/"), "/") {
		p.segments = append(p.segments, translate(segment))
	}
	if last := len(p.segments) - 1; p.anchored && p.segments[last] == anyDepth {
		p.segments = append(p.segments, "*") // what is inside a directory, but not the directory
	}
	return p
}

// translate respells one of git's globs for [path.Match].
func translate(glob string) string {
	if len(glob) > 1 && strings.Trim(glob, "*") == "" {
		return anyDepth
	}
	var out strings.Builder
	for glob != "" {
		n := 1
		if glob[0] == '\\' {
			n = min(2, len(glob))
		}
		token := glob[:n]
		out.WriteString(token)
		if glob = glob[n:]; token == "[" {
			glob = translateClass(&out, glob)
		}
	}
	return out.String()
}

// translateClass copies a character class, from after its "[" up to its "]",
// and returns the rest of the glob.
func translateClass(out *strings.Builder, glob string) string {
	if strings.HasPrefix(glob, "!") || strings.HasPrefix(glob, "^") {
		out.WriteByte('^')
		glob = glob[1:]
	}
	for first := true; glob != "" && (first || glob[0] != ']'); first = false {
		n := 1
		name, _, _ := strings.Cut(glob, ":]")
		switch members, named := namedClass(name); {
		case named:
			out.WriteString(members)
			glob = glob[min(len(name+":]"), len(glob)):]
			continue
		case glob[0] == '\\':
			n = min(2, len(glob))
		case first && (glob[0] == ']' || glob[0] == '-'), strings.HasPrefix(glob, "-]"):
			out.WriteByte('\\')
		}
		out.WriteString(glob[:n])
		glob = glob[n:]
	}
	return glob
}

func namedClass(opening string) (members string, ok bool) {
	members, ok = map[string]string{
		"[:alnum": "0-9A-Za-z", "[:alpha": "A-Za-z", "[:blank": " \t", "[:cntrl": "\x00-\x1f\x7f",
		"[:digit": "0-9", "[:graph": "!-~", "[:lower": "a-z", "[:print": " -~",
		"[:punct": "!-/:-@[-`{-~", "[:space": " \t\n\r", "[:upper": "A-Z", "[:xdigit": "0-9A-Fa-f",
	}[opening]
	return members, ok
}

// matches reports whether the pattern names the given path, which is relative
// to the pattern's file. It says nothing of the directories above that path.
func (p *pattern) matches(name string, isDir bool) bool {
	switch {
	case p.dirOnly && !isDir, !strings.HasSuffix(name, p.suffix):
		return false
	case p.anchored:
		return matchSegments(p.segments, strings.Split(name, "/"))
	}
	return matchName(p.segments[0], path.Base(name))
}

// matchSegments backtracks to the latest anyDepth only, which is enough, and
// keeps a hostile pattern from taking exponential time.
func matchSegments(globs, names []string) bool {
	g, n := 0, 0
	retryG, retryN := -1, 0
	for g < len(globs) || n < len(names) {
		switch {
		case g < len(globs) && globs[g] == anyDepth:
			g++
			retryG, retryN = g, n
		case g < len(globs) && n < len(names) && matchName(globs[g], names[n]):
			g, n = g+1, n+1
		case retryG >= 0 && retryN < len(names):
			retryN++
			g, n = retryG, retryN
		default:
			return false
		}
	}
	return true
}

func matchName(glob, name string) bool {
	matched, _ := path.Match(glob, name) // as in git, a malformed glob matches nothing
	return matched
}
