package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/project/state"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/host/wrap"
	"iflow/internal/host/wrap/inference"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/plain"
)

const afterDashes = "the agent's own flags go after --, as in: iflow wrap claude -- -p \"fix the test\""

func newWrapCommand(a *app) *cobra.Command {
	var mayFetch, show bool
	command := &cobra.Command{
		Use:   "wrap [flags] NAME [-- ARGS...]",
		Short: "Run another vendor's agent in the sandbox, with your key outside",
		Long: `Run another vendor's agent in the sandbox, with its own approvals off and your key outside.
Without a name, list the agents that iflow can wrap.`,
		Example: `  iflow wrap claude                                   # a conversation
  iflow wrap --max-cost 2 codex -- exec "fix the test"`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return wrap.Names(ownState()), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listAgents()
			}
			agent, err := wrap.Load(ownState(), args[0])
			switch {
			case errors.Is(err, wrap.ErrUnknown):
				return fmt.Errorf("%w: %w", task.ErrInput, err)
			case err != nil:
				return err
			case show:
				_, err = fmt.Fprint(filtered(a.out), agent.Text)
				return outputError(err)
			}
			return a.wrap(cmd, task.Wrapping{Agent: agent, Args: args[1:], MayFetch: mayFetch})
		},
	}
	command.Flags().BoolVar(&mayFetch, inference.FetchFlag, false, "Let requests have the vendor search the web, fetch a URL or call a server, past the gate.")
	command.Flags().BoolVar(&show, "show", false, "Print the agent's description, and run nothing.")
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return hint.Or(err, afterDashes) })
	return command
}

// ownState returns ~/.iflow, without a look at any project's files.
func ownState() state.Dir {
	dir, _ := os.Getwd() // reading the settings meets the same errors
	p, _ := config.Locate(config.Options{Dir: dir, Environ: os.Environ()})
	return p.State
}

func (a *app) listAgents() error {
	dir, table := ownState(), tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	for _, name := range wrap.Names(dir) {
		agent, err := wrap.Load(dir, name)
		if err != nil {
			a.warn(err.Error())
			continue
		}
		if agent.Origin != "" {
			agent.Title += ", from " + agent.Origin
		}
		fmt.Fprintf(table, "%s\t%s\n", plain.Line(name, 100), plain.Line(agent.Title, 300))
	}
	return outputError(table.Flush())
}

func (a *app) wrap(cmd *cobra.Command, w task.Wrapping) (err error) {
	if w.Config, err = read(cmd, true, a.warn); err != nil {
		return err
	}
	starting, stop := interruptible(cmd.Context())
	defer stop()
	front := &backstage{app: a}
	w.Frontend, w.AtTerminal, w.Attach = front, a.atTerminal(), front.attach
	status, outcome, err := task.Wrap(starting, w)
	a.report(outcome)
	return cmp.Or(outputError(err), error(exitStatus(status)))
}

// backstage keeps iflow's warnings off the screen while an agent draws on it.
type backstage struct {
	*app

	mu      sync.Mutex
	holding bool
	held    []session.Event
}

// Show implements [task.Frontend].
func (b *backstage) Show(event session.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.holding {
		b.app.Show(event)
	} else if _, lasting := event.(session.Notice); lasting {
		b.held = append(b.held, event)
	}
}

func (b *backstage) attach(ctx context.Context, box link.Executor, command link.Command) (int, error) {
	b.hold(b.atTerminal() && isTerminal(b.err))
	defer b.hold(false)
	return b.app.attach(ctx, box, command)
}

// hold also shows what has been held until now.
func (b *backstage) hold(on bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, event := range b.held {
		b.app.Show(event)
	}
	b.holding, b.held = on, nil
}
