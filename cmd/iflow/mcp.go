package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
	t, err := task.New(ctx, task.Options{Config: cfg, Frontend: a, Version: version(), Servers: true, ReadOnly: "iflow mcp list changes nothing"})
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

// scope is the value of --scope.
type scope struct{ user bool }

func (*scope) Type() string { return "project|user" }

func (s *scope) String() string { return map[bool]string{false: "project", true: "user"}[s.user] }

func (s *scope) Set(value string) error {
	if s.user = value == "user"; !s.user && value != "project" {
		return errors.New("the scope must be project or user")
	}
	return nil
}

const scopeUsage = "Whose settings to change."

func (a *app) saveServer(cfg *config.Config, in scope, name string, entry []byte) error {
	err := cfg.SaveServer(in.user, name, entry)
	if err == nil {
		a.say("Saved %s in %s.", name, cfg.ServerFile(in.user))
	}
	return err
}

func newAddJSONCommand(a *app) *cobra.Command {
	var in scope
	cmd := a.configured("add-json NAME JSON", "Save a server from its entry", cobra.ExactArgs(2), func(cfg *config.Config, args []string) error {
		return a.saveServer(cfg, in, args[0], []byte(args[1]))
	})
	cmd.Flags().Var(&in, "scope", scopeUsage)
	return cmd
}

func newRemoveServerCommand(a *app) *cobra.Command {
	var in scope
	cmd := a.configured("remove NAME", "Delete a server's entry", cobra.ExactArgs(1), func(cfg *config.Config, args []string) error {
		return cfg.RemoveServer(in.user, args[0])
	})
	cmd.Flags().Var(&in, "scope", scopeUsage)
	return cmd
}

// newServer is an entry as "mcp add" writes it. Unlike [config.MCPServer], it
// does not hide its secrets.
type newServer struct {
	Command      string            `json:"command,omitempty"`
	Args         []string          `json:"args,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	URL          string            `json:"url,omitempty"`
	Type         string            `json:"type,omitempty"`
	Headers      map[string]string `json:"headers,omitempty"`
	Timeout      int               `json:"timeout,omitempty"`
	Trust        bool              `json:"trust,omitempty"`
	IncludeTools []string          `json:"includeTools,omitempty"`
	ExcludeTools []string          `json:"excludeTools,omitempty"`
}

// newAddServerCommand reads its own flags, since the lines that servers' manuals
// give use -e and -s for other things than the rest of iflow does.
func newAddServerCommand(a *app) *cobra.Command {
	var in scope
	var server newServer
	var env, headers []string
	flags := pflag.NewFlagSet("add", pflag.ContinueOnError)
	flags.SetInterspersed(false)
	flags.SetOutput(io.Discard)
	flags.VarP(&in, "scope", "s", scopeUsage)
	flags.StringVarP(&server.Type, "transport", "t", "", "stdio, http or sse. By default an address is tried with both.")
	flags.StringArrayVarP(&env, "env", "e", nil, "NAME=value for the server's environment.")
	flags.StringArrayVarP(&headers, "header", "H", nil, `"Name: value" for each request.`)
	flags.IntVar(&server.Timeout, "timeout", 0, "How many milliseconds a request may take.")
	flags.BoolVar(&server.Trust, "trust", false, "Run its tools without asking.")
	flags.StringSliceVar(&server.IncludeTools, "include-tools", nil, "The only tools to use.")
	flags.StringSliceVar(&server.ExcludeTools, "exclude-tools", nil, "Tools not to use.")

	cmd := &cobra.Command{Use: "add [flags] NAME (COMMAND [ARGUMENT...] | URL)", Short: "Save a server", DisableFlagParsing: true}
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		_, err := fmt.Fprintf(cmd.OutOrStderr(), "Usage:\n  %s\n\nFlags:\n%s", cmd.UseLine(), flags.FlagUsages())
		return err
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := server.read(flags, args)
		if errors.Is(err, pflag.ErrHelp) {
			return cmd.Help()
		}
		if err == nil {
			server.Env, err = pairs("--env", env, "=")
		}
		if err == nil {
			server.Headers, err = pairs("--header", headers, ":")
		}
		if err != nil {
			return cmd.FlagErrorFunc()(cmd, err)
		}
		cfg, err := a.load(cmd)
		if err != nil {
			return err
		}
		entry, _ := json.Marshal(server) // strings and numbers always encode
		return a.saveServer(cfg, in, name, entry)
	}
	return cmd
}

// read takes flags from anywhere up to a command, after which all is the command's.
func (s *newServer) read(flags *pflag.FlagSet, args []string) (name string, _ error) {
	var target string
	for _, word := range []*string{&name, &target} {
		if err := flags.Parse(args); err != nil {
			return "", err
		}
		if flags.NArg() == 0 {
			return "", errors.New("a name and a command or URL are needed")
		}
		*word, args = flags.Arg(0), flags.Args()[1:]
	}

	if !strings.HasPrefix(target, "http://") && !strings.HasPrefix(target, "https://") {
		if s.Type != "" && s.Type != "stdio" {
			return "", fmt.Errorf("--transport %s is for a server at a URL, and this one is a command", s.Type)
		}
		if len(args) > 0 && args[0] == "--" {
			args = args[1:]
		}
		s.Command, s.Args, s.Type = target, args, ""
		return name, nil
	}
	s.URL = target
	switch err := flags.Parse(args); {
	case err != nil:
		return "", err
	case flags.NArg() > 0:
		return "", fmt.Errorf("a server at a URL takes no arguments, but %q follows it", flags.Arg(0))
	case !slices.Contains([]string{"", "http", "sse"}, s.Type):
		return "", fmt.Errorf("--transport %s cannot reach a URL: use http or sse", s.Type)
	}
	return name, nil
}

func pairs(flag string, items []string, separator string) (map[string]string, error) {
	values := map[string]string{}
	for _, item := range items {
		name, value, found := strings.Cut(item, separator)
		if !found || name == "" {
			return nil, fmt.Errorf("%s: write a name, %q and a value", flag, separator)
		}
		values[name] = strings.TrimSpace(value)
	}
	return values, nil
}
