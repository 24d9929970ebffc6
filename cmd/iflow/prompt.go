package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"iflow/internal/host/session"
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
	if options.prompt != "" && len(args) > 0 {
		return hint.Errorf("there are two prompts: one after -p, and %q", strings.Join(args, " ")).Try("put the whole prompt in quotes")
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()

	r := &headlessRun{app: a, printer: headless.New(format, a.out, a.err), leave: func() {}}
	defer func() { r.leave() }()
	failure := classify(r.run(ctx, cmd, options.prompt+strings.Join(args, " ")))
	if err := r.printer.Finish(r.stats, failure); failure == nil {
		return err
	}
	return exitStatus(failure.Code)
}

type headlessRun struct {
	*app
	printer *headless.Printer
	stats   session.Stats
	leave   func()
}

func (r *headlessRun) run(ctx context.Context, cmd *cobra.Command, prompt string) error {
	cfg, err := r.load(cmd, r.printer.Warn)
	if err != nil {
		return err
	}
	if err := cfg.CheckTrust(); err != nil {
		return err
	}
	cfg, leave, err := r.enterWorkspace(ctx, cfg)
	if err != nil {
		return err
	}
	r.leave = leave
	work, err := task.New(task.Options{Config: cfg, Once: true, Resume: r.sessions.resumed(), Flags: r.sandbox, UserAgent: "iflow/" + version(),
		Emit: r.printer.Emit, Warn: r.printer.Warn, Progress: r.err})
	if err != nil {
		return err
	}
	if prompt != "" || len(work.Proposed()) == 0 {
		prompt, err = readPrompt(ctx, prompt, r.in, r.printer.Warn)
	}
	if err == nil {
		err = work.Prompt(ctx, prompt)
	}
	r.stats = work.Session.Stats()
	if report := work.Close(); report != nil {
		r.printer.Report(report)
	}
	return err
}
