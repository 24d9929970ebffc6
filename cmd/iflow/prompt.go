package main

import (
	"context"
	"errors"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/headless"
)

// promptOptions are the flags of a headless run.
type promptOptions struct {
	prompt, format string
}

// runPrompt works on one prompt, with nobody to ask.
func (a *app) runPrompt(cmd *cobra.Command, options promptOptions, args []string) error {
	format, err := headless.ParseFormat(options.format)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	printer := headless.New(format, a.out, a.err)
	printer.Broken = func(err error) {
		if errors.Is(err, syscall.EPIPE) {
			cancel(errOutputClosed)
		}
	}

	var outcome task.Outcome
	if options.prompt != "" && len(args) > 0 {
		err = hint.Errorf("there are two prompts: one after -p, and %q", strings.Join(args, " ")).Try("put the whole prompt in quotes")
	} else {
		outcome, err = a.work(ctx, cmd, printer, options.prompt+strings.Join(args, " "))
	}
	if cause := context.Cause(ctx); errors.Is(cause, errOutputClosed) {
		err = cause
	}
	failure := classify(err)
	if err := printer.Finish(outcome, failure); failure == nil {
		return outputError(err)
	}
	return exitStatus(failure.Code)
}

func (a *app) work(ctx context.Context, cmd *cobra.Command, printer *headless.Printer, prompt string) (task.Outcome, error) {
	cfg, err := read(cmd, true, printer.Warn)
	if err != nil {
		return task.Outcome{}, err
	}
	t, err := task.Open(ctx, task.Options{Config: cfg, Frontend: printer, Version: version(), Model: true, Once: true, Resume: a.sessions.resumed()})
	if err != nil {
		return task.Outcome{}, err
	}
	if prompt != "" || len(t.Proposed()) == 0 {
		prompt, err = readPrompt(ctx, prompt, a.in, printer.Warn)
	}
	if err == nil {
		_, err = t.Prompt(ctx, prompt)
	}
	return t.Close(), err
}
