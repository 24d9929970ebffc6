package main

import (
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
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
		return hint.Errorf("%w: there is a prompt after -i, and another", task.ErrInput).Try("give one, in quotes")
	case asked && !atTerminal:
		return hint.Errorf("%w: -i needs a terminal for its input and output", task.ErrInput).Try("use -p with a pipe")
	case !asked && (!atTerminal || inCI || flags.Changed("prompt") || flags.Changed("output-format")):
		return a.runPrompt(cmd, options, args)
	}

	cfg, err := read(cmd, false, a.warn)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	outliveClosedPipes()
	outcome, err := terminal.Run(ctx, terminal.Options{In: a.in, Out: a.out, Prompt: first + strings.Join(args, " "), Warn: a.warn,
		Task: task.Options{Config: cfg, Version: version(), Model: true, Resume: a.sessions.resumed()}})
	if outcome.Report != nil {
		fmt.Fprintln(a.err)
	}
	a.report(outcome)
	return err
}
