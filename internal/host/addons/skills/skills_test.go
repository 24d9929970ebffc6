package skills

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	const usual = "notes: Writes notes. [] true true"
	for text, want := range map[string]string{
		"---\nname: notes\ndescription: Writes notes.\n---\nGo.":               usual,
		"\ufeff\r\n---\r\ndescription:\r\n  Writes\r\n  notes.\r\n--- \r\nGo.": usual,
		"# Writes notes.\n\nGo.": usual,
		"---\ndescription: 'Writes notes.'\nmetadata:\n  name: other\n---\nGo.":        usual,
		"---\ndescription: Use: now\nallowed-tools: Bash(git add:*) WebFetch\n---\nGo": "notes: Use: now [run_shell_command(git add:*) web_fetch] true true",
		"---\nallowed-tools: Bash (git log *)\n---\nGo.":                               "notes: Go. [run_shell_command(git log *)] true true",
		"---\nname: a/b c\ndisable-model-invocation: true\n---\nGo.":                   "a-b-c: Go. [] false true",
		"---\ndisable-model-invocation: ja\nuser-invocable: false\n---\nGo.":           `notes: Go. [] false false line 2: disable-model-invocation: "ja" is neither true nor false`,
		"---\ndescriptoon: Writes notes.\n---\nGo.":                                    "notes: Go. [] true true line 2: descriptoon: there is no such field; did you mean description?",
		"\n---\nname: notes\nGo.":                                                      "the front matter that begins on line 2 has no closing ---",
		"---\nname: notes\n---\n":                                                      "it has no instructions",
		"---\nname: caf\xe9\n---\nGo.":                                                 "it is not UTF-8",
	} {
		s, warnings, err := Parse("/skills/notes/SKILL.md", []byte(text))
		got := strings.TrimSuffix(fmt.Sprintf("%s: %s %v %t %t %v", s.Name, s.Description, s.Allowed, s.ForModel, s.ForUser, errors.Join(warnings...)), " <nil>")
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), "\n")
		}
		if got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestIgnoredKeysAreKept(t *testing.T) {
	s, _, _ := Parse("/skills/notes/SKILL.md", []byte("---\ncontext: fork\nlicense: MIT\n---\nGo."))
	if !slices.Equal(s.Ignored, []string{"context"}) {
		t.Errorf("got %q", s.Ignored)
	}
}
