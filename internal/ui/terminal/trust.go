package terminal

import (
	"context"
	"fmt"
	"path/filepath"

	"charm.land/lipgloss/v2"

	"iflow/internal/host/config"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/task"
	"iflow/internal/ui/caution"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

// Trust implements [task.Person].
func (a *app) Trust(ctx context.Context, cfg *config.Config) (trust.Choice, error) {
	return choose(ctx, a, screen.Question{Title: "Trust this folder?", Body: describeFolder(cfg.Dir, cfg.Trust),
		Notes: func(t *render.Theme, width int) []string {
			return render.Text(t.Muted, caution.Trust, width)
		}},
		choice(trust.Folder, "Trust this folder", ""),
		choice(trust.Parent, "Trust its parent", a.tilde(filepath.Dir(cfg.Dir))+" and all in it"),
		choice(trust.Refuse, "Do not trust it", ""))
}

func describeFolder(dir string, verdict trust.Verdict) render.Block {
	return func(t *render.Theme, width int) []string {
		lines := render.Verbatim(t.Bold, render.ExactLine(dir), width)
		for _, section := range caution.Folder(verdict) {
			lines = append(append(lines, ""), render.Text(lipgloss.Style{}, section.Heading, width)...)
			for _, item := range section.Items {
				lines = append(lines, render.Hang(t.Muted.Render("- "), render.Verbatim(lipgloss.Style{}, render.ExactLine(item), width-2))...)
			}
		}
		return lines
	}
}

func (a *app) permissions(ctx context.Context, _ string) error {
	cfg, err := a.cfg().Reload() // the question is about the files as they now are
	if err == nil {
		cfg, err = task.DecideTrust(ctx, cfg, a)
	}
	if err != nil {
		return err
	}
	a.note(fmt.Sprintf("The folder is %s (%s).", cfg.Trust.Level, a.tilde(cfg.Trust.Origin)))
	a.ui = cfg.UI
	return a.reopen(ctx, cfg)
}
