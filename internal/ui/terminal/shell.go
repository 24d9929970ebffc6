package terminal

import (
	"context"
	"fmt"
	"strings"

	"iflow/internal/shared/link"
)

// withShell runs its argument in bash, or where the image has none, in sh.
const withShell = `command -v bash >/dev/null && exec bash -c "$0"; exec sh -c "$0"`

// shell runs a command of the user's in the sandbox, on a terminal of its own.
func (a *app) shell(ctx context.Context, command string) error {
	if strings.TrimSpace(command) == "" {
		return nil
	}
	argv := []string{"env", "TERM=xterm-256color", "sh", "-c", withShell, command}
	var status int
	err := a.screen.InPane(func(size link.Size, stdio link.Stdio) (err error) {
		status, err = a.run.Load().Exec(ctx, "!"+command, link.Command{Argv: argv, Terminal: &size, TerminalStderr: true}, stdio)
		return err
	})
	if err == nil && status != 0 {
		a.note(fmt.Sprintf("Exit status %d.", status))
	}
	return err
}
