package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"iflow/internal/shared/chat"
)

// shortTool is how a tool is declared to a model with a small context.
type shortTool struct {
	description string
	// params are the parameters that the model hears of, in the order to write them.
	params []string
	// attended is set if the tool is of use only with a person at the terminal.
	attended bool
}

var shortTools = map[string]shortTool{
	"read_file":  {description: "Read a file. Call this first to fix or change a file.", params: []string{"file_path", "start_line"}},
	"write_file": {description: "Create a new file that does not exist yet.", params: []string{"file_path", "content"}},
	"replace": {description: "Edit a file that you have read. old_string is whole lines from it, and new_string takes their place.",
		params: []string{"file_path", "old_string", "new_string"}},
	"apply_patch": {description: "Edit files. The input is:\n*** Begin Patch\n*** Update File: PATH\n@@\n context\n-old line\n+new line\n*** End Patch",
		params: []string{"input"}},
	"list_directory":    {description: "List a directory. The project is \".\".", params: []string{"dir_path"}},
	"grep_search":       {description: "Find which files hold a word, or a regular expression.", params: []string{"pattern"}},
	"run_shell_command": {description: "Run a bash command in the project.", params: []string{"command"}},
	"exit_plan_mode":    {description: "In plan mode, ask the user to approve the plan that you wrote.", params: []string{"plan_filename"}, attended: true},
}

// forSmallModel keeps the few tools that the work needs, and shortens them.
// The tools and parameters that it leaves out still work if they are called.
func forSmallModel(declared []chat.Tool, attended bool) []chat.Tool {
	var kept []chat.Tool
	for _, tool := range declared {
		if short, ok := shortTools[tool.Name]; ok && (attended || !short.attended) {
			tool.Description, tool.Parameters = short.description, bareSchema(tool.Parameters, short.params)
			kept = append(kept, tool)
		}
	}
	return kept
}

// bareSchema reduces a built-in tool's schema to the names and types of params.
func bareSchema(schema json.RawMessage, params []string) json.RawMessage {
	var full struct {
		Properties map[string]struct{ Type string }
		Required   []string
	}
	if err := json.Unmarshal(schema, &full); err != nil {
		panic(err) // package tools made it
	}
	// It is written by hand because a map would lose the order.
	var properties, required []string
	for _, name := range params {
		properties = append(properties, fmt.Sprintf(`%q:{"type":%q}`, name, full.Properties[name].Type))
		if slices.Contains(full.Required, name) {
			required = append(required, fmt.Sprintf("%q", name))
		}
	}
	return fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":[%s]}`, strings.Join(properties, ","), strings.Join(required, ","))
}
