package terminal

import (
	"context"
	"maps"
	"slices"
	"strings"

	"iflow/internal/shared/words"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

func (a *app) mcp(ctx context.Context, args string) error {
	verb, rest := words.First(args)
	name, place := words.First(rest)
	var err error
	switch {
	case verb == "" || verb == "list" || verb == "desc":
	case verb == "reload" || verb == "refresh":
		a.task.Load().Tools.Reload()
	case verb == "auth" && rest != "":
		err = a.signIn(ctx, rest)
	case verb == "place" && place != "":
		err = a.placeServer(ctx, name, place)
	default:
		return notUnderstood("/mcp", args, "list, desc, reload, auth NAME, or place NAME host|sandbox")
	}
	if err != nil {
		return err
	}
	a.screen.Doing("Waiting for the servers")
	text, _, err := a.task.Load().DescribeServers(ctx, verb == "desc")
	if err != nil {
		return err
	}
	a.screen.Print(screen.Outline(text))
	return nil
}

func (a *app) signIn(ctx context.Context, name string) error {
	tools := a.task.Load().Tools
	err := tools.SignIn(ctx, name, func(address string) {
		a.giveAddress("Open this in a browser on this machine.", address)
		a.screen.Doing("Waiting for the sign-in")
	})
	if err == nil {
		a.note("Signed in to " + name + ".")
		tools.Reload()
	}
	return err
}

// placeServer moves a server, and to the host only with consent to all that it would run.
func (a *app) placeServer(ctx context.Context, name, to string) error {
	server, err := a.cfg().Server(name)
	if err == nil && to == "host" && server.Command != "" {
		text := words.Join(append([]string{server.Command}, server.Args...))
		for _, variable := range slices.Sorted(maps.Keys(server.Env)) {
			text += "\nwith " + variable + " set"
		}
		if server.Dir != "" {
			text += "\nin " + server.Dir
		}
		text = a.cfg().Redact(text)
		err = a.confirm(ctx, screen.Question{Title: "Run this server outside the sandbox?", Default: 1,
			Body:  func(t *render.Theme, width int) []string { return exactly(t, "", text, width) },
			Notes: warnings("It can do whatever you can, beyond the reach of checkpoints, until its entry changes."),
		}, "Run it on this machine", "Leave it as it is")
	}
	if err == nil {
		err = a.task.Load().MoveServer(name, to)
	}
	if err != nil {
		return err
	}
	return a.reopen(ctx, a.cfg())
}

// suggestPrompts completes "/SERVER:PROMPT". A server is asked only once its name is typed.
func (a *app) suggestPrompts(ctx context.Context, word string) (list []screen.Suggestion) {
	t := a.task.Load()
	if t == nil {
		return nil
	}
	for _, server := range t.Tools.Servers() {
		start := "/" + server + ":"
		if !strings.HasPrefix(word, start) {
			if strings.HasPrefix(start, word) {
				list = append(list, screen.Suggestion{Text: start, Typed: word, Detail: "The prompts of an MCP server"})
			}
			continue
		}
		for _, prompt := range t.Tools.Prompts(ctx, server) {
			if strings.HasPrefix(start+prompt.Name, word) {
				arguments := strings.TrimPrefix(prompt.Usage(), prompt.Name)
				list = append(list, screen.Suggestion{Text: start + prompt.Name + " ", Typed: word, Detail: arguments + " " + prompt.Description})
			}
		}
	}
	return list
}
