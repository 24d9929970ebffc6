package main

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"iflow/internal/host/addons/toolbox"
	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/shared/words"
)

func newMCPCommand(a *app) *cobra.Command {
	var detailed bool
	list := a.configured("list", "Start the servers, and show what each offers", cobra.NoArgs, func(cfg *config.Config, _ []string) error {
		return a.listServers(cfg, detailed)
	})
	list.Flags().BoolVar(&detailed, "describe", false, "Show the descriptions of tools and prompts too.")

	get := a.configured("get NAME", "Print a server's entry, without its secrets", cobra.ExactArgs(1), func(cfg *config.Config, args []string) error {
		server, err := cfg.Server(args[0])
		if err == nil {
			entry, _ := json.MarshalIndent(server, "", "  ") // it was decoded from JSON
			a.say("%s", cfg.Redact(string(entry)))
		}
		return err
	})

	place := a.configured("place NAME host|sandbox", "Let a server run on this machine, outside the sandbox, or take that back", cobra.ExactArgs(2),
		func(cfg *config.Config, args []string) error {
			err := toolbox.Move(cfg, args[0], toolbox.Place(args[1]))
			if server := cfg.Addons.MCPServers[args[0]]; err == nil && toolbox.Place(args[1]) == toolbox.OnHost {
				a.say("This now runs outside the sandbox, with your rights, until its entry changes:\n  %s",
					cfg.Redact(words.Join(append([]string{server.Command}, server.Args...))))
			}
			return err
		})

	var forget bool
	auth := a.configured("auth NAME", "Sign in to a remote server", cobra.ExactArgs(1), func(cfg *config.Config, args []string) error {
		return a.signIn(cfg, args[0], forget)
	})
	auth.Flags().BoolVar(&forget, "forget", false, "Delete the saved token instead.")

	return newGroup("mcp", "Manage MCP servers", newAddServerCommand(a), newAddJSONCommand(a), newRemoveServerCommand(a), list, get, place, auth)
}

// listServers fails unless every server is ready.
func (a *app) listServers(cfg *config.Config, detailed bool) error {
	ctx, stop := interruptible(context.Background())
	defer stop()
	t, err := task.New(task.Options{Config: cfg, Frontend: a, Version: version(), Servers: true, ReadOnly: "iflow mcp list changes nothing"})
	if err != nil {
		return err
	}
	defer t.Close()
	text, healthy, err := t.DescribeServers(ctx, detailed)
	if err != nil {
		return err
	}
	if a.say("%s", text); !healthy {
		return exitStatus(1)
	}
	return nil
}

func (a *app) signIn(cfg *config.Config, name string, forget bool) error {
	ctx, stop := interruptible(context.Background())
	defer stop()
	tools := toolbox.New(toolbox.Options{Config: cfg, Notices: task.NewNotices(cfg, a)})
	defer tools.Close()
	if forget {
		return tools.SignOut(name)
	}
	err := tools.SignIn(ctx, name, func(address string) { a.say("Open this in a browser on this machine:\n%s", address) })
	if err == nil {
		a.say("Signed in to %s.", name)
	}
	return err
}
