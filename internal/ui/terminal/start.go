package terminal

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"

	"iflow/internal/host/config"
	"iflow/internal/host/policy"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

// Start implements [screen.Driver]. A sandbox that does not start is not the end:
// the next prompt tries again.
func (a *app) Start(ctx context.Context) error {
	a.screen.Print(banner(a.ui, a.Task.Version))
	a.refresh()
	options := a.Task
	options.Frontend, options.Steering = a, a.screen.Steering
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
	next, outcome, err := a.task.Load().Reopen(ctx, cfg)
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

func banner(ui config.UISettings, version string) render.Block {
	logo := []string{
		"▀ █▀▀ █   █▀█ █ █ █",
		"█ █▀  █▄▄ █▄█ ▀▄▀▄▀",
	}
	return func(t *render.Theme, width int) (lines []string) {
		switch {
		case ui.HideBanner:
		case t.Spoken || width < 60:
			lines = render.Text(t.Accent, "iflow "+version, width-2)
		default:
			lines = []string{t.Accent.Render(logo[0]), t.Accent.Render(logo[1]) + "  " + t.Muted.Render(version)}
		}
		if !ui.HideTips {
			if lines != nil {
				lines = append(lines, "")
			}
			lines = append(lines, render.Text(t.Muted, "Shift+Tab changes the approval mode, /sandbox shows what the agent can reach, "+
				"/undo takes back its last changes, and /help has the rest.", min(width-2, 78))...)
		}
		return render.Indent("  ", lines)
	}
}

func (a *app) look() screen.Look {
	return screen.Look{Theme: a.ui.Theme, Vim: a.ui.VimMode, Spoken: a.ui.ScreenReader}
}

// refresh brings all that follows from the settings and the run up to date.
func (a *app) refresh() {
	cfg := a.cfg()
	endpoint, _ := cfg.Endpoint() // before the first run's questions there is none
	status := screen.Status{Folder: a.tilde(cfg.Dir), Branch: task.Branch(cfg.Dir), Model: endpoint.Model,
		Untrusted: cfg.Trust.Level != trust.Trusted, Unsandboxed: cfg.Sandbox.Choice.Off}
	if cfg.Dir != cfg.Project.Dir {
		status.Folder = "a copy of " + a.tilde(cfg.Project.Dir)
	}
	var box *task.SandboxStatus
	if t := a.task.Load(); t != nil {
		box, status.ContextFiles = t.Sandbox(), len(t.Memory().Files)
		a.screen.SetContextLeft(t.Session.ContextLeft())
	}
	if box != nil {
		status.Provider, status.Network, status.Exposed = box.Provider, network(box), box.Open
	}
	if a.ui.ShowMemoryUsage {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		status.MemoryBytes = memory.Sys - memory.HeapReleased
	}
	a.files.Store(newFileIndex(cfg, a.ui.RecursiveSearch))
	a.editor.Store(newEditor(cfg, a.ui.Editor, box))
	a.screen.SetLook(a.look())
	a.screen.SetStatus(status)
}

func network(box *task.SandboxStatus) string {
	hosts := len(box.Hosts) + len(box.Forwarded)
	switch {
	case box.Closed, hosts == 0 && !box.Open:
		return "network closed"
	case box.Open:
		return "network open"
	}
	return render.Count(hosts, "host") + " allowed"
}

func (a *app) tilde(path string) string {
	if rel, err := filepath.Rel(a.cfg().Home, path); err == nil && paths.Within(path, a.cfg().Home) {
		return filepath.Join("~", rel)
	}
	return path
}
