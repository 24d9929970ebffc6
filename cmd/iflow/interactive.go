package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal"
)

const interactiveFlag = "prompt-interactive"

// converse starts an interactive session if a person is there, and otherwise a headless run.
func (a *app) converse(cmd *cobra.Command, options promptOptions, args []string) error {
	flags := cmd.Flags()
	first, _ := flags.GetString(interactiveFlag) // it is our own
	inCI, _ := strconv.ParseBool(os.Getenv("CI"))
	atTerminal := isTerminal(a.in) && isTerminal(a.out)
	switch asked := flags.Changed(interactiveFlag); {
	case asked && (flags.Changed("prompt") || len(args) > 0):
		return hint.Errorf("%w: there is a prompt after -i, and another", errInput).Try("give one, in quotes")
	case asked && !atTerminal:
		return hint.Errorf("%w: -i needs a terminal for its input and output", errInput).Try("use -p with a pipe")
	case !asked && (!atTerminal || inCI || flags.Changed("prompt") || flags.Changed("output-format")):
		return a.runPrompt(cmd, options, args)
	}

	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("the working directory: %w", err)
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	skipTrust, _ := flags.GetBool("skip-trust")
	leave := func() {}
	defer func() { leave() }()
	report, stats, err := terminal.Run(ctx, terminal.Options{
		In: a.in, Out: a.out, Version: version(), Prompt: first + strings.Join(args, " "), SkipTrust: skipTrust,
		Run: task.Options{Flags: a.sandbox, Resume: a.sessions.resumed(), UserAgent: "iflow/" + version(), Warn: a.warn},
		Load: func() (*config.Config, error) {
			return config.Load(config.Options{Dir: dir, Environ: os.Environ(), Flags: flags})
		},
		Enter: func(ctx context.Context, cfg *config.Config) (*config.Config, error) {
			cfg, left, err := a.enterWorkspace(ctx, cfg)
			if err == nil {
				leave = left
			}
			return cfg, err
		},
	})
	if report != nil {
		fmt.Fprintln(a.err, "\niflow:", plain.Text(report.String()))
	}
	if spending := stats.Spending(); spending != "" {
		fmt.Fprintln(a.err, "iflow:", spending)
	}
	return err
}
