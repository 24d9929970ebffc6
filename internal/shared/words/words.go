// Package words converts between a line as a shell would read it and its words.
package words

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"
)

// Split reads quotes, "~" and the variables in env. It runs nothing: a command
// substitution is an error.
func Split(line string, env []string) ([]string, error) {
	variables := expand.ListEnviron(env...)
	return shell.Fields(line, func(name string) string { return variables.Get(name).String() })
}

// Join writes words so that they can be pasted into a shell.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; word == "" || strings.ContainsFunc(word, special) {
			quoted[i], _ = syntax.Quote(word, syntax.LangBash) // fails on NUL, which no argument can hold
		}
	}
	return strings.Join(quoted, " ")
}

func special(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && !strings.ContainsRune("-_=,./:@+%", r)
}
