package search

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Glob is a pattern for slash-separated relative paths. The zero Glob is not valid.
type Glob struct {
	pattern string
	// base is the directory that holds every match, with a slash, or is empty.
	base          string
	caseSensitive bool
}

// CompileGlob parses a pattern with *, ?, [a-z], {a,b} and **.
func CompileGlob(pattern string, caseSensitive bool) (Glob, error) {
	g := Glob{caseSensitive: caseSensitive}
	g.pattern = g.fold(strings.TrimPrefix(filepath.ToSlash(pattern), "./"))
	if !doublestar.ValidatePattern(g.pattern) {
		return Glob{}, fmt.Errorf("%q is not a valid glob; close its brackets and braces, or escape them with a backslash", pattern)
	}
	if base, _ := doublestar.SplitPattern(g.pattern); base != "." {
		g.base = base + "/"
	}
	return g, nil
}

// CompileFilter is [CompileGlob] for a pattern that narrows a search. As in an
// ignore file, one without a slash applies at any depth, and one that names a
// directory covers what is in it.
func CompileFilter(pattern string) (Glob, error) {
	pattern = strings.TrimSuffix(pattern, "/")
	if !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	return CompileGlob(strings.TrimSuffix(pattern, "/**")+"/**", false)
}

func (g Glob) fold(s string) string {
	if g.caseSensitive {
		return s
	}
	return strings.ToLower(s)
}

// Match reports whether name fits the pattern, or is spelled exactly like it,
// as "pages/[id].tsx" may be.
func (g Glob) Match(name string) bool {
	name = g.fold(name)
	return name == g.pattern || doublestar.MatchUnvalidated(g.pattern, name)
}

// MayMatchBelow reports whether a directory is worth entering.
func (g Glob) MayMatchBelow(dir string) bool {
	dir = g.fold(dir) + "/"
	if !strings.Contains(g.pattern, "**") && strings.Count(dir, "/") > strings.Count(g.pattern, "/") {
		return false
	}
	return strings.HasPrefix(dir, g.base) || strings.HasPrefix(g.base, dir)
}
