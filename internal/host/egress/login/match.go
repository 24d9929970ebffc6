package login

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// maxPath is above what common servers accept.
const maxPath = 8 << 10

// path is that of a request, with its dot segments resolved and its empty ones dropped.
type path struct {
	// escaped is what the server is sent.
	escaped string
	// whole and split are the two ways in which servers read an encoded slash: as a part
	// of its segment, or as the end of it. Both are decoded otherwise, and end in no slash.
	whole, split string
}

// normalize refuses a path that some server would take for another.
func normalize(escaped string) (p path, err error) {
	if !strings.HasPrefix(escaped, "/") || len(escaped) > maxPath {
		return p, fmt.Errorf("a path begins with a slash, and has at most %d bytes", maxPath)
	}
	var written, decoded []string
	var folder bool
	for segment := range strings.SplitSeq(escaped[1:], "/") {
		text, err := url.PathUnescape(segment)
		if err != nil {
			return p, errors.New("its path has a stray %")
		}
		switch folder = text == "" || text == "." || text == ".."; {
		case text == "..":
			written, decoded = written[:max(0, len(written)-1)], decoded[:max(0, len(decoded)-1)]
		case folder:
		case ambiguous(text):
			return p, fmt.Errorf("servers differ in how they read %+.80q in a path", segment)
		default:
			written, decoded = append(written, segment), append(decoded, text)
		}
	}
	for i, text := range decoded {
		p.escaped, p.split = p.escaped+"/"+written[i], p.split+"/"+text
		p.whole += "/" + strings.ReplaceAll(text, "/", "%2f")
	}
	if folder {
		p.escaped += "/"
	}
	return p, nil
}

// ambiguous reports whether a decoded segment could lead elsewhere: on a server that decodes
// twice, takes a backslash for a slash, drops what follows a semicolon, or trims spaces.
func ambiguous(segment string) bool {
	if !utf8.ValidString(segment) || strings.ContainsFunc(segment, unicode.IsControl) || strings.Contains(segment, `\`) {
		return true
	}
	lower := strings.ToLower(segment)
	if slices.ContainsFunc([]string{"%2e", "%2f", "%5c", "%25"}, func(code string) bool { return strings.Contains(lower, code) }) {
		return true
	}
	for part := range strings.SplitSeq(segment, "/") {
		if name, _, _ := strings.Cut(part, ";"); strings.Trim(name, ". ") == "" && strings.Count(name, ".") <= 2 {
			return true
		}
	}
	return false
}

// base is the path of the rule's URL, in the form of [path.whole].
func (r *Rule) base() string {
	p, err := normalize("/" + r.URL.EscapedPath())
	if err != nil {
		return r.URL.EscapedPath() + "/." // which no normalized path begins with
	}
	return p.whole
}

// beneath returns what follows base in a path.
func beneath(base, path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, base)
	return rest, ok && (rest == "" || rest[0] == '/')
}

// covers reports whether the rule decides on a path.
func (r *Rule) covers(p path) bool {
	base := r.base()
	_, whole := beneath(base, p.whole)
	_, split := beneath(base, p.split)
	return whole || split
}

// withoutParameters drops what follows a semicolon in each segment, as Java's servers do.
func withoutParameters(path string) string {
	segments := strings.Split(path, "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return strings.Join(segments, "/")
}

// allows asks that one route hold for every reading of a path.
func (r *Rule) allows(method string, p path) bool {
	base := r.base()
	whole, wholeOK := beneath(base, p.whole)
	split, splitOK := beneath(strings.ReplaceAll(base, "%2f", "/"), p.split)
	return wholeOK && splitOK && slices.ContainsFunc(r.Routes, func(route Route) bool {
		// The matcher wants a first segment.
		matches := func(rest string) bool {
			return doublestar.MatchUnvalidated("."+route.Path, "."+rest) &&
				doublestar.MatchUnvalidated("."+withoutParameters(route.Path), "."+withoutParameters(rest))
		}
		return slices.Contains(route.Methods, method) && matches(whole) && matches(split)
	})
}

// String lists what the rule allows.
func (r *Rule) String() string {
	var parts []string
	for _, route := range r.Routes {
		parts = append(parts, fmt.Sprintf("%s %s://%s%s%s", strings.Join(route.Methods, " or "), r.URL.Scheme, r.URL.Host, r.base(), route.Path))
	}
	return strings.Join(parts, ", ")
}
