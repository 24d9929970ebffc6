package commands

import (
	"context"
	"strings"
	"testing"
)

// echo shows what was asked of it, in a form that would be expanded if it were read again.
type echo struct{}

func (echo) Output(_ context.Context, script string) (string, error) {
	return "!{ran " + script + "}", nil
}
func (echo) Contents(_ context.Context, path string) (string, error) {
	return "@{read " + path + "}", nil
}

func TestExpand(t *testing.T) {
	for _, c := range []struct{ file, text, args, description, want string }{
		{"a.toml", `prompt = "Fix {{args}}."`, "!{x} @{y}", "", "Fix !{x} @{y}."},
		{"a.toml", "\ufeffdescription = 'D'\r\nprompt = '''\r\nOne\r\nTwo'''", "", "D", "One\nTwo"},
		{"a.toml", `prompt = "Go"`, "now", "", "Go\n\n/a now"},
		{"a.toml", `prompt = "!{awk '{print}' {{args}}}"`, "a; b", "", "!{ran awk '{print}' 'a; b'}"},
		{"a.toml", `prompt = "@{ docs/{{args}}.md }"`, "x", "", "@{read docs/x.md}"},
		{"a.toml", "prompt = '!`date`'", "", "", "!`date`"},
		{"a.md", "---\ndescription: \"D: e\"\nmodel: x\n---\nAt !`date`, say `hi!` or `no`", "", "D: e", "At !{ran date}, say `hi!` or `no`"},
		{"a.md", "---\ndescription: D: e\nargument-hint: [a] [b]\n---\nText", "", "D: e", "Text"},
		{"a.toml", `prompt = '!{git log {{args}} "{{args}}"}'`, "", "", `!{ran git log  ""}`},
		{"a.md", "Just this", "", "", "Just this"},
	} {
		command, err := Parse("a", c.file, []byte(c.text))
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
			continue
		}
		if got, err := command.Expand(t.Context(), c.args, echo{}); err != nil || got != c.want || command.Description != c.description {
			t.Errorf("%q: got %q, described as %q, %v; want %q", c.text, got, command.Description, err, c.want)
		}
	}
}

func TestBrokenFiles(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"a.toml", "description = 'D'", "no prompt"},
		{"a.toml", "\nprompt = 'open", "line 2"},
		{"a.toml", "prompt = ['a', 'b']", "line 1, column 10: prompt: expected a string"},
		{"a.toml", `prompt = "a\n!{echo {"`, "!{ on line 2"},
		{"a.md", "---\ndescription: D\nText", "no closing ---"},
		{"a.md", "\xc4\xe3\xba\xc3", "not UTF-8"},
	} {
		if _, err := Parse("a", c.file, []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}
