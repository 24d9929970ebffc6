package script

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// word is one argument.
type word struct {
	written string
	// value is without quotes. What the shell would compute stays as written.
	value    string
	computed bool
}

func readWord(source string, w *syntax.Word) word {
	out := word{written: text(source, w)}
	var value strings.Builder
	var read func(parts []syntax.WordPart, quoted bool)
	read = func(parts []syntax.WordPart, quoted bool) {
		for _, part := range parts {
			switch p := part.(type) {
			case *syntax.Lit:
				value.WriteString(unescape(p.Value, quoted))
			case *syntax.SglQuoted:
				literal, _ := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{p}}) // nothing in it can fail
				value.WriteString(literal)
			case *syntax.DblQuoted:
				read(p.Parts, true)
			default:
				value.WriteString(text(source, p))
				out.computed = true
			}
		}
	}
	read(w.Parts, false)
	out.value = value.String()
	out.computed = out.computed || hasBraces(w)
	return out
}

// hasBraces reports whether the shell would multiply the word, as it does {a,b}.
func hasBraces(w *syntax.Word) bool {
	var bare string
	for _, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			bare += lit.Value
		}
	}
	_, inside, _ := strings.Cut(bare, "{")
	return strings.Contains(inside, "}") && (strings.Contains(inside, ",") || strings.Contains(inside, ".."))
}

// unescape removes the backslashes that the shell would.
func unescape(s string, quoted bool) string {
	var out strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && (!quoted || strings.IndexByte("$`\"\\", s[i+1]) >= 0) {
			i++
		}
		out.WriteByte(s[i])
	}
	return out.String()
}

// plain writes the word with quotes only if it would fall apart without them.
func (w word) plain() string {
	if w.value == "" || strings.ContainsAny(w.value, " \t\n") || !w.computed && strings.ContainsAny(w.value, "|&;<>") {
		return w.written
	}
	return w.value
}

func join(words []word, spell func(word) string) string {
	spelled := make([]string, len(words))
	for i, w := range words {
		spelled[i] = spell(w)
	}
	return strings.Join(spelled, " ")
}

func asWritten(w word) string { return w.written }
