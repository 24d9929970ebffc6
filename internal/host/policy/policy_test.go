package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/paths"
)

const allowAll = "[[rule]]\ntoolName = '*'\ndecision = 'allow'\npriority = 999\n"

func TestModes(t *testing.T) {
	for _, tt := range []struct {
		policy        Policy
		edit, command Outcome
		readOnly      bool
		instruction   string
	}{
		{Policy{Sandboxed: true}, Ask, Allow, true, "does not last"},
		{Policy{}, Ask, Ask, true, "Only the reading tools"},
		{Policy{Sandboxed: true, Interactive: true}, Ask, Ask, false, "is asked"},
		{Policy{Mode: AutoEdit, Sandboxed: true}, Allow, Ask, false, "commands will be denied"},
		{Policy{Mode: Plan, Sandboxed: true}, Deny, Deny, true, "plan mode"},
		{Policy{Mode: Plan}.With(parse(t, allowAll, Admin)...), Deny, Deny, true, "plan mode"},
		{Policy{Mode: Yolo}, Allow, Allow, false, "commands are approved"},
		// A rule that allows a change makes the workspace writable, so the rest must ask.
		{listed(t, Policy{Sandboxed: true}, Allowed, "ShellTool(npm test)"), Ask, Ask, false, "npm test"},
		{listed(t, Policy{Sandboxed: true}, Allowed, "write_file"), Allow, Ask, false, "write_file"},
		{Policy{Sandboxed: true}.With(parse(t, layered, User)...), Ask, Allow, true, "does not last"},
	} {
		p := tt.policy
		expect(t, p, Allow, onFile(t, "read_file", "a"))
		expect(t, p, tt.edit, onFile(t, "write_file", "a"))
		expect(t, p, tt.command, command("make > log"))
		if p.ReadOnlyWorkspace() != tt.readOnly || !strings.Contains(p.Instructions(), tt.instruction) {
			t.Errorf("%+v: read-only %t, %q", p, p.ReadOnlyWorkspace(), p.Instructions())
		}
	}
	expect(t, Policy{Sandboxed: true}, Ask, Call{Tool: "other", Effect: chat.Executes})
}

func TestOrderOfRules(t *testing.T) {
	allow, deny := rule("allow", 5, ""), rule("deny", 5, "")
	expectLines(t, asking(t, Default, allow+deny), Deny, "make")
	expectLines(t, asking(t, Default, rule("allow", 6, "")+deny), Allow, "make")
	expectLines(t, asking(t, Default, allow).With(parse(t, rule("deny", 999, ""), Project)...), Allow, "make")
	expectLines(t, asking(t, Default, allowAll).With(parse(t, rule("deny", 0, ""), Admin)...), Deny, "make")
	expectLines(t, asking(t, Default, rule("allow", 1, "interactive = false")), Ask, "make")
	expectLines(t, asking(t, Default, rule("allow", 1, "subagent = 'tester'")), Ask, "make")
}

func TestLists(t *testing.T) {
	everything := asking(t, Yolo, allowAll)
	p := listed(t, everything, Core, "ReadFileTool", "ShellTool(ls -l)", "run_shell_command(git)")
	expectLines(t, p, Allow, "ls -l /", "git status | git log")
	expectLines(t, p, Deny, "ls", "git status && rm x", "git log $(rm x)")
	expect(t, p, Allow, onFile(t, "read", "a"))
	expect(t, p, Deny, onFile(t, "write_file", "a"))
	if !p.Offers(ShellTool) || !p.Offers("read_background_output") || p.Offers("glob") {
		t.Error("the tools on offer are not those of coreTools")
	}
	expectLines(t, listed(t, Policy{}, Core, "shell"), Ask, "ls")

	p = listed(t, everything, Exclude, "ShellTool(rm -rf)", "search_file_content", "write")
	expectLines(t, p, Deny, "rm -rf x", "ls; /bin/rm  -rf x")
	expectLines(t, p, Allow, "rm x")
	if !p.Offers(ShellTool) || p.Offers("grep_search") || p.Offers("replace") {
		t.Error("the tools on offer are not those that excludeTools leaves")
	}

	p = listed(t, asking(t, Default, rule("deny", 1, "commandPrefix = 'ls /etc'")), Allowed, "shell(ls *)", "shell(gh issue view * --json title)", "write_file(docs/*)")
	p.Dir = paths.Real(t.TempDir())
	expectLines(t, p, Allow, "ls", "ls -l", "gh issue view 7 --json title")
	expectLines(t, p, Ask, "lsof", "gh issue view 7", "gh issue view 7; make --json title")
	expectLines(t, p, Deny, "ls /etc")
	expect(t, p, Allow, onFile(t, "write_file", "docs/a"))
	expect(t, p, Ask, onFile(t, "write_file", "docs/../a"))
	expectLines(t, listed(t, Policy{Mode: Yolo}, Confirm, "shell(git push)"), Ask, "git push")

	if _, warnings, _ := p.WithList(Exclude, []string{"ShellTol", "web_fetch"}, User, "here"); len(warnings) != 1 || !strings.Contains(warnings[0], ShellTool) {
		t.Errorf("warnings: %q", warnings)
	}
	if _, _, err := p.WithList(Exclude, []string{"ShellTool(rm"}, User, "here"); err == nil {
		t.Error("an open bracket was accepted")
	}
}

