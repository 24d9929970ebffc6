package terminal

import (
	"context"
	"errors"

	"iflow/internal/host/config"
	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

// Start implements [screen.Driver]. A sandbox that does not start is not the end:
// the next prompt tries again.
func (a *app) Start(ctx context.Context) error {
	a.screen.Print(banner(a.ui, a.Task.Version))
	a.refresh()
	options := a.Task
	options.Frontend = a
	t, err := task.Open(ctx, options)
	if err != nil {
		return err
	}
	a.ui = t.Config().UI // the project's own count once it is trusted
	a.adopt(t)
	if _, known := render.NewTheme(a.ui.Theme, true); !known {
		a.warn(unknownTheme(a.ui.Theme).Error())
	}
	a.screen.Preload(t.Config().Project.Prompts(), t.Config().Project.ShellCommands())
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

func (a *app) adopt(t *task.Task) {
	a.task.Store(t)
	a.readCommands()
	a.screen.Show(session.ModeChanged{Mode: t.Session.Policy().Mode})
	a.refresh()
}

// reopen goes on with the conversation under other settings.
func (a *app) reopen(ctx context.Context, cfg *config.Config) error {
	next, outcome, err := a.task.Load().Reopen(cfg)
	if outcome.Report != nil {
		a.note(outcome.Report.String())
	}
	if err != nil {
		a.task.Store(nil)
		a.screen.Quit()
		a.screen.Print(screen.Failure(hint.Errorf("%w", err).Try("start iflow again, and use /resume")))
		return err
	}
	a.adopt(next)
	return a.startSandbox(ctx)
}

func (a *app) startSandbox(ctx context.Context) error {
	defer a.refresh()
	defer a.screen.Doing("")
	if !a.cfg().Sandbox.Choice.Off {
		a.screen.Doing("Starting the sandbox")
	}
	return a.task.Load().Start(ctx)
}

// Person implements [task.Frontend].
func (a *app) Person() task.Person { return a }

// Show implements [task.Frontend].
func (a *app) Show(event session.Event) {
	if notice, ok := event.(session.Notice); ok && a.closed.Load() {
		a.Warn(notice.Text)
		return
	}
	a.screen.Show(event)
	switch e := event.(type) {
	case session.Replied:
		a.keepReply(e.Text)
		a.screen.SetContextLeft(a.task.Load().Session.ContextLeft())
	case session.ToolFinished: // a host may have been allowed for it
		if box := a.task.Load().Sandbox(); box != nil {
			a.screen.SetNetwork(network(box), box.Open)
		}
	}
}

// SetMode implements [screen.Driver].
func (a *app) SetMode(mode policy.Mode) error {
	t := a.task.Load()
	if t == nil {
		return errors.New("the mode cannot change until iflow has started")
	}
	return t.Session.SetMode(mode)
}

func (a *app) enterMode(mode policy.Mode) error {
	err := a.SetMode(mode)
	if err == nil {
		a.screen.Show(session.ModeChanged{Mode: mode})
	}
	return err
}
