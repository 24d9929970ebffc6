package tools

import (
	"errors"
	"slices"

	"iflow/agent/tools/internal/param"
	"iflow/agent/tools/internal/workspace"
	"iflow/internal/shared/chat"
)

// ErrUnknownTool means that a name is not that of a built-in tool.
var ErrUnknownTool = errors.New("not a built-in tool")

// Intent is what a call asks for. A host works it out from its own transcript,
// with the code that will run the call, so the two cannot read it differently.
type Intent struct {
	Tool    string
	Effect  chat.Effect
	Subject string
	// Args holds the arguments under their current names, as JSON values.
	// Those that are unknown, empty or the default are left out.
	Args map[string]any
}

// Understand reads a call of a built-in tool. It touches nothing.
func Understand(call chat.Call) (Intent, error) {
	all := builtins()
	i := slices.IndexFunc(all, func(t tool) bool { return t.answersTo(call.Name) })
	if i < 0 {
		return Intent{}, ErrUnknownTool
	}
	req, err := all[i].parse(call.Args)
	if err != nil {
		return Intent{}, err
	}
	return Intent{all[i].name, all[i].effect, req.subject(), param.Encode(req)}, nil
}

// Spellings returns all the names of each built-in tool, the current one first.
func Spellings() (names [][]string) {
	for _, t := range builtins() {
		names = append(names, append([]string{t.name}, t.aliases...))
	}
	return names
}

// Target returns where the file tools take an absolute path to lead, whether or
// not its end exists.
func Target(path string) string {
	if resolved, err := workspace.RealPath(path); err == nil {
		return resolved
	}
	return path
}
