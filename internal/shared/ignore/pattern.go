package ignore

import (
	"path"
	"strings"
)

// pattern is one line of an ignore file. The matcher is our own because
// go-git's differs from git's on "dir/**", "[!x]" and negated directories.
type pattern struct {
	// segments are globs for matchName, or anyDepth. An unanchored pattern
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
	p.segments = split(strings.TrimPrefix(line, "/"))
	for i, segment := range p.segments {
		if len(segment) > 1 && strings.Trim(segment, "*") == "" {
			p.segments[i] = anyDepth
		}
	}
	if last := len(p.segments) - 1; p.anchored && p.segments[last] == anyDepth {
		p.segments = append(p.segments, "*") // what is inside a directory, but not the directory
	}
	return p
}

// split cuts a glob at each slash that is not inside a class.
func split(glob string) []string {
	var segments []string
	start := 0
	for rest := glob; rest != ""; {
		at := len(glob) - len(rest)
		isSlash := rest[0] == '/' || strings.HasPrefix(rest, `\/`)
		if rest, _ = matchByte(rest, 0); isSlash {
			segments, start = append(segments, glob[start:at]), len(glob)-len(rest)
		}
	}
	return append(segments, glob[start:])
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
