package editor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
	"iflow/internal/ui/slash"
)

// command is one of iflow's own. The task deals with the custom ones.
type command struct {
	name, usage, about string
	// run gets the task, unless the command is one that replaces it.
	run      func(th *thread, ctx context.Context, t *task.Task, args string) error
	replaces bool
}

// builtins leaves out what an editor does itself, such as beginning or choosing a conversation.
func builtins() []command {
	return []command{
		{name: "undo", usage: "[--force]", about: "Take back the last changes to files", run: (*thread).undo},
		{name: "diff", about: "Show what has changed in this session", run: (*thread).diff},
		{name: "changes", about: "Review the changes that were held back from the project", run: (*thread).reviewHeld, replaces: true},
		{name: "sandbox", usage: "[restart, or allow, login, mount, reveal, env, forward or publish with a value]", about: "Show or change what the sandbox can reach", run: (*thread).sandbox},
		{name: "permissions", about: "Decide whether to trust this folder", run: (*thread).permissions, replaces: true},
		{name: "mcp", about: "Show the MCP servers", run: (*thread).mcp},
		{name: "compress", about: "Replace the conversation with a summary", run: (*thread).compress},
		{name: "model", usage: "[NAME]", about: "Show or change the model", run: (*thread).model},
		{name: "cost", about: "Show tokens and money", run: (*thread).cost},
	}
}

func commandIn(line string) (_ command, args string, found bool) {
	word, args := words.First(line)
	for _, c := range builtins() {
		if word == "/"+c.name {
			return c, args, true
		}
	}
	return command{}, "", false
}

// offerCommands tells the editor of them, if they have changed. Some editors send no others.
func (th *thread) offerCommands() {
	var list []acp.AvailableCommand
	add := func(name, about, usage string) {
		c := acp.AvailableCommand{Name: name, Description: title(about)}
		if usage != "" {
			c.Input = &acp.AvailableCommandInput{Unstructured: &acp.UnstructuredCommandInput{Hint: usage}}
		}
		list = append(list, c)
	}
	for _, c := range builtins() {
		add(c.name, c.about, c.usage)
	}
	custom, _ := th.config().Commands() // the task warns of those that are broken
	if t := th.task.Load(); t != nil {
		custom = t.Commands() // with the skills
	}
	for _, c := range custom {
		if _, _, taken := commandIn("/" + c.Name); !taken {
			add(c.Name, cmp.Or(c.Description, c.Origin, c.Name), "[ARGUMENTS]")
		}
	}
	encoded, _ := json.Marshal(list) // of strings
	if last := th.offered.Swap(new(string(encoded))); last == nil || *last != string(encoded) {
		th.send(acp.SessionUpdate{AvailableCommandsUpdate: &acp.SessionAvailableCommandsUpdate{AvailableCommands: list}})
	}
}

func (th *thread) serve(ctx context.Context, c command, args string) error {
	if args != "" && c.usage == "" {
		return badInput("/%s takes no arguments", c.name).Try("send it alone")
	}
	if c.replaces {
		return c.run(th, ctx, nil, args)
	}
	t, err := th.open(ctx)
	if err != nil {
		return err
	}
	t.RecordCommand(c.name)
	return c.run(th, ctx, t, args)
}

func (th *thread) sandbox(ctx context.Context, t *task.Task, args string) error {
	if err := t.Start(ctx); err != nil {
		return err
	} else if t.Sandbox() == nil {
		return hint.Errorf("/sandbox: the sandbox is off, so commands can do whatever you can").Try("add --sandbox to iflow's arguments in the editor")
	}
	verb, value := words.First(args)
	widened, err := slash.Widen(ctx, t, verb, value)
	switch {
	case widened, verb == "":
	case args == "restart":
		err = t.Restart(ctx)
	default:
		err = badInput("/sandbox %s: not understood", args).Try("use restart, or allow, login, mount, reveal, env, forward or publish with a value")
	}
	if err == nil {
		th.feed.note(fenced("", describeSandbox(t.Sandbox())))
	}
	return err
}

func describeSandbox(box *task.SandboxStatus) string {
	lines := []string{strings.TrimSpace("Provider: " + box.Provider + " " + box.Image)}
	add := func(label string, items ...string) {
		if len(items) > 0 {
			lines = append(lines, label+": "+strings.ReplaceAll(strings.Join(items, ", "), "\n", `\n`))
		}
	}
	add("Can write", box.Writable...)
	add("Can only read", box.ReadOnly...)
	add("Hidden", box.Hidden...)
	switch {
	case box.Open:
		add("Network", "open")
	case box.Closed, len(box.Hosts) == 0:
		add("Network", "closed")
	default:
		add("Hosts", box.Hosts...)
	}
	add("Logins", box.Logins...)
	add("Forwarded in", box.Forwarded...)
	add("Published", box.Published...)
	return strings.Join(lines, "\n")
}

func (th *thread) permissions(ctx context.Context, _ *task.Task, _ string) error {
	cfg, err := th.settings.Load().Reload()
	if err == nil {
		cfg, err = task.DecideTrust(ctx, cfg, th)
	}
	if err == nil {
		th.closeTask()
		th.settings.Store(cfg)
	} else if !errors.Is(err, errNotNow) {
		return err
	}
	th.trustSettled = true
	th.tellMode()
	th.feed.note(fmt.Sprintf("The folder is %s.", th.config().Trust.Level))
	return nil
}

func (th *thread) mcp(ctx context.Context, t *task.Task, _ string) error {
	text, _, err := t.DescribeServers(ctx, false)
	if err == nil {
		th.feed.note(fenced("", text))
	}
	return err
}

func (th *thread) compress(ctx context.Context, t *task.Task, _ string) error {
	shorter, err := t.Compress(ctx)
	if err == nil && !shorter {
		th.feed.note("The conversation is too short to gain from a summary.")
	}
	return err
}

func (th *thread) model(ctx context.Context, t *task.Task, name string) error {
	if name != "" {
		if err := t.ChangeModel(ctx, name); err != nil {
			return err
		}
	}
	endpoint, err := t.Config().Endpoint()
	if err == nil {
		th.feed.note("The model of this session is " + endpoint.Model + ".")
	}
	return err
}

func (th *thread) cost(_ context.Context, t *task.Task, _ string) error {
	th.feed.note(cmp.Or(t.Session.Stats().Spending(), "The model has not replied yet."))
	return nil
}
