package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"iflow/agent/tools"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/patch"
	"iflow/internal/shared/paths"
)

// The tools that the policy knows by name.
const (
	ShellTool     = "run_shell_command"
	WriteTool     = "write_file"
	ReplaceTool   = "replace"
	PatchTool     = "apply_patch"
	FetchTool     = "web_fetch"
	SearchTool    = "web_search"
	EnterPlanTool = "enter_plan_mode"
	ExitPlanTool  = "exit_plan_mode"
	MemoryTool    = "save_memory"
	AskTool       = "ask_user"
	AgentTool     = "invoke_agent"
	SkillTool     = "activate_skill"
)

func isPlanTool(tool string) bool { return tool == EnterPlanTool || tool == ExitPlanTool }

// Call is a tool call as the host understands it.
type Call struct {
	// Tool is a built-in tool's current name, or a server's own name for its tool.
	Tool   string
	Effect chat.Effect
	// Subject is the command, path or pattern that the call is about.
	Subject string
	// Args are the arguments as JSON values, under their current names.
	Args map[string]any

	// Server and Annotations describe an MCP tool.
	Server      string
	Annotations map[string]any
	// Aliases are further names by which a rule may know an add-on tool.
	Aliases []string
	// Agent is the sub-agent that made the call, if one did.
	Agent string
}

// Understand reads a call from the transcript. A tool that is not built in is
// taken to be able to do anything.
func Understand(call chat.Call) (Call, error) {
	intent, err := tools.Understand(call)
	if !errors.Is(err, tools.ErrUnknownTool) {
		return Call{Tool: intent.Tool, Effect: intent.Effect, Subject: intent.Subject, Args: intent.Args}, err
	}
	return Call{Tool: call.Name, Effect: chat.Executes}.WithArgs(call.Args)
}

// WithArgs returns the call with the arguments that the model wrote.
func (c Call) WithArgs(args string) (Call, error) {
	if c.Args = nil; strings.TrimSpace(args) == "" {
		return c, nil
	}
	err := json.Unmarshal([]byte(args), &c.Args)
	return c, err
}

// Reserved reports whether a name is that of a built-in tool, in any spelling.
func Reserved(name string) bool { return builtInNames(name) != nil }

// Names returns the names that iflow and its peers give the call's tool, the
// usual one first, and the looser words for it.
func (c Call) Names() (names, loose []string) {
	if c.Server != "" {
		return []string{"mcp_" + c.Server + "_" + c.Tool, "mcp__" + c.Server + "__" + c.Tool, c.Server + "__" + c.Tool}, append([]string{c.Tool}, c.Aliases...)
	}
	for alias, tools := range aliases() {
		if alias != c.Tool && slices.Contains(tools, c.Tool) {
			loose = append(loose, alias)
		}
	}
	slices.Sort(loose)
	return []string{c.Tool}, append(loose, c.Aliases...)
}

// JSON returns the arguments as argsPattern sees them: compact, with sorted keys.
func (c Call) JSON() string { return Compact(c.Args) }

// IndentedJSON returns the arguments for a person to read.
func (c Call) IndentedJSON() string {
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(c.JSON()), "", "  ") // it is JSON
	return out.String()
}

// Compact writes plain data as JSON on one line. It leaves <, > and & as they are, for
// the rules and hooks that search the text.
func Compact(value any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSuffix(out.String(), "\n")
}

// jsonWith returns the arguments with one of them changed.
func (c Call) jsonWith(name, value string) string {
	args := map[string]any{}
	maps.Copy(args, c.Args)
	args[name] = value
	return Compact(args)
}

func (c Call) builtIn() bool { return c.Server == "" && len(builtInNames(c.Tool)) > 0 }

func (c Call) is(tool string) bool { return c.Server == "" && c.Tool == tool }

// path returns the argument that names a built-in tool's file or folder, if any.
func (c Call) path() (name, value string) {
	for _, name := range []string{"file_path", "dir_path"} {
		if value, ok := c.Args[name].(string); ok && c.builtIn() {
			return name, value
		}
	}
	return "", ""
}

// view is a form in which a rule's pattern may recognize a call.
type view struct {
	subject, args string
	// guise marks a form that can be forbidden, but not allowed.
	guise bool
}

// views returns the forms of a call that is not a command. Only where its path
// really leads can allow it; how it is spelled can forbid it too.
func (p Policy) views(c Call) []view {
	name, written := c.path()
	if name == "" {
		return []view{{subject: c.Subject, args: c.JSON()}}
	}
	named := paths.From(p.Dir, written)
	target := tools.Target(named)
	var views []view
	for i, path := range []string{target, p.relative(target), named, p.relative(named), written} {
		path = filepath.ToSlash(path)
		if !slices.ContainsFunc(views, func(v view) bool { return v.subject == path }) {
			views = append(views, view{path, c.jsonWith(name, path), i > 1})
		}
	}
	return views
}

func (p Policy) relative(path string) string {
	if rel, err := filepath.Rel(p.Dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

// Place is a kind of file that the sandbox cannot write, or cannot see.
type Place int

// The places. The host itself carries out a call on a plan or on settings.
const (
	Elsewhere    Place = iota
	PlanFile           // a Markdown file in [Policy.Plans]
	SettingsFile       // the project's settings.json
	configFolder       // anything else in its .iflow or .gemini
)

// Place says which kind of file a call is about. A patch is about one only if
// it writes that file and nothing else.
func (p Policy) Place(c Call) Place {
	if files := c.PatchedFiles(); len(files) == 1 && files[0].Op != patch.Delete {
		c = files[0].Replace
	}
	name, written := c.path()
	if name != "file_path" || p.Dir == "" {
		return Elsewhere
	}
	named := paths.From(p.Dir, written)
	if filepath.Dir(named) == p.Plans && filepath.Ext(named) == ".md" {
		return PlanFile
	}
	for _, path := range []string{tools.Target(named), named} {
		rel := filepath.ToSlash(p.relative(path))
		folder, rest, _ := strings.Cut(rel, "/")
		switch _, obeyed := rules.SettingsFolder(folder); {
		case !obeyed:
		case rest == "settings.json" && slices.Contains(rules.SettingsFolders, folder) && path == tools.Target(path):
			return SettingsFile
		default:
			return configFolder
		}
	}
	return Elsewhere
}
