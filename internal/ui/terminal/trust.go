package terminal

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"charm.land/lipgloss/v2"

	"iflow/internal/host/config"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/task"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

// Trust implements [task.Person].
func (a *app) Trust(ctx context.Context, cfg *config.Config) (trust.Choice, error) {
	return choose(ctx, a, screen.Question{Title: "Trust this folder?", Body: describeFolder(cfg.Dir, cfg.Trust),
		Notes: func(t *render.Theme, width int) []string {
			return render.Text(t.Muted, "A trusted folder can configure iflow. In any other, the project's settings are ignored, and changes are vetted before they reach it.", width)
		}},
		choice(trust.Folder, "Trust this folder", ""),
		choice(trust.Parent, "Trust its parent", a.tilde(filepath.Dir(cfg.Dir))+" and all in it"),
		choice(trust.Refuse, "Do not trust it", ""))
}

func describeFolder(dir string, verdict trust.Verdict) render.Block {
	return func(t *render.Theme, width int) []string {
		oneLine := func(text string) string { return strings.ReplaceAll(render.Exact(text), "\n", `\n`) }
		lines := render.Verbatim(t.Bold, oneLine(dir), width)
		section := func(title string, items []string) {
			if len(items) > 0 {
				lines = append(lines, "", title)
			}
			for _, item := range items {
				lines = append(lines, render.Hang(t.Muted.Render("- "), render.Verbatim(lipgloss.Style{}, oneLine(item), width-2))...)
			}
		}
		section("Since it was last trusted:", verdict.Changes)
		section("What its files would do:", verdict.Snapshot.Grants)
		section("Its files for iflow:", verdict.Snapshot.Files())
		section("Its skills and sub-agents that you have not accepted yet:", verdict.Waiting())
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
