package terminal

import (
	"iflow/internal/host/config"
	"iflow/internal/ui/terminal/render"
)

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
