package policy

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/tomlerr"
)

// fileVersion is the newest format. A file need not state its version.
const fileVersion = 1

// table is a TOML table of any shape.
type table = map[string]any

// ParseRules reads a policy file, which is UTF-8. A broken rule that could only
// have allowed something is left out, with a warning. One that may have been
// meant to deny or ask is an error, and so is broken TOML.
func ParseRules(path string, text []byte, tier Tier) (rules []*Rule, warnings []string, err error) {
	var doc table
	if err := toml.Unmarshal(text, &doc); err != nil {
		return nil, nil, hint.Errorf("%s: %w", path, tomlerr.Explain(err)).Try("correct the TOML there")
	}
	if warnings, err = checkSections(path, doc); err != nil {
		return nil, nil, err
	}
	lines := ruleLines(text)
	for i, value := range asList(doc["rule"]) {
		origin := fmt.Sprintf("%s:%d", path, lines[min(i, len(lines)-1)])
		r, remark, err := parseRule(value)
		switch {
		case err != nil && mayRestrict(value):
			return nil, nil, hint.Errorf("%s: %s", origin, hint.Inline(err)).Try("correct the rule; iflow does not run without one that may be meant to deny")
		case err != nil:
			warnings = append(warnings, fmt.Sprintf("%s: %s; the rule is left out", origin, hint.Inline(err)))
		case tier == Extension && r.Outcome == Allow:
			warnings = append(warnings, origin+": an extension cannot allow calls; the rule is left out")
		default:
			r.Origin, r.Tier = origin, tier
			rules = append(rules, r)
			if remark != "" {
				warnings = append(warnings, origin+": "+remark)
			}
		}
	}
	return rules, warnings, nil
}

// checkSections looks at what a file has beside its rules.
func checkSections(path string, doc table) (warnings []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(doc)) {
		switch name {
		case "rule", "modes", "commands": // the last two are Gemini CLI's sandbox.toml
		case "version":
			if version, _ := doc[name].(int64); version > fileVersion {
				return nil, hint.Errorf("%s: format version %d is newer than this iflow reads", path, version).Try("use a later release")
			}
		case "safety_checker":
			warnings = append(warnings, path+": safety_checker tables are not run; the sandbox confines paths, and security.enableConseca has the model check calls")
		default:
			if strings.Contains(fmt.Sprint(doc[name]), "deny") {
				return nil, hint.Errorf("%s: %s is not a rule, yet it speaks of denial", path, name).Try("begin each rule with [[rule]]")
			}
			warnings = append(warnings, fmt.Sprintf("%s: %s is ignored; each rule begins with [[rule]]", path, name))
		}
	}
	return warnings, nil
}

func asList(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

// mayRestrict reports whether a broken rule has a decision other than "allow" or,
// having none, speaks of one.
func mayRestrict(value any) bool {
	if fields, ok := value.(table); ok && fields["decision"] != nil {
		return !strings.EqualFold(fmt.Sprint(fields["decision"]), "allow")
	}
	text := strings.ToLower(fmt.Sprint(value))
	return strings.Contains(text, "deny") || strings.Contains(text, "ask_user")
}

// ruleLines returns the line of each [[rule]], or just 1 if they are written in another way.
func ruleLines(text []byte) (lines []int) {
	var parser unstable.Parser
	parser.Reset(text)
	line, counted := 1, uint32(0)
	for parser.NextExpression() {
		if header := parser.Expression(); header.Kind == unstable.ArrayTable {
			if key := header.Key(); key.Next() && key.IsLast() && string(key.Node().Data) == "rule" {
				at := key.Node().Raw.Offset
				line, counted = line+bytes.Count(text[counted:at], []byte("\n")), at
				lines = append(lines, line)
			}
		}
	}
	if lines == nil {
		return []int{1}
	}
	return lines
}
