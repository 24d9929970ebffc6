package agents

import (
	"cmp"
	"slices"
	"strings"

	"iflow/internal/host/addons/matter"
	"iflow/internal/host/policy"
	"iflow/internal/shared/hint"
)

// readTools works out Only and Never.
func (a *Agent) readTools(doc matter.Document, servers []string) error {
	for _, entry := range doc.Get("disallowed-tools").List() {
		if name, _, _ := strings.Cut(entry, "("); strings.HasSuffix(name, " ") {
			entry = strings.TrimSpace(name) // what follows may be a remark, so all of the tool goes
		}
		a.Never = append(a.Never, entry) // as well, in case it is a server's own name for a tool
		a.Never = append(a.Never, policy.Translate(entry)...)
	}
	field := doc.Get("tools", "allowed-tools")
	named, limited := field.List(), field.Key != ""
	if doc.Get("agent-type").Key != "" && doc.Get("tools").Key == "" {
		var err error
		if named, limited, err = inherit(doc, named); err != nil {
			return err
		}
	}
	if !limited {
		return policy.CheckEntries(a.Never)
	}
	for _, entry := range named {
		if known := policy.Translate(entry); known != nil && servesAny(known[0], servers) {
			a.Only = append(a.Only, known...)
		} else {
			a.Lacking = append(a.Lacking, entry)
		}
	}
	switch {
	case a.Only != nil:
		return policy.CheckEntries(slices.Concat(a.Only, a.Never))
	case field.Key == "":
		return hint.Errorf("it inherits no tool, and names none that exists").Try("add allowed-tools")
	case a.Lacking == nil:
		return hint.Or(field.Errorf("it names no tool"), "name some, or remove the line to give it all")
	}
	return hint.Or(field.Errorf("none of its tools exists: %.300s", strings.Join(a.Lacking, ", ")), "name some that /tools lists, or add the MCP server")
}

// mendSlips looks at the tools that the agent is to lack and that do not exist. A slip there would
// leave it the tool, so it lacks the one that seems to be meant, and the user is told.
func (a *Agent) mendSlips(field matter.Field) (warnings []error) {
	for _, entry := range a.Never {
		if policy.Translate(entry) != nil {
			continue
		}
		a.Lacking = append(a.Lacking, entry)
		if meant := policy.Translate(policy.Misspelt(entry)); meant != nil {
			a.Never = append(a.Never, meant...)
			warnings = append(warnings, field.Errorf("there is no tool %.60q, so it is taken to mean %s", entry, strings.Join(meant, " and ")))
		}
	}
	return warnings
}

// inherit follows iFlow CLI, where the lists add to what is inherited, and so limit an agent only if it inherits less than all.
func inherit(doc matter.Document, tools []string) (named []string, limited bool, err error) {
	builtIn, badTools := doc.Get("inherit-tools", "is-inherit-tools").Bool(true)
	servers, badServers := doc.Get("inherit-mcps", "is-inherit-mcps").Bool(true)
	if named = tools; builtIn || slices.Contains(tools, "*") {
		named = policy.BuiltInTools()
	}
	// With no tool of its own, "all servers" would count as one that exists.
	if servers && named != nil {
		named = append(named, "mcp_*")
	}
	for _, server := range doc.Get("allowed-mcps").List() {
		named = append(named, "mcp__"+server)
	}
	return named, !builtIn || !servers, cmp.Or(badTools, badServers)
}

// servesAny reports whether an entry is a built-in tool's, or may be that of one of the servers.
func servesAny(entry string, servers []string) bool {
	rest, ofServer := strings.CutPrefix(entry, "mcp_")
	rest = strings.TrimPrefix(rest, "_")
	return !ofServer || slices.ContainsFunc(servers, func(server string) bool { return strings.HasPrefix(rest, "*") || strings.HasPrefix(rest, server+"_") })
}
