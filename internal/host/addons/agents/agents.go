// Package agents reads the files that define sub-agents, in the formats of iFlow CLI,
// Gemini CLI and Claude Code. [Parse] is the place to begin.
package agents

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/addons/matter"
	"iflow/internal/shared/hint"
)

const (
	usualTurns     = 100
	maxPromptBytes = 128 << 10
)

var (
	// limiting are the keys that take tools away.
	limiting = []string{"tools", "allowed-tools", "disallowed-tools", "allowed-mcps", "inherit-tools", "is-inherit-tools", "inherit-mcps", "is-inherit-mcps"}
	heeded   = append([]string{"name", "agent-type", "description", "when-to-use", "system-prompt", "max-turns", "timeout-mins", "kind"}, limiting...)
	// ignored are those that would give an agent a model, servers or permissions of its own.
	ignored = []string{"model", "temperature", "effort", "mcp-servers", "permission-mode", "skills", "hooks", "memory", "background", "isolation"}
)

// Agent is the definition of one. Its text is not safe to show as it is.
type Agent struct {
	Name, Description string
	// Origin is its file. A built-in one has none.
	Origin string
	// Prompt is its instructions.
	Prompt string
	// Only, unless it is nil, has the entries of a tool list for all that it may use. Never has those that it may not.
	Only, Never []string
	MaxTurns    int
	// Timeout is zero if it has no limit.
	Timeout time.Duration
	// Ignored are the keys that have no effect, and Lacking the tools that it names and that do not exist.
	Ignored, Lacking []string
}

var (
	//go:embed explorer.md
	explorerPrompt string
	//go:embed general.md
	generalPrompt string
)

// BuiltIn returns those that need no file.
func BuiltIn() []Agent {
	return []Agent{
		{Name: "explorer", Description: "Searches and reads the project to answer a question.", Prompt: explorerPrompt, MaxTurns: usualTurns,
			Only: []string{"read_file", "read_many_files", "list_directory", "glob", "grep_search"}},
		{Name: "general", Description: "Does a self-contained task with your tools.", Prompt: generalPrompt, MaxTurns: usualTurns},
	}
}

// peerNames are what other programs, and the skills written for them, call the built-in ones.
var peerNames = map[string]string{"explore": "explorer", "codebase_investigator": "explorer", "plan": "explorer", "general-purpose": "general", "generalist": "general"}

// Find returns the agent that a name means.
func Find(all []Agent, name string) (Agent, bool) {
	for _, name := range []string{name, peerNames[strings.ToLower(name)]} {
		if i := slices.IndexFunc(all, func(a Agent) bool { return strings.EqualFold(a.Name, name) }); i >= 0 {
			return all[i], true
		}
	}
	return Agent{}, false
}

// Parse reads the file at origin. Servers are the names of the MCP servers that there are.
// The warnings are of lines that it has passed over. A doubt about the agent's tools is an error,
// since it would otherwise get more of them than was meant.
func Parse(origin string, data []byte, servers []string) (a Agent, warnings []error, err error) {
	text, err := matter.Decode(data)
	if err != nil {
		return a, nil, err
	}
	doc, err := matter.Parse(text, slices.Concat(heeded, ignored, []string{"color", "display-name", "proactive"}))
	if err != nil {
		return a, nil, hint.Or(err, "begin it with ---, a line for name and one for description, and --- again")
	}
	a = Agent{Origin: origin, Prompt: strings.TrimSpace(doc.Get("system-prompt").Text() + "\n\n" + doc.Body)}
	a.Name = matter.Name(cmp.Or(doc.Get("agent-type", "name").Text(), strings.TrimSuffix(filepath.Base(origin), filepath.Ext(origin))))
	a.Description = matter.Summary(doc.Get("when-to-use", "description").Text())
	switch kind := doc.Get("kind"); {
	case kind.Text() == "remote":
		return a, nil, kind.Errorf("iflow has no remote agents")
	case a.Name == "":
		return a, nil, hint.Errorf("its name has no letter or digit").Try("give it one such as reviewer")
	case a.Description == "":
		return a, nil, cmp.Or(errors.Join(doc.Doubts(heeded)...), hint.Errorf("it has no description").Try("add a line of front matter that says when to use it"))
	case a.Prompt == "":
		return a, nil, hint.Errorf("it has no instructions").Try("write them after the front matter")
	case len(a.Prompt) > maxPromptBytes:
		return a, nil, fmt.Errorf("its instructions are longer than %d KiB", maxPromptBytes>>10)
	}
	if err := cmp.Or(errors.Join(doc.Doubts(limiting)...), a.readTools(doc, servers)); err != nil {
		return a, nil, err
	}
	warnings = a.mendSlips(doc.Get("disallowed-tools"))
	turns, badTurns := doc.Get("max-turns").Count(usualTurns)
	minutes, badMinutes := doc.Get("timeout-mins").Count(0)
	a.MaxTurns, a.Timeout = turns, time.Duration(minutes)*time.Minute
	for _, f := range doc.Fields {
		if matter.Among(f.Key, ignored) && f.Text() != "" && f.Text() != "inherit" {
			a.Ignored = append(a.Ignored, f.Key)
		}
	}
	return a, slices.DeleteFunc(slices.Concat(doc.Doubts(heeded), warnings, []error{badTurns, badMinutes}), func(err error) bool { return err == nil }), nil
}
