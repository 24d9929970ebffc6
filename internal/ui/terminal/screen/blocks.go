package screen

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"iflow/internal/host/task"
	"iflow/internal/ui/terminal/render"
)

// Whatever comes from outside is indented, so only iflow writes in the first
// column, where a question has its frame.

// Note is a remark of iflow's.
func Note(text string) render.Block {
	return func(t *render.Theme, width int) []string {
		return render.Marked(t.Mark(t.Muted, "·", "Note"), t.Muted, text, width)
	}
}

// Warning is something that the person should know.
func Warning(text string) render.Block {
	return func(t *render.Theme, width int) []string {
		return withHint(t, t.Mark(t.Warn, "!", "Warning"), t.Warn, text, width)
	}
}

// Failure shows an error.
func Failure(err error) render.Block {
	return func(t *render.Theme, width int) []string {
		return withHint(t, t.Mark(t.Bad, "✗", "Error"), t.Bad, err.Error(), width)
	}
}

func withHint(t *render.Theme, mark string, style lipgloss.Style, text string, width int) []string {
	text, hint, found := strings.Cut(text, "\nhint: ")
	lines := render.Marked(mark, style, text, width)
	if found {
		lines = append(lines, render.Marked("  ", t.Muted, "hint: "+hint, width)...)
	}
	return lines
}

// Listing is text whose spacing matters.
func Listing(text string) render.Block {
	return func(_ *render.Theme, width int) []string {
		return render.Indent("  ", render.Verbatim(lipgloss.Style{}, text, width-2))
	}
}

// Outline is text whose lines are headings unless they are indented.
func Outline(text string) render.Block {
	return func(t *render.Theme, width int) (lines []string) {
		for line := range strings.Lines(text) {
			if item, indented := strings.CutPrefix(line, "  "); indented {
				lines = append(lines, render.Marked("    ", lipgloss.Style{}, item, width)...)
			} else {
				lines = append(lines, render.Marked("  ", t.Bold, line, width)...)
			}
		}
		return lines
	}
}

// Table is rows under a heading.
func Table(heading string, rows []render.Row) render.Block {
	return func(t *render.Theme, width int) []string {
		return render.Indent("  ", append(render.Text(t.Bold, heading, width-2), render.Rows(t, rows, width-2)...))
	}
}

func entered(line string) render.Block {
	return func(t *render.Theme, width int) []string {
		if command, found := strings.CutPrefix(line, "!"); found {
			return render.Marked(t.Mark(t.Warn, "$", "Your command"), t.Bold, command, width)
		}
		lines := render.Marked(t.Mark(t.Accent, ">", "You"), t.Bold, line, width)
		// What was typed around a long paste is at its ends.
		const kept = 3
		if task.IsLong(line) && len(lines) > task.GlanceLines {
			gap := t.Muted.Render("  … " + render.Count(len(lines)-2*kept, "more line"))
			return slices.Concat(lines[:kept], []string{gap}, render.Tail(lines, kept))
		}
		return lines
	}
}

func said(text string, first bool) render.Block {
	return func(t *render.Theme, width int) []string {
		mark := "  "
		if first {
			mark = t.Mark(t.Accent, "◆", "Model")
		}
		return render.Hang(mark, render.Markdown(t, text, width-lipgloss.Width(mark)))
	}
}

func spaced(block render.Block) render.Block {
	return func(t *render.Theme, width int) []string { return append([]string{""}, block(t, width)...) }
}
