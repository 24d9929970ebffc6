package agents

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"iflow/internal/host/policy"
)

func parse(frontMatter string) (Agent, []error, error) {
	return Parse("/agents/file.md", []byte("---\n"+frontMatter+"\n---\nWork.\n"), []string{"docs"})
}

// offered returns which of a few tools an agent has.
func offered(a Agent) (names string) {
	list := policy.Policy{}.ToolList(a.Only, a.Never)
	for _, tool := range []policy.Call{{Tool: "read_file"}, {Tool: "replace"}, {Tool: "apply_patch"}, {Tool: "run_shell_command"}, {Tool: "find", Server: "docs"}, {Tool: "invoke_agent"}} {
		if list.Offers(tool) {
			names += tool.Tool[:4] + " "
		}
	}
	return strings.TrimSpace(names)
}

func TestToolsInEachFormat(t *testing.T) {
	const all, iflow = "read repl appl run_ find", "agent-type: a\n"
	for frontMatter, want := range map[string]string{
		"":                                  all,
		"tools: *":                          all,
		"tools: Read, Grep, KillShell":      "read",
		"tools: Read Edit":                  "read repl appl",
		"tools: Read，Bash(git log *)":       "read run_",
		"tools: [read_file, 'mcp_docs_*']":  "read find",
		"tools:\n- read_file\n- mcp__docs":  "read find",
		"tools:\n\t- read_file":             "read",
		"Tools : Read # only\nversion: 1.0": "read",
		"allowed-tools: Read":               "read",
		"disallowedTools: Edit, mcp__docs":  "read run_",

		iflow + "allowed-tools: Read":                                        all,
		iflow + "allowed-tools:\nmodel:":                                     all,
		iflow + "allowed-tools: *\ninherit-mcps: false":                      "read repl appl run_",
		iflow + "allowedTools: [Read]\nisInheritTools: false":                "read find",
		iflow + "is-inherit-tools: no\ninherit-mcps: no\nallowed-mcps: docs": "find",
	} {
		a, warnings, err := parse("description: Does things.\n" + frontMatter)
		if got := offered(a); got != want || err != nil || len(warnings) > 0 {
			t.Errorf("%q: got %q, want %q; %v %v", frontMatter, got, want, warnings, err)
		}
	}
}

func TestADoubtAboutToolsNeverGivesAll(t *testing.T) {
	for frontMatter, want := range map[string]string{
		"tools: Teleport, mcp__gone__find":    "line 3: tools: none of its tools exists: Teleport, mcp__gone__find",
		"tools: []":                           "line 3: tools: it names no tool",
		"tools:":                              "line 3: tools: it names no tool",
		"tools:\n  read: true":                "none of its tools exists",
		"tool: Read":                          "line 3: tool: there is no such field; did you mean tools?",
		"tools: Read\ntools: Bash":            "line 4: tools: the field is given twice",
		"tools: Bash(git":                     "is not an entry",
		"agent-type: a\ninherit-tools: false": "inherits no tool",
		"agent-type: a\ninherit-tools: nope":  `line 4: inherit-tools: "nope" is neither true nor false`,
		" tools: Read":                        "line 3: tools: something stands before the field",
		"color: red\n\u200btools: Read":       "line 4: tools: something stands before the field",
		"kind: remote":                        "no remote agents",
	} {
		a, _, err := parse("description: Does things.\n" + frontMatter)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q and %v, want %q", frontMatter, a.Only, err, want)
		}
	}
}

func TestALooseListGivesNoMoreThanWasMeant(t *testing.T) {
	for frontMatter, want := range map[string]string{
		"tools: Read, Bash (git diff)":            "read_file run_shell_command(git diff)",
		"tools:\n\t- Read\n\t# - Write\n\t- Grep": "read_file grep_search",
		"tools: Bash(git add: *) # :( not Write":  "run_shell_command(git add: *)",
		"tools: Read; `Grep`":                     "read_file grep_search",
	} {
		if a, _, err := parse("description: Does things.\n" + frontMatter); strings.Join(a.Only, " ") != want || err != nil {
			t.Errorf("%q: got %q and %v, want %q", frontMatter, a.Only, err, want)
		}
	}
	for _, list := range []string{"Edit; Bash", "`Edit`, `Bash`", "Edit (always), Bash", "\n- Edit (always)\n- Bash"} {
		if a, _, err := parse("description: Does things.\ndisallowedTools: " + list); offered(a) != "read find" || err != nil {
			t.Errorf("without %q it has %q, %v", list, offered(a), err)
		}
	}
}

func TestAMisspeltToolToLackIsTakenAway(t *testing.T) {
	right, warnings, err := parse("description: Does things.\ndisallowedTools: Edit, Bash, mcp__docs, NotebookEdit, LSP, Task, a_servers_tool")
	if offered(right) != "read" || len(warnings) != 0 || err != nil {
		t.Errorf("spelt right, it has %q, %v, %v", offered(right), warnings, err)
	}
	a, warnings, err := parse("description: Does things.\ndisallowedTools: Eidt, Bash, mcp__docs")
	if offered(a) != offered(right) || !slices.Equal(a.Lacking, []string{"Eidt"}) || !strings.Contains(fmt.Sprint(warnings), `no tool "Eidt", so it is taken to mean`) || err != nil {
		t.Errorf("with a slip, it has %q and lacks %q, %v, %v", offered(a), a.Lacking, warnings, err)
	}
}

func TestADescriptionThatIsNotYAML(t *testing.T) {
	a, warnings, err := parse("name: Code Reviewer\ndescription: Use it when: code is new. Examples:\n<example>\nContext: a change\nuser: \"look\"\n</example>\n" +
		"tools: Read\nmodel: gpt-4\nmax_turns: many")
	if want := `Use it when: code is new. Examples: <example> Context: a change user: "look" </example>`; a.Description != want || a.Name != "Code-Reviewer" || err != nil {
		t.Errorf("got %q: %q, %v", a.Name, a.Description, err)
	}
	if offered(a) != "read" || !slices.Equal(a.Ignored, []string{"model"}) || a.MaxTurns != usualTurns || !strings.HasPrefix(fmt.Sprint(errors.Join(warnings...)), "line 10: max_turns:") {
		t.Errorf("got %+v, %v", a, warnings)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("description: a: b\ntools: [Read, *]\nallowed-mcps: &a [*a]")
	f.Add("agent-type: a\nwhen-to-use: >-\n  x\ninherit-tools: false\nallowed-tools: Bash(ls *)")
	f.Fuzz(func(t *testing.T, frontMatter string) {
		a, _, err := parse(frontMatter)
		if err == nil && (strings.ContainsAny(a.Name+a.Description, "\n") || a.Only != nil && len(a.Only) == 0 || strings.Contains(offered(a), "invo")) {
			t.Errorf("got %+v", a)
		}
	})
}
