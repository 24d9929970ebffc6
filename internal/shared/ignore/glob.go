package ignore

import "strings"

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
