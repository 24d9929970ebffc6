package terminal

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

// command is one slash command. Help and completion follow from it.
type command struct {
	// names are its name and then its aliases.
	names, usage, about string
	// run may block, print and ask. args is the rest of the line.
	run func(a *app, ctx context.Context, args string) error
	// words are the subcommands to complete.
	words string
	// urgent commands do not wait for the work in hand, and so must leave a.cfg() alone.
	// One that looks is urgent once there is a task, unless it has arguments.
	urgent, looks bool
	// modest ones give way to a custom command of the same name.
	modest bool
}

// commands returns iflow's own, and then the custom ones.
func (a *app) commands() []command {
	if custom := a.custom.Load(); custom != nil {
		own := slices.DeleteFunc(builtins(), func(own command) bool {
			return slices.ContainsFunc(*custom, func(c command) bool { return own.isCalled(c.names) })
		})
		return append(own, *custom...)
	}
	return builtins()
}

// readCommands leaves out a custom command that has the name of a built-in one.
func (a *app) readCommands() {
	var custom []command
	for _, c := range a.task.Load().Commands() {
		if !isReserved(c.Name) {
			custom = append(custom, command{names: c.Name, about: cmp.Or(c.Description, "From "+a.tilde(c.Origin)),
				run: func(a *app, ctx context.Context, args string) error {
					return a.converse(ctx, strings.TrimSpace("/"+c.Name+" "+args))
				}})
		}
	}
	a.custom.Store(&custom)
}

// isReserved reports whether a name is that of a built-in command that cannot be replaced.
func isReserved(name string) bool {
	return slices.ContainsFunc(builtins(), func(own command) bool { return own.isCalled(name) && !own.modest })
}

func builtins() []command {
	return []command{
		{names: "help ?", about: "Show the commands and keys", run: (*app).help, urgent: true},
		{names: "plan", usage: "[GOAL]", about: "Plan first, and change nothing until you approve", run: (*app).plan},
		{names: "diff", about: "Show what has changed in this run", run: (*app).diff, looks: true},
		{names: "undo", about: "Take back the last changes to files", run: (*app).undo},
		{names: "rewind", about: "Go back to before an earlier prompt", run: (*app).rewind},
		{names: "restore", usage: "[NAME|NUMBER]", about: "List the checkpoints, or go back to one", run: (*app).restore, words: "all"},
		{names: "sandbox", about: "Show or change hosts, mounts and ports", run: (*app).sandbox, words: "allow login mount reveal env forward publish restart reset remember forget"},
		{names: "directory dir", usage: "[add PATH]", about: "Show or add workspace folders", run: (*app).directory, words: "add show"},
		{names: "permissions", about: "Decide whether to trust this folder", run: (*app).permissions, words: "trust"},
		{names: "policies", about: "List the rules that approve and deny calls", run: (*app).policies, looks: true, words: "list"},
		{names: "tools", about: "List the model's tools", run: (*app).tools, looks: true},
		{names: "mcp", about: "Show, reload or sign in to MCP servers", run: (*app).mcp, words: "list desc reload auth place"},
		{names: "memory", about: "Show, reread or add to the context files", run: (*app).memory, words: "show list refresh add"},
		{names: "extensions", about: "List the extensions", run: (*app).extensions, looks: true, words: "list"},
		{names: "hooks", about: "List the hooks", run: (*app).hooks, looks: true, words: "list"},
		{names: "skills", about: "List the skills, or read them again", run: (*app).skills, words: "list reload", looks: true, modest: true},
		{names: "agents", about: "List the sub-agents, or read them again", run: (*app).agents, words: "list reload", looks: true, modest: true},
		{names: "context", about: "Show what fills the model's context", run: (*app).context, looks: true, modest: true},
		{names: "clear new", about: "Begin a new conversation", run: (*app).clear},
		{names: "compress compact summarize", about: "Replace the conversation with a summary", run: (*app).compress},
		{names: "resume", usage: "[NAME]", about: "Go on with an earlier conversation", run: (*app).resume},
		{names: "chat", about: "Save, list, resume or delete conversations", run: (*app).chat, words: "list save resume delete"},
		{names: "copy", about: "Copy the last reply", run: (*app).copyReply, urgent: true},
		{names: "init", about: "Have the model write an IFLOW.md for the project", run: (*app).initProject},
		{names: "model", usage: "[NAME]", about: "Change the model", run: (*app).model},
		{names: "auth", about: "Change the endpoint and key", run: (*app).auth},
		{names: "settings", usage: "[KEY [VALUE]]", about: "Show or change settings", run: (*app).settings},
		{names: "theme", usage: "[NAME]", about: "Change the colours", run: (*app).theme},
		{names: "editor", usage: "[COMMAND]", about: "Choose the external editor", run: (*app).chooseEditor},
		{names: "vim", about: "Turn vim's keys on or off", run: (*app).vim},
		{names: "cost", about: "Show tokens, cache hits and money", run: (*app).cost, urgent: true},
		{names: "stats usage", about: "Show those, and calls and time", run: (*app).stats, urgent: true},
		{names: "about", about: "Show the version and the set-up", run: (*app).about, looks: true},
		{names: "bug", usage: "[TITLE]", about: "Prepare a bug report", run: (*app).bug},
		{names: "quit exit", about: "Leave", run: (*app).quit, urgent: true},
	}
}

