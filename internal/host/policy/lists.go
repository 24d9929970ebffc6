package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"iflow/internal/shared/hint"
)

// List is one of the settings that name tools.
type List string

// The lists. Core and Exclude hold against every rule.
const (
	Core    List = "coreTools"
	Exclude List = "excludeTools"
	Confirm List = "tools.confirmationRequired"
	Allowed List = "allowedTools"
)

// The priorities of the other two among the rules of their tier, as in Gemini CLI.
const (
	confirmPriority = 350
	allowedPriority = 300
)

// trustedPriority puts a trusted server beneath both of those.
const trustedPriority = 200

// TrustingServer returns the policy with every tool of an MCP server allowed.
func (p Policy) TrustingServer(name, origin string) Policy {
	return p.With(&Rule{Outcome: Allow, Tier: User, Priority: trustedPriority, Origin: origin, list: "mcpServers", server: name})
}

// WithList returns the policy with the entries of a list, each a tool's name with
// perhaps a command or path in brackets: "ShellTool(git diff)". A nil list sets
// nothing. The warnings are of names that look mistyped.
func (p Policy) WithList(list List, entries []string, tier Tier, origin string) (_ Policy, warnings []string, err error) {
	if entries == nil {
		return p, nil, nil
	}
	rules := []*Rule{}
	for _, entry := range entries {
		r, err := parseEntry(entry)
		if err != nil {
			return p, nil, hint.Errorf("%s: %s: %w", origin, list, err).Try("write a tool's name, or run_shell_command(git status)")
		}
		if near := mistyped(r.tools[0]); near != "" {
			warnings = append(warnings, fmt.Sprintf("%s: %s: %s is not a built-in tool; did you mean %s?", origin, list, r.tools[0], near))
		}
		r.list, r.Origin, r.Tier = list, origin, tier
		switch r.Outcome = Allow; list {
		case Core:
			if r.names(ShellTool) { // with the tools that watch its background jobs
				rules = append(rules, &Rule{Outcome: Allow, Tier: User, Origin: origin, list: r.list, tools: []string{"list_background_processes", "read_background_output"}})
			}
		case Exclude:
			r.Outcome = Deny
		case Confirm:
			r.Outcome, r.Priority = Ask, confirmPriority
		case Allowed:
			r.Priority = allowedPriority
		}
		rules = append(rules, r)
	}
	switch list {
	case Core:
		p.core = rules
	case Exclude:
		p.excluded = slices.Concat(p.excluded, rules)
	default:
		p = p.With(rules...)
	}
	return p, warnings, nil
}

func parseEntry(entry string) (*Rule, error) {
	name, rest, narrowed := strings.Cut(strings.TrimSpace(entry), "(")
	inside, closed := strings.CutSuffix(rest, ")")
	name, inside = strings.TrimSpace(name), singleSpaced(inside)
	if name == "" || narrowed && (!closed || inside == "") {
		return nil, fmt.Errorf("%q is not an entry", entry)
	}
	r := &Rule{tools: toolNames(name)}
	if !narrowed || inside == "*" {
		return r, nil
	}
	end := "$"
	if r.names(ShellTool) {
		// A command may have more arguments in any case.
		inside, end = strings.TrimSuffix(strings.TrimSuffix(inside, " *"), ":*"), "( |$)"
		if !strings.Contains(inside, "*") {
			r.prefixes = []string{inside}
			return r, nil
		}
	}
	wild, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(inside), `\*`, ".*") + end)
	r.subject = &pattern{inside, wild, wild}
	return r, err
}

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

// mistyped returns the built-in tool whose name is nearly name, if any.
func mistyped(name string) (near string) {
	if builtInNames(name) != nil || strings.Contains(name, "*") {
		return ""
	}
	for alias, names := range aliases() {
		if len(alias) > 6 && levenshtein.Distance(strings.ToLower(name), alias, nil) <= 2 {
			near = max(near, names[0])
		}
	}
	return near
}