func linked(t *testing.T, links map[string]string) string {
	dir := paths.Real(t.TempDir())
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Skip(err)
		}
	}
	return dir
}

func TestAPathIsJudgedByWhereItLeads(t *testing.T) {
	p := asking(t, Default, `
[[rule]]
toolName = "read_file"
argsPattern = '"file_path":"secrets/'
decision = "deny"
priority = 1
[[rule]]
toolName = "write_file"
argsPattern = '"file_path":"docs'
decision = "allow"
priority = 1`)
	p.Dir = linked(t, map[string]string{"innocent": "secrets/key", "docs.md": "main.go"})
	expect(t, p, Deny, onFile(t, "read_file", "secrets/key"), onFile(t, "ReadFileTool", filepath.Join(p.Dir, "a/../secrets/key")), onFile(t, "read_file", "innocent"))
	expect(t, p, Allow, onFile(t, "read_file", "main.go"), onFile(t, "write_file", "docs/a.md"))
	expect(t, p, Ask, onFile(t, "write_file", "docs.md"))
}

func TestNoRuleOrModeAllowsEditingSettings(t *testing.T) {
	p := asking(t, Yolo, allowAll)
	p.Dir = linked(t, map[string]string{"alias": ".iflow/settings.json"})
	expect(t, p, Ask, onFile(t, "write_file", ".iflow/settings.json"), onFile(t, "replace", "./.gemini/settings.json"), onFile(t, "write_file", "alias"))
	expect(t, p, Deny, onFile(t, "write_file", ".iflow/policies/a.toml"), onFile(t, "write_file", ".IFLOW/settings.json"))
	expect(t, p, Allow, onFile(t, "write_file", "settings.json"), onFile(t, "read_file", ".iflow/settings.json"))
}

func TestMCPNames(t *testing.T) {
	call := Call{Tool: "click", Server: "web", Effect: chat.Executes, Annotations: map[string]any{"readOnlyHint": true}}
	for fields, want := range map[string]Outcome{
		"toolName = 'mcp_*'": Allow, "toolName = 'mcp_web_*'": Allow, "toolName = 'web__click'": Allow, "mcpName = '*'": Allow,
		"mcpName = 'web'\ntoolName = ['click']": Allow, "toolAnnotations = {readOnlyHint = true}": Allow,
		"mcpName = 'db'": Ask, "toolName = 'mcp_db_*'": Ask, "toolName = 'click'": Ask, "toolAnnotations = {readOnlyHint = false}": Ask,
	} {
		p := asking(t, Default, "[[rule]]\ndecision = 'allow'\npriority = 1\n"+fields)
		expect(t, p, want, call)
		expectLines(t, p, Ask, "make")
	}
}

func TestApprovalsAreNarrow(t *testing.T) {
	p := asking(t, Default, layered)
	p.Dir = paths.Real(t.TempDir())
	file := filepath.Join(t.TempDir(), "policies", "saved.toml")
	for range 2 {
		must(t, p.Approval(command("git status && ./build.sh 'a b'")).Save(file))
		must(t, p.Approval(onFile(t, "write_file", "a.go")).Save(file))
	}
	text, err := os.ReadFile(file)
	must(t, err)
	saved := parse(t, string(text), User)
	if len(saved) != 2 {
		t.Fatalf("saved:\n%s", text)
	}
	next := p.With(saved...)
	expect(t, next, Allow, command("./build.sh 'a b'"), command("./build.sh c"), onFile(t, "write_file", "./a.go"))
	expect(t, next, Ask, command("./build.sh2"), command("./buildxsh 'a b'"), onFile(t, "write_file", "a.go2"), onFile(t, "write_file", "b/a.go"))

	for _, c := range []Call{command("make > f"), command("$X"), command("rm $X"), onFile(t, "write_file", ".iflow/settings.json")} {
		if p.Approval(c) != nil {
			t.Errorf("%q can be approved for good", c.Subject)
		}
	}
	if asking(t, Yolo, layered).Approval(command("git commit")) != nil {
		t.Error("an answer can override a rule that asks")
	}
}