func (c command) name() string { return strings.Fields(c.names)[0] }

func (c command) isCalled(name string) bool { return slices.Contains(strings.Fields(c.names), name) }

// isCommand tells a command from a prompt that begins with a path or a comment.
func isCommand(line string) bool {
	word, _ := words.First(line)
	return strings.HasPrefix(word, "/") && !strings.ContainsAny(word[1:], "/*.")
}

func (a *app) commandIn(line string) (_ command, args string, found bool) {
	word, args := words.First(line)
	name, slashed := strings.CutPrefix(word, "/")
	for _, c := range a.commands() {
		if slashed && c.isCalled(name) {
			return c, args, true
		}
	}
	return command{}, "", false
}

func (a *app) serve(ctx context.Context, c command, args string) error {
	// The run records a custom command itself.
	if t := a.task.Load(); t != nil && slices.ContainsFunc(builtins(), func(own command) bool { return own.names == c.names }) {
		t.RecordCommand(c.name())
	}
	return c.run(a, ctx, args)
}

// Urgent implements [screen.Driver].
func (a *app) Urgent(line string) bool {
	c, args, _ := a.commandIn(line)
	return a.isUrgent(c, args)
}

func (a *app) isUrgent(c command, args string) bool {
	return c.urgent || c.looks && args == "" && a.task.Load() != nil
}

// Steers implements [screen.Driver].
func (a *app) Steers(line string) bool {
	return a.conversing.Load() && !isCommand(line) && !strings.HasPrefix(line, "!")
}

func notUnderstood(command, args, usage string) error {
	return hint.Errorf("%s %s: not understood", command, args).Try("use %s", usage)
}

func (a *app) unknownCommand(word string) error {
	next, nearest := "/help lists the commands", 3
	for _, c := range a.commands() {
		for name := range strings.FieldsSeq(c.names) {
			if d := levenshtein.Distance(word[1:], name, nil); d < nearest && d < len(name) {
				next, nearest = "did you mean /"+name+"?", d
			}
		}
	}
	return hint.Errorf("%s: no such command", word).Try("%s", next)
}

func (a *app) help(context.Context, string) error {
	var rows []render.Row
	for _, c := range a.commands() {
		rows = append(rows, render.Row{Label: "/" + c.name() + " " + c.usage, Text: c.about})
	}
	a.screen.Print(screen.Table("Commands", rows))
	a.screen.Print(screen.Table("Keys", screen.Keys()))
	return nil
}

func (a *app) quit(context.Context, string) error {
	a.screen.Quit()
	return nil
}
