package words

// This file is about words that a person has typed.

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
)

// First parts a line at its first white space. Quotes mean nothing to it.
func First(line string) (word, rest string) {
	if i := strings.IndexFunc(line, unicode.IsSpace); i >= 0 {
		return line[:i], strings.TrimSpace(line[i:])
	}
	return line, ""
}

// Meant returns the name that a word is, or is a slip for: a letter is wrong, or two in a long
// name, or two have changed places. It is strict, since "test" is no slip for "trust".
func Meant(word string, names []string) string {
	if slices.Contains(names, word) {
		return word
	}
	letters := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	for _, name := range names {
		if len(word) > 2*len(name)+1 { // and may be a whole file
			continue
		}
		distance := levenshtein.Distance(word, name, nil)
		if distance <= max(1, len(name)/4) || distance == 2 && slices.Equal(letters(word), letters(name)) {
			return name
		}
	}
	return ""
}
