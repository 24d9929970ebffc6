package script

import (
	"path"
	"slices"
	"strings"
)

// command adds a simple command, and those that it runs.
func (r *reader) command(assigns, args []word) {
	all := slices.Concat(assigns, args)
	c := Command{Spellings: slices.Compact([]string{join(all, asWritten), join(all, word.plain)})}
	if len(args) == 0 {
		r.add(c)
		return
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
	c.Doubt = inner.doubt
	c.Wrapper = inner.transparent && len(assigns) == 0 && program == args[0].value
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
