package policy

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"iflow/agent/tools"
)

// Tier is where a rule comes from. Any rule of a higher tier beats all of a lower.
type Tier int

// The tiers. The built-in one is the approval modes themselves.
const (
	BuiltIn Tier = iota + 1
	Extension
	Project
	User
	Admin
)

func (t Tier) String() string {
	return [...]string{BuiltIn: "default", Extension: "extension", Project: "project", User: "user", Admin: "admin"}[t]
}

// Rule gives an outcome to the calls that it matches. It does not change once made.
type Rule struct {
	Outcome  Outcome
	Tier     Tier
	Priority int
	// Origin is the file and line, or the setting.
	Origin string
	// Modes are those in which it applies. None means all.
	Modes []Mode

	// list is the tool list that the rule is an entry of, if any.
	list List
	// tools are current names, or end in a wildcard. None means all.
	tools       []string
	server      string
	agent       string
	annotations map[string]any
	interactive *bool

	// At most one of these narrows the rule to some of a tool's calls.
	prefixes []string
	subject  *pattern
	args     *regexp.Regexp

	allowRedirection bool
	message          string
}

// pattern matches a command from its start, or another tool's subject anywhere.
type pattern struct {
	written            string
	anchored, anywhere *regexp.Regexp
}

// String describes the calls that the rule matches.
func (r *Rule) String() string {
	text := strings.Join(r.tools, ", ")
	if text == "" {
		text = "*"
	}
	if r.server != "" {
		text += " of " + r.server
	}
	switch {
	case r.prefixes != nil:
		text += "(" + strings.Join(r.prefixes, " | ") + ")"
	case r.subject != nil:
		text += "(" + r.subject.written + ")"
	case r.args != nil:
		text += " with " + r.args.String()
	}
	if r.Modes != nil {
		text += " in " + strings.Trim(fmt.Sprint(r.Modes), "[]")
	}
	return text
}

// List returns the tool list that the rule is an entry of, if any.
func (r *Rule) List() List { return r.list }

// Narrow reports whether the rule matches only some of a tool's calls.
func (r *Rule) Narrow() bool { return r.prefixes != nil || r.subject != nil || r.args != nil }

func (r *Rule) inForce(p Policy) bool {
	return (r.Modes == nil || slices.Contains(r.Modes, p.Mode)) && (r.interactive == nil || *r.interactive == p.Interactive)
}

// covers reports whether the rule is about the call's tool.
func (r *Rule) covers(c Call) bool {
	if r.server != "" && (c.Server == "" || r.server != "*" && r.server != c.Server) || r.agent != "" && r.agent != c.Agent {
		return false
	}
	for key, want := range r.annotations {
		if !reflect.DeepEqual(c.Annotations[key], want) {
			return false
		}
	}
	if r.tools == nil {
		return true
	}
	if r.server == "" && r.knows(c) {
		return true
	}
	if c.Server == "" || r.server != "" {
		return r.names(c.Tool)
	}
	return r.names("mcp_"+c.Server+"_"+c.Tool) || r.names(c.Server+"__"+c.Tool) || r.names("mcp__"+c.Server+"__"+c.Tool)
}

// knows reports whether the rule has an alias of an add-on tool, without a
// wildcard: "read_*" was not written with a server's tools in mind. A restriction
// also holds under the tool's bare name, which a clash may have taken from it.
func (r *Rule) knows(c Call) bool {
	return slices.ContainsFunc(r.tools, func(name string) bool {
		return slices.Contains(c.Aliases, name) || r.Outcome != Allow && name == c.Tool && !Reserved(name)
	})
}

func (r *Rule) names(tool string) bool {
	return slices.ContainsFunc(r.tools, func(name string) bool {
		start, wild := strings.CutSuffix(name, "*")
		return name == tool || wild && strings.HasPrefix(tool, start)
	})
}

// matches reports whether the rule's pattern, if it has one, fits a view.
func (r *Rule) matches(views []view, command bool) bool {
	return slices.ContainsFunc(views, func(v view) bool {
		switch {
		case v.guise && r.Outcome == Allow:
			return false
		case r.prefixes != nil:
			return slices.ContainsFunc(r.prefixes, func(prefix string) bool { return begins(v.subject, prefix) })
		case r.subject != nil && command:
			return r.subject.anchored.MatchString(v.subject)
		case r.subject != nil:
			return r.subject.anywhere.MatchString(v.subject)
		}
		return r.args == nil || r.args.MatchString(v.args)
	})
}

// begins reports whether text starts with the whole words of prefix, or with a
// prefix that ends in a folder's slash.
func begins(text, prefix string) bool {
	rest, ok := strings.CutPrefix(text, prefix)
	return ok && (rest == "" || rest[0] == ' ' || strings.HasSuffix(prefix, "/"))
}

// AllowsChanges reports whether the rule can allow an edit, or a command that
// does more than read.
func (r *Rule) AllowsChanges() bool {
	switch {
	case r.Outcome != Allow:
		return false
	case r.covers(Call{Tool: WriteTool}), r.covers(Call{Tool: ReplaceTool}), r.covers(Call{Tool: PatchTool}):
		return true
	}
	return r.covers(Call{Tool: ShellTool}) &&
		(r.prefixes == nil || r.allowRedirection || slices.ContainsFunc(r.prefixes, func(prefix string) bool { return !alwaysReads(prefix) }))
}

// aliases maps each spelling of a built-in tool, in lower case, to its name.
var aliases = sync.OnceValue(func() map[string][]string {
	names := map[string][]string{}
	for _, spellings := range append(tools.Spellings(), []string{SearchTool, "google_web_search", "WebSearchTool"}, []string{AgentTool}, []string{SkillTool}) {
		for _, spelling := range spellings {
			names[strings.ToLower(spelling)] = spellings[:1:1]
		}
	}
	names["write"] = []string{WriteTool, ReplaceTool} // as in iFlow CLI
	return names
})

func builtInNames(spelling string) []string { return aliases()[strings.ToLower(spelling)] }

// toolNames returns the current names for what a rule or list calls a tool.
func toolNames(spelling string) []string {
	if names := builtInNames(spelling); names != nil {
		return names
	}
	return []string{spelling}
}
