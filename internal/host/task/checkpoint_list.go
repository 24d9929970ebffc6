package task

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"

	"iflow/internal/host/config"
	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/plain"
)

// Listing returns a list of checkpoints as text that is safe to show.
func Listing(cfg *config.Config, list []store.Checkpoint) string {
	return Excerpt(cfg, list, func(store.Checkpoint) bool { return true })
}

// Excerpt is a [Listing] of the wanted checkpoints, which keep their numbers.
func Excerpt(cfg *config.Config, list []store.Checkpoint, wanted func(store.Checkpoint) bool) string {
	const width = 200
	project := plain.Line(filepath.Base(cfg.Dir), width)
	switch {
	case len(list) > 0:
	case !cfg.Records.Checkpoints:
		return fmt.Sprintf("No checkpoints for project '%s': checkpointing is off. Pass --checkpointing to turn it on.\n", project)
	default:
		return fmt.Sprintf("No checkpoints for project '%s': nothing that could change it has run here.\n", project)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "Available checkpoints for project '%s':\n", project)
	for i, c := range list {
		if !wanted(c) {
			continue
		}
		fmt.Fprintf(&b, "\n%d. %s\n", i+1, plain.Line(c.Name, width))
		field := func(label, value string) {
			if value != "" {
				fmt.Fprintf(&b, "   %s: %s\n", label, plain.Line(value, width))
			}
		}
		field(subjectLabel(c), strings.TrimPrefix(c.Subject, cfg.Dir+string(filepath.Separator)))
		field(occasion(c))
		field("Time", Ago(c.Time))
		field("Unreadable", c.Problem)
	}
	return b.String()
}

// occasion says why a checkpoint was taken. Its record has a word for that where it has no tool.
func occasion(c store.Checkpoint) (label, text string) {
	switch c.Tool {
	case store.Start:
		return "Taken", "before it began"
	case store.End:
		return "Taken", "after a prompt or command"
	case store.Manual:
		return "Taken", "at your request"
	case store.BeforeRestore:
		return "Taken", "before files were restored or applied"
	}
	return "Tool", c.Tool
}

func subjectLabel(c store.Checkpoint) string {
	switch {
	case c.File != "":
		return "Modified"
	case c.Call != nil:
		return "Command"
	case c.Tool == store.Manual:
		return "Label"
	case c.Tool == store.BeforeRestore:
		return "Going back to"
	case c.Tool == store.Start:
		return "Prompt or command"
	}
	return "Before"
}

// Ago says roughly how long it has been since a time.
func Ago(t time.Time) string { return strings.ToLower(units.HumanDuration(time.Since(t))) + " ago" }
