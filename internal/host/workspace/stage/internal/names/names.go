// Package names reads a name as the most careless file system would.
package names

import (
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"iflow/internal/shared/lazy"
)

// padding is what Windows drops from the end of each element: dots, blanks and a stream's name.
var padding = lazy.Regexp(`([^/])[. ]*(?::[^/]*)?(/|$)`)

// Fold gives the same text for all the spellings that some file system takes for one name.
func Fold(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		name = cases.Fold().String(norm.NFKD.String(strings.ToUpper(strings.Map(visible, name))))
	}
	if ends := name + "/"; strings.Contains(ends, "./") || strings.Contains(ends, " /") || strings.Contains(name, ":") {
		name = padding().ReplaceAllString(name, "$1$2")
	}
	return strings.ToLower(name)
}

// visible drops the characters that HFS+ does.
func visible(r rune) rune {
	if unicode.Is(unicode.Cf, r) {
		return -1
	}
	return r
}

// Git reports whether an element of a name could be taken for ".git".
func Git(name string) bool {
	for element := range strings.SplitSeq(Fold(name), "/") {
		if element == ".git" || element == "git~1" {
			return true
		}
	}
	return false
}
