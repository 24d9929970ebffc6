package terminal

import (
	"context"
	"fmt"
	"strings"

	"iflow/internal/shared/link"
	"iflow/internal/shared/words"
)

// shell runs a command of the user's in the sandbox, on a terminal of its own.
func (a *app) shell(ctx context.Context, command string) error {
	if strings.TrimSpace(command) == "" {
		return nil
	}
	argv := append([]string{"env", "TERM=xterm-256color"}, words.InShell(command)...)
	var status int
	err := a.screen.InPane(func(size link.Size, stdio link.Stdio) error {
		return a.task.Load().Exec(ctx, "!"+command, func(box link.Executor) (err error) {
			status, err = box.Exec(ctx, link.Command{Argv: argv, Terminal: &size, TerminalStderr: true}, stdio)
			return err
		})
	})
	if err == nil && status != 0 {
		a.note(fmt.Sprintf("Exit status %d.", status))
	}
	return err
}
