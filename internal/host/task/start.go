package task

import (
	"context"
	"errors"
	"slices"

	"iflow/internal/host/addons/toolbox"
	"iflow/internal/host/config"
	"iflow/internal/host/notice"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/session"
	"iflow/internal/host/workspace"
)

// ErrInput marks a request that cannot be understood.
var ErrInput = errors.New("bad input")

// Load reads a project's configuration. First it does the last duties of any run
// that was killed there, which may have planted what would be read.
func Load(opts config.Options, warn func(string)) (*config.Config, error) {
	p, err := config.Locate(opts)
	if err != nil {
		return nil, err
	}
	workspace.FinishKilledRuns(p, warn)
	return config.Load(opts)
}

// NewNotices returns the way by which warnings reach a front end.
func NewNotices(cfg *config.Config, front Frontend) *notice.Board {
	board := notice.New(cfg.Redact, func(text string) { front.Show(session.Notice{Text: text}) })
	board.Progress = func(text string) { front.Show(session.Progress{Text: "iflow: " + text + "…\n"}) }
	return board
}

// Open settles, in order, the folder's trust, the model, the workspace and the
// conversation. It starts no sandbox. The caller must close the task.
func Open(ctx context.Context, opts Options) (*Task, error) {
	var err error
	cfg, person := opts.Config, opts.Frontend.Person()
	if level := cfg.Trust.Level; person != nil && !cfg.Flags.SkipTrust && (level == trust.Unknown || level == trust.Changed) {
		if cfg, err = DecideTrust(ctx, cfg, person); err != nil {
			return nil, err
		}
	}
	notices := NewNotices(cfg, opts.Frontend)
	for _, warning := range cfg.Warnings {
		notices.Warn(warning)
	}
	if err := cfg.CheckTrust(); err != nil {
		return nil, err
	}
	if _, err := cfg.Endpoint(); err != nil && opts.Model && person != nil {
		if cfg, err = person.ChooseModel(ctx, cfg, err); err != nil {
			return nil, err
		}
	}

	opts.Config, opts.opened = cfg, true
	if opts.copy, err = opts.findCopy(); err != nil {
		return nil, err
	}
	return New(ctx, opts)
}

// DecideTrust asks about a folder, records the answer, and loads the settings again.
func DecideTrust(ctx context.Context, cfg *config.Config, person Person) (*config.Config, error) {
	decision, err := person.Trust(ctx, cfg)
	if err == nil {
		err = cfg.TrustStore().Decide(cfg.Dir, decision, cfg.Trust.Snapshot)
	}
	if err != nil {
		return nil, err
	}
	return cfg.Reload()
}

// New is the end of [Open], and all that a task needs if it runs nothing that could
// change the project.
func New(ctx context.Context, opts Options) (*Task, error) {
	cfg := opts.Config
	_ = cfg.Project.Claim() // if nothing can be written there, the first record says so
	t := &Task{opts: opts, person: opts.Frontend.Person(), notices: NewNotices(cfg, opts.Frontend)}
	t.workspace = workspace.New(t.workspaceOptions(cfg))
	if opts.opened {
		var err error
		if cfg, err = t.workspace.Prepare(ctx); err != nil {
			return nil, err
		}
	}
	t.config.Store(cfg)
	if opts.Servers || opts.Model {
		tools := toolbox.Options{Config: cfg, Version: opts.Version, Notices: t.notices, Quiet: !opts.Model}
		if t.person != nil {
			tools.Patience = personsPatience
		}
		t.Tools = toolbox.New(tools)
	}
	if opts.Model {
		if err := t.openSession(); err != nil {
			return nil, t.abandon(err)
		}
	}
	t.introduceCopy()
	return t, nil
}

// unchanging is why a headless run's changes do not last, and what would lift that.
const unchanging = "nothing allows a change; pass --yolo or --approval-mode auto_edit"

func (t *Task) workspaceOptions(cfg *config.Config) workspace.Options {
	options := workspace.Options{Config: cfg, Notices: t.notices, ReadOnly: t.opts.ReadOnly, Attended: t.person != nil, Busy: t.busy, Resume: t.opts.copy}
	switch {
	case t.opts.copy != nil:
		options.Wanted = workspace.Copy
	case t.opts.preferStage && cfg.Sandbox.Workspace == config.AutoWorkspace:
		options.Wanted = workspace.Staged
	case t.opts.opened:
		options.Wanted, _ = workspace.Choose(cfg)
	case t.opts.Staged:
		options.Wanted = workspace.Staged
	}
	if !t.opts.Model || t.person != nil {
		return options
	}
	// The session says what is wrong with the rules.
	if rules, _, err := cfg.Policy(); err == nil && rules.ReadOnlyWorkspace() {
		switch {
		case options.Wanted == workspace.Copy:
			options.ReadOnly = unchanging
		case cfg.Sandbox.Workspace == string(workspace.Direct), cfg.Sandbox.Choice.Off:
			options.Wanted, options.ReadOnly = workspace.Direct, unchanging
		default:
			options.Wanted, options.Unchanging = workspace.ThrowAway, unchanging
		}
	}
	return options
}

// Reopen closes the task, and goes on with its conversation in a new one. That has
// other settings, and none of what was allowed for the old one only.
func (t *Task) Reopen(ctx context.Context, cfg *config.Config) (*Task, Outcome, error) {
	opts, mode := t.opts, t.Session.Policy().Mode
	if opts.Config, opts.Resume = t.workspace.Original(cfg), ""; len(t.Session.Messages()) > 0 {
		opts.Resume = t.Session.ID()
	}
	outcome := t.Close()
	if opts.earlier = outcome.Stats; outcome.Changes.Copy != "" {
		var err error
		if opts.copy, err = t.workspace.Shelf.Find(outcome.Changes.Copy); err != nil {
			return nil, outcome, err
		}
		opts.Copy, outcome.Changes.Copy = outcome.Changes.Copy, "" // the work on it goes on
	}
	notices := NewNotices(cfg, opts.Frontend)
	for _, warning := range cfg.Warnings {
		if !slices.Contains(t.Config().Warnings, warning) {
			notices.Warn(warning)
		}
	}
	if err := cfg.CheckTrust(); err != nil {
		return nil, outcome, err
	}
	next, err := New(ctx, opts)
	// A mode that the person did not choose may have come from settings that are no longer trusted.
	if err == nil && mode != t.Config().Approval.Mode {
		if err := next.Session.SetMode(mode); err != nil {
			next.notices.Say(err.Error())
		}
	}
	return next, outcome, err
}
