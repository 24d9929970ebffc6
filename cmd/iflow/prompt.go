package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"iflow/internal/chat"
	"iflow/internal/config"
	"iflow/internal/model"
	"iflow/internal/policy"
	"iflow/internal/sandbox"
	"iflow/internal/session"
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
		return fmt.Errorf("there are two prompts: one after -p, and %q\nhint: put the whole prompt in quotes", strings.Join(args, " "))
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()

	r := &headlessRun{app: a, printer: headless.New(format, a.out, a.err)}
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
}

func (r *headlessRun) run(ctx context.Context, cmd *cobra.Command, prompt string) error {
	cfg, err := r.load(cmd, r.printer.Warn)
	if err != nil {
		return err
	}
	if err := cfg.CheckTrust(); err != nil {
		return err
	}
	rules, err := loadPolicy(cfg, r.printer.Warn)
	if err != nil {
		return err
	}
	conversation, err := r.newSession(cfg, rules)
	if err != nil {
		return err
	}
	if prompt, err = readPrompt(ctx, prompt, r.in, r.printer.Warn); err != nil {
		return err
	}

	options := sandbox.Options{Config: cfg, Flags: r.sandbox, Setting: chat.Setting{Tuning: cfg.Tuning()}, Progress: r.err, Warn: r.printer.Warn}
	if rules.ReadOnlyWorkspace() {
		options.ReadOnly = "nothing allows a change; pass --yolo or --approval-mode auto_edit"
	}
	box, err := sandbox.Open(ctx, options)
	if err != nil {
		return err
	}
	err = conversation.Run(ctx, prompt, box.Prompt)
	r.stats = conversation.Stats()
	if report := box.Close(); report != nil {
		r.printer.Report(report)
	}
	return err
}

func (r *headlessRun) newSession(cfg *config.Config, rules policy.Policy) (*session.Session, error) {
	endpoint, err := cfg.Endpoint()
	if err != nil {
		return nil, err
	}
	endpoint.UserAgent = "iflow/" + version()
	client, err := model.New(endpoint)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", config.ErrInvalid, err)
	}
	options := cfg.Session(rules)
	options.Model, options.ModelName, options.Emit = client, endpoint.Model, r.printer.Emit
	return session.New(options), nil
}
