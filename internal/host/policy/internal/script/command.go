package script

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// command adds a simple command, and those that it runs.
func (r *reader) command(assigns, args []word) {
	all := slices.Concat(assigns, args)
	c := Command{Spellings: slices.Compact([]string{join(all, asWritten), join(all, word.plain)})}
	if len(args) == 0 {
		r.add(c)
		return
	}
	for _, w := range args {
		if len(assigns) == 0 {
			c.Words = append(c.Words, w.value)
		}
		c.Globs, c.MayBeOption = c.Globs || w.globs, c.MayBeOption || w.globs && strings.IndexAny(w.value, "*?[-") == 0
	}
	program := path.Base(args[0].value)
	bare := slices.Concat([]word{{written: program, value: program}}, args[1:])
	for _, guise := range [][]word{args, bare, withoutGitOptions(bare)} {
		if spelled := join(guise, word.plain); !slices.Contains(c.Spellings, spelled) && !slices.Contains(c.Guises, spelled) {
			c.Guises = append(c.Guises, spelled)
		}
	}
	bare = withoutGitOptions(bare)
	if i := slices.IndexFunc(bare, func(w word) bool { return w.computed }); i > 0 {
		c.Open = join(bare[:i], word.plain)
	}
	if args[0].computed || program != "[" && strings.ContainsAny(args[0].value, "*?[") {
		c.Doubt = "the program's name is computed"
		r.add(c)
		return
	}
	inner := unwrap(program, args[1:])
	c.Doubt, c.Runs = inner.doubt, inner.commands != nil || inner.script != ""
	c.Wrapper = inner.transparent && len(assigns) == 0 && program == args[0].value && !slices.ContainsFunc(inner.own(args), word.multiplies)
	r.add(c)
	for _, words := range inner.commands {
		n := max(0, slices.IndexFunc(words, func(w word) bool { return !strings.Contains(w.value, "=") }))
		r.nested(func() { r.command(words[:n], words[n:]) })
	}
	if inner.script != "" {
		r.nested(func() { r.script(inner.script) })
	}
}

// withoutGitOptions makes "git -C dir push" into "git push".
func withoutGitOptions(args []word) []word {
	if args[0].value != "git" {
		return args
	}
	rest := args[1:]
	for len(rest) > 1 && strings.HasPrefix(rest[0].value, "-") {
		if slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree", "--namespace"}, rest[0].value) {
			rest = rest[1:]
		}
		rest = rest[1:]
	}
	return slices.Concat(args[:1], rest)
}

// word is one argument.
type word struct {
	written string
	// value is without quotes. What the shell would compute stays as written.
	value    string
	computed bool
	globs    bool
	// splits means that what is computed may become several words.
	splits bool
}

// multiplies reports whether the shell may make more than one word of it.
func (w word) multiplies() bool { return w.globs || w.splits }

func readWord(source string, w *syntax.Word) word {
	out := word{written: text(source, w)}
	var value strings.Builder
	var read func(parts []syntax.WordPart, quoted bool)
	read = func(parts []syntax.WordPart, quoted bool) {
		for _, part := range parts {
			switch p := part.(type) {
			case *syntax.Lit:
				value.WriteString(unescape(p.Value, quoted))
				out.globs = out.globs || !quoted && strings.ContainsAny(p.Value, "*?[")
			case *syntax.SglQuoted:
				literal, _ := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{p}}) // nothing in it can fail
				value.WriteString(literal)
			case *syntax.DblQuoted:
				read(p.Parts, true)
			default:
				value.WriteString(text(source, p))
				out.computed, out.splits = true, out.splits || !quoted || strings.Contains(text(source, p), "@")
			}
		}
	}
	read(w.Parts, false)
	out.value = value.String()
	if hasBraces(w) {
		out.computed, out.splits = true, true
	}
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
