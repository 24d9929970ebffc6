package terminal

import (
	"context"
	"fmt"
	"strings"

	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

func (a *app) memory(ctx context.Context, args string) error {
	t := a.task.Load()
	verb, fact := firstWord(args)
	var err error
	switch {
	case verb == "" || verb == "list" || verb == "show":
		err = a.startSandbox(ctx)
	case verb == "refresh" || verb == "reload":
		err = t.RefreshMemory(ctx)
	case verb == "add" && fact != "":
		if err = t.Remember(fact); err == nil {
			a.note("Remembered, for every project.")
			err = t.RefreshMemory(ctx)
		}
	default:
		return notUnderstood("/memory", args, "show, list, refresh or add TEXT")
	}
	if err != nil {
		return err
	}

	memory := t.Memory()
	switch {
	case memory.Text == "":
		a.note("There are no context files. /init has the model write one.")
	case verb == "show":
		a.screen.Print(screen.Listing(strings.TrimSpace(memory.Text)))
	default:
		var rows []render.Row
		for i, file := range memory.Files {
			lines := strings.Count(strings.TrimSpace(file.Text), "\n") + 1
			rows = append(rows, render.Row{Label: fmt.Sprintf("%d.", i+1), Text: a.tilde(file.Path) + " (" + render.Count(lines, "line") + ")"})
		}
		a.screen.Print(screen.Table("Context files", rows))
	}
	return nil
}
