package render

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// kind is what a token is coloured as.
type kind int

const (
	ordinary kind = iota
	comment
	keyword
	literal
	number
	symbol
	added
	removed
)

// rule is a pattern with one group, which is the token. The rest of a match is its context.
type rule struct {
	pattern string
	kind    kind
}

// lexer tries a language's rules, in order, as one pattern.
type lexer struct {
	pattern  *regexp.Regexp
	rules    []rule
	keywords []string
}

// lexers are found by a language's name or file extension, and made when first used.
var lexers = sync.OnceValue(func() map[string]func() lexer {
	byName := map[string]func() lexer{}
	for _, l := range languages() {
		made := sync.OnceValue(l.lexer)
		for name := range strings.FieldsSeq(l.names) {
			byName[name] = made
		}
	}
	return byName
})

func (l language) lexer() lexer {
	rules := slices.Concat(l.first, []rule{
		{l.comment, comment},
		{`("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')`, literal},
		{`(\d[\w.]*)`, number},
		{`(\w+)\(`, symbol},
		{`(\w+)`, ordinary},
	})
	var patterns []string
	for _, r := range rules {
		patterns = append(patterns, "(?m:"+r.pattern+")")
	}
	return lexer{regexp.MustCompile(strings.Join(patterns, "|")), rules, strings.Fields(l.keywords + " " + constants)}
}

// tokens yields all of text, piece by piece.
func (l lexer) tokens(text string) iter.Seq2[kind, string] {
	return func(yield func(kind, string) bool) {
		done := 0
		for _, match := range l.pattern.FindAllStringSubmatchIndex(text, -1) {
			groups := match[2:]
			at := slices.IndexFunc(groups, func(position int) bool { return position >= 0 })
			k, start, end := l.rules[at/2].kind, groups[at], groups[at+1]
			if slices.Contains(l.keywords, text[start:end]) {
				k = keyword
			}
			if k == ordinary {
				continue
			}
			if !yield(ordinary, text[done:start]) || !yield(k, text[start:end]) {
				return
			}
			done = end
		}
		yield(ordinary, text[done:])
	}
}
