package render

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"

	"charm.land/lipgloss/v2"
)

// maxHighlighted bounds the time that colouring can take.
const maxHighlighted = 64 << 10

// Code highlights text in a language. Long lines are broken, and no space is lost.
func Code(t *Theme, language, text string, width int) []string {
	return t.code(lipgloss.Style{}, language, text, width)
}

func (t *Theme) code(base lipgloss.Style, language, text string, width int) (lines []string) {
	lexer, known := lexers()[strings.ToLower(language)]
	if !known || len(text) > maxHighlighted {
		return Verbatim(base, text, width)
	}
	var styled strings.Builder
	for kind, token := range lexer().tokens(Clean(strings.TrimSuffix(text, "\n"))) {
		styled.WriteString(strings.Join(paint(t.styleOf(kind).Inherit(base), strings.Split(token, "\n")), "\n"))
	}
	for line := range strings.SplitSeq(styled.String(), "\n") {
		lines = append(lines, breakStyled(line, width)...)
	}
	return lines
}

func (t *Theme) styleOf(k kind) lipgloss.Style {
	switch k {
	case comment:
		return t.Muted
	case keyword:
		return t.keyword
	case literal:
		return t.literal
	case number:
		return t.number
	case symbol:
		return t.Accent
	case added:
		return t.Good
	case removed:
		return t.Bad
	}
	return lipgloss.Style{}
}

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

// language is as much of a syntax as it takes to colour it. Chroma's lexers
// would cost every start of iflow, in the sandbox too, some 25 ms.
type language struct {
	names    string
	comment  string
	keywords string
	// first are tried before the common rules.
	first []rule
}

const (
	slashes = `(//.*|/\*[\s\S]*?(?:\*/|\z))`
	hash    = `(?:^|\s)(#.*)`
	// constants are keywords everywhere.
	constants = "true false null nil True False None"
)

func languages() []language {
	backquoted := rule{"(`[^`]*`)", literal}
	return []language{
		{"go golang", slashes, "break case chan const continue default defer else fallthrough for func go goto if import interface map package range return select struct switch type var",
			[]rule{backquoted}},
		{"python py python3", hash, "and as assert async await break class continue def del elif else except finally for from global if import in is lambda match not or pass raise return try while with yield",
			[]rule{{`("""[\s\S]*?"""|'''[\s\S]*?''')`, literal}}},
		{"javascript js jsx mjs typescript ts tsx", slashes, "as async await break case catch class const continue default delete else enum export extends finally for from function if implements import in instanceof interface let new of return static switch this throw try type typeof undefined var void while yield",
			[]rule{backquoted}},
		{"rust rs", slashes, "as async await break const continue crate dyn else enum fn for if impl in let loop match mod move mut pub ref return self Self static struct trait type unsafe use where while",
			[]rule{{`('\w')`, literal}, {`('\w+)`, keyword}}},
		{"c h cpp c++ cc cs csharp java kotlin kt swift scala dart php", slashes, "abstract auto bool boolean break case catch char class const continue default do double else enum extends final float for fun func function if implements import int interface let long namespace new override package private protected public return sizeof static struct switch template this throw try typedef unsigned using val var virtual void while",
			[]rule{{`(^#\w+)`, keyword}}},
		{"ruby rb", hash, "begin case class def do else elsif end ensure if module require rescue return self unless when while yield", nil},
		{"sh bash shell zsh console dockerfile makefile", hash, "case do done elif else esac export fi for function if in local return then until while ARG CMD COPY ENTRYPOINT ENV FROM RUN WORKDIR",
			[]rule{{`(\\.)`, ordinary}, {`(\$\w+|\$\{[^}\n]*\})`, symbol}}},
		{"sql", `(--.*)`, "", []rule{{`(?i)\b(alter|and|as|by|create|delete|drop|from|group|having|index|insert|into|join|key|left|limit|not|null|on|or|order|primary|select|set|table|update|values|where|with)\b`, keyword}}},
		{"json jsonc jsonl", slashes, "", []rule{{`("(?:\\.|[^"\\\n])*") *:`, symbol}}},
		{"yaml yml toml ini", hash, "", []rule{{`(^\[.*\]$)`, keyword}, {`([\w.-]+)(?::\s| ?=)`, symbol}}},
		{"html xml svg vue", `(<!--[\s\S]*?-->)`, "", []rule{{`(</?[\w:-]+|/?>)`, keyword}}},
		{"css scss", `(/\*[\s\S]*?\*/)`, "", []rule{{`([\w-]+):\s`, symbol}}},
		{"diff patch", `(^@@.*)`, "", []rule{{`(^\+.*)`, added}, {`(^-.*)`, removed}, {`(^[^@\n].*)`, ordinary}}},
	}
}
