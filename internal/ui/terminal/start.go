package terminal

import (
	"context"
	"errors"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/host/policy"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

// Start implements [screen.Driver]. A sandbox that does not start is not the end:
// the next prompt tries again.
func (a *app) Start(ctx context.Context) error {
	a.screen.Print(banner(a.cfg.UI, a.Version))
	a.refresh()
	if level := a.cfg.Trust.Level; !a.SkipTrust && (level == trust.Unknown || level == trust.Changed) {
		if err := a.askTrust(ctx, a.cfg); err != nil {
			return err
		}
	}
	for _, warning := range a.cfg.Warnings {
		a.warn(warning)
	}
	if _, known := render.NewTheme(a.cfg.UI.Theme, true); !known {
		a.warn(unknownTheme(a.cfg.UI.Theme).Error())
	}
	if _, err := a.cfg.Endpoint(); errors.Is(err, config.ErrNoEndpoint) {
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "model: "), "\n")
		a.note("iflow needs a model: " + cause + ".")
		if setupErr := a.chooseEndpoint(ctx); setupErr != nil {
			return errors.Join(err, ignoreDismissal(setupErr))
		}
	}
	entered, err := a.Enter(ctx, a.cfg)
	if err != nil {
		return err
	}
	a.cfg = entered
	if err := a.open(a.Run.Resume); err != nil {
		return err
	}
	a.screen.Preload(a.prompts(), a.shellCommands())
	a.replay()
	if a.Prompt != "" {
		a.screen.Enter(a.Prompt)
	}
	if err = a.startSandbox(ctx); err == nil && a.Prompt == "" {
		err = a.proposeAgain(ctx)
	}
	if ignoreDismissal(err) != nil && ctx.Err() == nil {
		a.screen.Print(screen.Failure(err))
	}
	return nil
}

func ignoreDismissal(err error) error {
	if errors.Is(err, screen.ErrDismissed) {
		return nil
	}
	return err
}

// open makes the run, with a saved conversation if one is named.
func (a *app) open(conversation string) error {
	options := a.Run
	options.Config, options.Resume = a.cfg, conversation
	options.Emit, options.Warn, options.Progress = a.emit, a.warn, a.screen.Progress()
	options.Approver, options.Interviewer, options.AskHost, options.AskPort = a.approve, a.interview, a.askHost, a.askPort
	r, err := task.New(options)
	if err != nil {
		return err
	}
	a.run.Store(r)
	a.readCommands()
	a.firstMode = r.Session.Policy().Mode
	a.screen.Show(session.ModeChanged{Mode: a.firstMode})
	a.refresh()
	return nil
}

// reopen goes on with the conversation in a new run, which has the present folders
// and trust, and none of what was allowed for the old one only.
func (a *app) reopen(ctx context.Context) error {
	old := a.run.Load()
	mode := old.Session.Policy().Mode
	chosen := mode != a.firstMode // if not, it may have come from settings that are no longer trusted
	var conversation string
	if len(old.Session.Messages()) > 0 {
		conversation = old.Session.ID()
	}
	if report := old.Close(); report != nil {
		a.note(report.String())
	}
	a.run.Store(nil)
	a.Run.Earlier = old.Session.Stats()
	if err := a.open(conversation); err != nil {
		a.screen.Quit()
		a.screen.Print(screen.Failure(hint.Errorf("%w", err).Try("start iflow again, and use /resume")))
		return err
	}
	if chosen {
		if err := a.enterMode(mode); err != nil {
			a.warn(err.Error())
		}
	}
	return a.startSandbox(ctx)
}

func (a *app) startSandbox(ctx context.Context) error {
	defer a.refresh()
	defer a.screen.Doing("")
	if !a.cfg.Sandbox.Choice.Off {
		a.screen.Doing("Starting the sandbox")
	}
	return a.run.Load().Start(ctx)
}

func (a *app) emit(event session.Event) {
	a.screen.Show(event)
	switch e := event.(type) {
	case session.Replied:
		a.keepReply(e.Text)
		a.screen.SetContextLeft(a.run.Load().Session.ContextLeft())
	case session.ToolFinished: // a host may have been allowed for it
		if box := a.run.Load().Box(); box != nil && box.Gate() != nil {
			a.screen.SetNetwork(network(box))
		}
	}
}

// SetMode implements [screen.Driver].
func (a *app) SetMode(mode policy.Mode) error {
	r := a.run.Load()
	if r == nil {
		return errors.New("the mode cannot change until iflow has started")
	}
	return r.Session.SetMode(mode)
}

func (a *app) enterMode(mode policy.Mode) error {
	err := a.SetMode(mode)
	if err == nil {
		a.screen.Show(session.ModeChanged{Mode: mode})
	}
	return err
}
