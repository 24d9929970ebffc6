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

// matchName reports whether a glob matches one element of a path. Like git it
// goes by bytes, not characters, and finds no match for a malformed glob.
func matchName(glob, name string) bool {
	// Only the latest star is ever retried, so the time is at worst quadratic.
	var afterStar, skipped string
	starred := false
	for {
		if rest, ok := strings.CutPrefix(glob, "*"); ok {
			glob, afterStar, skipped, starred = rest, rest, name, true
			continue
		}
		if name == "" {
			return glob == ""
		}
		if rest, ok := matchByte(glob, name[0]); ok {
			glob, name = rest, name[1:]
		} else if starred {
			skipped = skipped[1:]
			glob, name = afterStar, skipped
		} else {
			return false
		}
	}
}

// matchByte tries c on the literal, "?" or class that a glob begins with, and
// returns what follows that.
func matchByte(glob string, c byte) (rest string, ok bool) {
	switch {
	case strings.HasPrefix(glob, "?"):
		return glob[1:], true
	case strings.HasPrefix(glob, "["):
		return matchClass(glob[1:], c)
	}
	literal, rest, ok := cutLiteral(glob)
	return rest, ok && literal == c
}

// cutLiteral takes one byte, which may be escaped, off a glob.
func cutLiteral(glob string) (c byte, rest string, ok bool) {
	if glob = strings.TrimPrefix(glob, `\`); glob == "" {
		return 0, "", false
	}
	return glob[0], glob[1:], true
}

// matchClass is matchByte for a class, from after its "[".
func matchClass(glob string, c byte) (rest string, ok bool) {
	negated := strings.HasPrefix(glob, "!") || strings.HasPrefix(glob, "^")
	if negated {
		glob = glob[1:]
	}
	for member := false; ; {
		var holds bool
		if glob, holds, ok = cutMember(glob, c); !ok {
			return "", false
		}
		member = member || holds
		if rest, closed := strings.CutPrefix(glob, "]"); closed {
			return rest, member != negated
		}
	}
}

// cutMember takes a byte, a range or a named class off the inside of a class,
// and reports whether it holds c.
func cutMember(glob string, c byte) (rest string, holds, ok bool) {
	if inside, named := strings.CutPrefix(glob, "[:"); named {
		if name, rest, _ := strings.Cut(inside, "]"); strings.HasSuffix(name, ":") {
			members, known := namedClasses[strings.TrimSuffix(name, ":")]
			_, holds = matchClass(members+"]", c)
			return rest, holds, known
		}
	}
	low, rest, ok := cutLiteral(glob)
	high := low
	if strings.HasPrefix(rest, "-") && !strings.HasPrefix(rest, "-]") {
		high, rest, ok = cutLiteral(rest[1:])
	}
	return rest, c == low || low < c && c <= high, ok
}

var namedClasses = map[string]string{
	"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": " \t", "cntrl": "\x00-\x1f\x7f",
	"digit": "0-9", "graph": `\!-~`, "lower": "a-z", "print": " -~",
	"punct": "\\!-/:-@[-`{-~", "space": " \t\n\r", "upper": "A-Z", "xdigit": "0-9A-Fa-f",
}
