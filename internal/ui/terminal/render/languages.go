package render

import (
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
)

// language is as much of a syntax as it takes to colour it. Chroma's own lexers
// would cost every start of iflow, in the sandbox too, some 25 ms.
type language struct {
	names    string
	comment  string
	keywords string
	// first are tried before the common rules.
	first []chroma.Rule
}

const (
	slashes = `//.*|/\*[\s\S]*?\*/`
	hash    = `(?<![^\s])#.*`
	// constants are keywords everywhere.
	constants = "true false null nil True False None"
)

func languages() []language {
	rule := func(pattern string, kind chroma.TokenType) chroma.Rule {
		return chroma.Rule{Pattern: pattern, Type: kind}
	}
	backquoted := rule("`[^`]*`", chroma.String)
	return []language{
		{"go golang", slashes, "break case chan const continue default defer else fallthrough for func go goto if import interface map package range return select struct switch type var",
			[]chroma.Rule{backquoted}},
		{"python py python3", hash, "and as assert async await break class continue def del elif else except finally for from global if import in is lambda match not or pass raise return try while with yield",
			[]chroma.Rule{rule(`"""[\s\S]*?"""|'''[\s\S]*?'''`, chroma.String)}},
		{"javascript js jsx mjs typescript ts tsx", slashes, "as async await break case catch class const continue default delete else enum export extends finally for from function if implements import in instanceof interface let new of return static switch this throw try type typeof undefined var void while yield",
			[]chroma.Rule{backquoted}},
		{"rust rs", slashes, "as async await break const continue crate dyn else enum fn for if impl in let loop match mod move mut pub ref return self Self static struct trait type unsafe use where while",
			[]chroma.Rule{rule(`'\w+\b(?!')`, chroma.Keyword)}},
		{"c h cpp c++ cc cs csharp java kotlin kt swift scala dart php", slashes, "abstract auto bool boolean break case catch char class const continue default do double else enum extends final float for fun func function if implements import int interface let long namespace new override package private protected public return sizeof static struct switch template this throw try typedef unsigned using val var virtual void while",
			[]chroma.Rule{rule(`^#\w+`, chroma.Keyword)}},
		{"ruby rb", hash, "begin case class def do else elsif end ensure if module require rescue return self unless when while yield", nil},
		{"sh bash shell zsh console dockerfile makefile", hash, "case do done elif else esac export fi for function if in local return then until while ARG CMD COPY ENTRYPOINT ENV FROM RUN WORKDIR",
			[]chroma.Rule{rule(`\\.`, chroma.Text), rule(`\$\w+|\$\{[^}\n]*\}`, chroma.NameFunction)}},
		{"sql", `--.*`, "", []chroma.Rule{rule(`(?i)\b(alter|and|as|by|create|delete|drop|from|group|having|index|insert|into|join|key|left|limit|not|null|on|or|order|primary|select|set|table|update|values|where|with)\b`, chroma.Keyword)}},
		{"json jsonc jsonl", slashes, "", []chroma.Rule{rule(`"(?:\\.|[^"\\\n])*"(?=\s*:)`, chroma.NameFunction)}},
		{"yaml yml toml ini", hash, "", []chroma.Rule{rule(`^\[.*\]$`, chroma.Keyword), rule(`[\w.-]+(?=:\s| ?=)`, chroma.NameFunction)}},
		{"html xml svg vue", `<!--[\s\S]*?-->`, "", []chroma.Rule{rule(`</?[\w:-]+|/?>`, chroma.Keyword)}},
		{"css scss", `/\*[\s\S]*?\*/`, "", []chroma.Rule{rule(`[\w-]+(?=:\s)`, chroma.NameFunction)}},
		{"diff patch", `^@@.*`, "", []chroma.Rule{rule(`^\+.*`, chroma.GenericInserted), rule(`^-.*`, chroma.GenericDeleted), rule(`^[^@\n].*`, chroma.Text)}},
	}
}

// lexers compile their patterns when they are first used.
var lexers = sync.OnceValue(func() map[string]chroma.Lexer {
	byName := map[string]chroma.Lexer{}
	for _, l := range languages() {
		lexer := chroma.Coalesce(chroma.MustNewLexer(&chroma.Config{}, l.rules))
		for name := range strings.FieldsSeq(l.names) {
			byName[name] = lexer
		}
	}
	return byName
})

func lexerFor(name string) chroma.Lexer { return lexers()[strings.ToLower(name)] }

func (l language) rules() chroma.Rules {
	return chroma.Rules{"root": slices.Concat(l.first, []chroma.Rule{
		{Pattern: l.comment, Type: chroma.Comment},
		{Pattern: `"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`, Type: chroma.String},
		{Pattern: chroma.Words(`\b`, `\b`, strings.Fields(l.keywords+" "+constants)...), Type: chroma.Keyword},
		{Pattern: `\d[\w.]*`, Type: chroma.Number},
		{Pattern: `\w+(?=\()`, Type: chroma.NameFunction},
		{Pattern: `\w+|[\s\S]`, Type: chroma.Text},
	})}
}
