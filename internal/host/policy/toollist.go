package policy

// This file is about the tools that skills and sub-agents name.

import (
	"maps"
	"slices"
	"strings"

	"iflow/agent/tools"
	"iflow/internal/shared/words"
)

// peerTools has the names that only Claude Code or iFlow CLI's agent files give a tool.
var peerTools = map[string]string{
	"notebookread": "read_file", "image_read": "read_file", "multiedit": ReplaceTool, "multi_edit": ReplaceTool, "powershell": ShellTool,
	"bashoutput": "read_background_output", "taskoutput": "read_background_output", "readbashoutput": "read_background_output",
	"readcommandoutput": "read_background_output", "webfetch": FetchTool, "websearch": SearchTool, "todowrite": "write_todos",
	"todo_write": "write_todos", "skill": SkillTool,
}

// BuiltInTools returns the current names of the tools that are no server's.
func BuiltInTools() []string {
	names := []string{SearchTool, SkillTool}
	for _, spellings := range tools.Spellings() {
		names = append(names, spellings[0])
	}
	return names
}

// Translate returns the entries of a tool list that stand for one in a skill or an agent's file.
// It returns none for a tool that iflow lacks, and does not know which servers there are.
func Translate(entry string) (entries []string) {
	name, rest, narrowed := strings.Cut(strings.TrimSpace(entry), "(")
	if name = strings.TrimSpace(name); narrowed {
		rest = "(" + rest
	}
	switch lower := strings.ToLower(name); {
	case peerTools[lower] != "":
		return []string{peerTools[lower] + rest}
	case strings.HasPrefix(name, "mcp__") && strings.Count(name, "__") == 1: // a whole server
		return []string{strings.TrimSuffix(name, "*") + "__*"}
	case name == "*", strings.HasPrefix(name, "mcp_"):
		return []string{name + rest}
	}
	for _, tool := range builtInNames(name) {
		entries = append(entries, tool+rest)
	}
	return entries
}

// Misspelt returns the tool that an entry, which [Translate] does not know, seems to be a slip for.
func Misspelt(entry string) (meant string) {
	name, _, _ := strings.Cut(entry, "(")
	if len(name) < len("read") { // LSP is a tool of its own, and no slip for ls
		return ""
	}
	known := slices.Concat(slices.Sorted(maps.Keys(aliases())), slices.Sorted(maps.Keys(peerTools)))
	return words.Meant(strings.ToLower(name), known)
}

// CheckEntries says what is wrong with the entries of a tool list, if anything.
func CheckEntries(entries []string) error {
	for _, entry := range entries {
		if _, err := parseEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

// Allowing returns rules that allow what some entries name, unless any rule of the user's says otherwise.
func Allowing(entries []string, origin string) ([]*Rule, error) {
	p, _, err := Policy{}.WithList(Allowed, entries, BuiltIn, origin)
	return p.rules, err
}

// A ToolList is what a sub-agent has. It approves nothing: the run's policy judges what it lets through.
type ToolList struct{ limit Policy }

// NotForAgents are the tools that need the user or the main conversation.
var NotForAgents = []string{AgentTool, AskTool, MemoryTool, EnterPlanTool, ExitPlanTool}

// ToolList returns that of an agent. If only is nil, it has all tools but those in never.
// The entries must have passed [CheckEntries].
func (p Policy) ToolList(only, never []string) ToolList {
	limit := Policy{Mode: Yolo, Dir: p.Dir, coreBindsAll: true}
	limit, _, _ = limit.WithList(Core, only, User, "")
	limit, _, _ = limit.WithList(Exclude, slices.Concat(never, NotForAgents), User, "")
	return ToolList{limit}
}

// Offers reports whether the agent has a tool, for some calls at least.
func (l ToolList) Offers(tool Call) bool {
	if tool.is(PatchTool) {
		return l.limit.offersPatches()
	}
	return l.limit.OffersAddon(tool)
}

// Permits reports whether a call is surely within the list.
func (l ToolList) Permits(c Call) bool { return l.limit.Judge(c).Outcome == Allow }
