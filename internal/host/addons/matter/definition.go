package matter

// This file has what skills and sub-agents have in common.

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
)

const (
	maxNameChars    = 64
	maxSummaryChars = 1024
)

// Name returns a name as one word that can follow a slash.
func Name(written string) string {
	words := strings.FieldsFunc(written, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
	return fmt.Sprintf("%.*s", maxNameChars, strings.Join(words, "-"))
}

// Summary returns a description as one line, short enough to go with every request.
func Summary(written string) string {
	return fmt.Sprintf("%.*s", maxSummaryChars, strings.Join(strings.Fields(strings.ReplaceAll(written, `\n`, " ")), " "))
}

// Meant returns the one of keys that a field's is a slip for, if any.
func (f Field) Meant(keys []string) string {
	for _, key := range keys {
		if near := 1 + len(key)/8; !Among(f.Key, keys) && levenshtein.Distance(Bare(f.Key), Bare(key), nil) <= near {
			return key
		}
	}
	return ""
}

// Doubts are about the fields that were probably meant to have an effect, and have none.
// Other keys that are not among those heeded are common, and belong to other programs.
func (d Document) Doubts(heeded []string) (doubts []error) {
	for _, f := range d.Fields {
		if meant := f.Meant(heeded); meant != "" {
			doubts = append(doubts, f.Errorf("there is no such field; did you mean %s?", meant))
		}
	}
	for _, f := range d.buried {
		if Among(f.Key, heeded) && d.Get(f.Key).Key == "" {
			doubts = append(doubts, f.Errorf("something stands before the field, so it does not count; begin the line with its name"))
		}
	}
	for _, f := range d.Repeated() {
		if Among(f.Key, heeded) {
			doubts = append(doubts, f.Errorf("the field is given twice, and the first counts"))
		}
	}
	return doubts
}
