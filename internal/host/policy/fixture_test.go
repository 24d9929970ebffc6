package policy

import (
	"fmt"
	"testing"

	"iflow/internal/shared/chat"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rule writes a rule for the shell.
func rule(decision string, priority int, more string) string {
	return fmt.Sprintf("[[rule]]\ntoolName = 'run_shell_command'\ndecision = '%s'\npriority = %d\n%s\n", decision, priority, more)
}

// layered allows looking at a repository, asks before a commit even in yolo, and
// denies switching the machine off.
var layered = rule("allow", 100, `commandPrefix = ["git status", "git log", "echo"]`) +
	rule("ask_user", 900, `commandPrefix = "git commit"`+"\nmodes = ['yolo']") +
	rule("deny", 999, `commandRegex = "^(shutdown|reboot)"`)

func parse(t testing.TB, text string, tier Tier) []*Rule {
	t.Helper()
	rules, warnings, err := ParseRules("p.toml", []byte(text), tier)
	if err != nil || warnings != nil {
		t.Fatal(err, warnings)
	}
	return rules
}

func asking(t testing.TB, mode Mode, rules string) Policy {
	return Policy{Mode: mode, Interactive: true}.With(parse(t, rules, User)...)
}

func listed(t testing.TB, p Policy, list List, entries ...string) Policy {
	t.Helper()
	p, _, err := p.WithList(list, entries, User, "settings.json:1")
	must(t, err)
	return p
}

func command(line string) Call {
	return Call{Tool: ShellTool, Effect: chat.Executes, Subject: line, Args: map[string]any{"command": line}}
}

func onFile(t testing.TB, tool, path string) Call {
	t.Helper()
	call, err := Understand(chat.Call{Name: tool, Args: Compact(map[string]string{"path": path, "content": "x", "old_string": "a", "new_string": "b"})})
	must(t, err)
	return call
}

func expect(t testing.TB, p Policy, want Outcome, calls ...Call) {
	t.Helper()
	for _, c := range calls {
		if got := p.Judge(c); got.Outcome != want || want != Allow && got.Reason == "" {
			t.Errorf("%s mode, %s %.100q: got %s (%s), want %s", p.Mode, c.Tool, c.Subject, got.Outcome, got.Reason, want)
		}
	}
}

func expectLines(t testing.TB, p Policy, want Outcome, lines ...string) {
	t.Helper()
	for _, line := range lines {
		expect(t, p, want, command(line))
	}
}
