package policy

import (
	"strings"
	"testing"
)

func TestBrokenRules(t *testing.T) {
	good := rule("allow", 1, "commandPrefix = 'ls'")
	for fields, cause := range map[string]string{
		"commandRegex = '^rm(?! -i)'":             "lookaround",
		"argsPattern = {file_path = '.env'}":      "argsPattern: expected a string",
		"commandPrefix = []":                      "commandPrefix is empty",
		"commandPrefix = 'a'\ncommandRegex = 'a'": "only one of",
		"modes = ['fast']":                        `unknown approval mode "fast"`,
	} {
		rules, warnings, err := ParseRules("p.toml", []byte(good+rule("allow", 1, fields)), User)
		if err != nil || len(rules) != 1 || len(warnings) != 1 || !strings.HasPrefix(warnings[0], "p.toml:6: ") || !strings.Contains(warnings[0], cause) {
			t.Errorf("allow with %s: %d rules, %q, %v", fields, len(rules), warnings, err)
		}
		if _, _, err := ParseRules("p.toml", []byte(good+rule("deny", 1, fields)), User); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("deny with %s: %v", fields, err)
		}
	}
}

func TestBrokenFiles(t *testing.T) {
	for text, cause := range map[string]string{
		"[[rule]]\ndecision = allow":           "p.toml: line 2, column 12",
		"[[rules]]\ndecision = 'deny'":         "[[rule]]",
		"[[rule]]\nverdict = 'deny'":           "decision is missing",
		rule("block", 1, ""):                   `"block" is not`,
		rule("deny", 1000, ""):                 "0 to 999",
		"[[rule]]\ndecision = 'ask_user'":      "priority is missing",
		"version = 2\n" + rule("allow", 1, ""): "format version 2",
	} {
		if _, _, err := ParseRules("p.toml", []byte(text), User); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestRulesThatAreLeftOut(t *testing.T) {
	for _, tt := range []struct {
		text string
		tier Tier
	}{{rule("allow", 1, "commandPrefx = 'ls'"), User}, {"[[rule]]\ncommandPrefix = 'ls'", User}, {rule("allow", 1, ""), Extension}} {
		if rules, warnings, err := ParseRules("p.toml", []byte(tt.text), tt.tier); rules != nil || len(warnings) != 1 || err != nil {
			t.Errorf("%q: %v, %q, %v", tt.text, rules, warnings, err)
		}
	}
}

func TestADenialNamesItsRule(t *testing.T) {
	d := asking(t, Yolo, "# first\n\n"+rule("deny", 1, "deny_message = 'not here'")).Judge(command("make"))
	if d.Reason != "not here (the rule at p.toml:3)" {
		t.Errorf("got %q", d.Reason)
	}
}

func FuzzParseRules(f *testing.F) {
	f.Add(layered, "ShellTool(git * x)")
	f.Add("rule = [{decision = 'deny', priority = 1, toolAnnotations = {a = [1]}}]", "*")
	f.Fuzz(func(t *testing.T, text, entry string) {
		rules, _, _ := ParseRules("p.toml", []byte(text), User)
		p, _, _ := Policy{Mode: Plan}.With(rules...).WithList(Allowed, []string{entry}, User, "flag")
		expectLines(t, p, Deny, "make")
	})
}
