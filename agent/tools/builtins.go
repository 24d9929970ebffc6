package tools

import (
	"context"
	"embed"
	"encoding/json"
	"slices"
	"strings"

	"iflow/agent/tools/internal/param"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/patch"
)

// builtins lists the tools, each with the names that earlier versions of
// Gemini CLI and iFlow CLI gave it.
func builtins() []tool {
	return []tool{
		define[readFile]("read_file", chat.Reads, "ReadFileTool", "read"),
		define[writeFile]("write_file", chat.Edits, "WriteFileTool", "write", "create", "save"),
		define[replace]("replace", chat.Edits, "EditTool", "edit", "edit_file"),
		define[applyPatch]("apply_patch", chat.Edits),
		define[listDirectory]("list_directory", chat.Reads, "LSTool", "ls", "list"),
		define[glob]("glob", chat.Reads, "GlobTool"),
		define[grepSearch]("grep_search", chat.Reads, "GrepTool", "RipGrepTool", "search_file_content", "grep", "search"),
		define[readManyFiles]("read_many_files", chat.Reads, "ReadManyFilesTool"),
		define[runShellCommand]("run_shell_command", chat.Executes, "ShellTool", "shell", "bash"),
		define[listBackgroundProcesses]("list_background_processes", chat.Reads),
		define[readBackgroundOutput]("read_background_output", chat.Reads),
		define[webFetch]("web_fetch", chat.Reads, "WebFetchTool"),
		define[writeTodos]("write_todos", chat.Reads, "WriteTodosTool"),
		define[saveMemory]("save_memory", chat.Reads, "MemoryTool"),
		define[enterPlanMode]("enter_plan_mode", chat.Reads, "EnterPlanModeTool"),
		define[exitPlanMode]("exit_plan_mode", chat.Reads, "ExitPlanModeTool"),
		define[askUser]("ask_user", chat.Reads, "AskUserTool"),
	}
}

// A request is the arguments of one call, as a struct that package param can fill.
type request interface {
	// subject says, for people, what the call is about.
	subject() string
	// run does the work. With an error it may return the text that it has so far.
	run(ctx context.Context, s *Set) (chat.Result, error)
}

// A validator is a request that has rules beyond those that its tags state.
type validator interface {
	validate() error
}

type tool struct {
	name    string
	aliases []string
	effect  chat.Effect
	schema  func() json.RawMessage
	parse   func(args string) (request, error)
}

func define[R request](name string, effect chat.Effect, aliases ...string) tool {
	return tool{name: name, aliases: aliases, effect: effect, schema: param.Schema[R], parse: parse[R]}
}

func parse[R request](args string) (request, error) {
	req, err := param.Decode[R](args)
	if v, ok := request(req).(validator); ok && err == nil {
		err = v.validate()
	}
	return req, err
}

func (t tool) answersTo(name string) bool {
	same := func(known string) bool { return strings.EqualFold(known, name) }
	return same(t.name) || slices.ContainsFunc(t.aliases, same)
}

//go:embed *.md
var descriptions embed.FS

func (t tool) declaration() chat.Tool {
	description, err := descriptions.ReadFile(t.name + ".md")
	if err != nil {
		panic(err) // the binary was built without it
	}
	declared := chat.Tool{Name: t.name, Description: strings.TrimSpace(string(description)), Parameters: t.schema()}
	if t.name == "apply_patch" {
		declared.Grammar = patch.Grammar
	}
	return declared
}

// suits reports whether a model is told of the tool. It gets the one way to edit
// that it was trained on, but may call the other, as an earlier model has.
func (t tool) suits(model chat.ModelTraits) bool {
	if model.Patches {
		return t.name != "replace"
	}
	return t.name != "apply_patch"
}
