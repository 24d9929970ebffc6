package sandbox

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"iflow/internal/host/program"
	"iflow/internal/shared/link"
)

// statusKilled is what a shell reports for SIGKILL, which is also how the kernel
// enforces a memory limit.
const statusKilled = 128 + 9

// Exec runs a command that the user has asked for, and returns its exit status.
func (b *Box) Exec(ctx context.Context, command link.Command, stdio link.Stdio) (int, error) {
	if b.audit == nil {
		status, err := b.guest.Exec(ctx, command, stdio)
		return status, b.stopped(err)
	}

	var complaints program.Tail
	if stdio.Err = io.MultiWriter(&complaints, stdio.Err); command.TerminalStderr {
		stdio.Out = io.MultiWriter(&complaints, stdio.Out)
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go b.watchMounts(watching, b.plan.View.Slipped)

	status, err := b.guest.Exec(ctx, command, stdio)
	b.found("", b.audit.Check())
	b.explainBlocks(complaints.Lines(200))
	b.explainHidden(strings.Join(command.Argv, " "))
	if status == statusKilled {
		b.explainKill()
	}
	return status, b.stopped(err)
}

// watchMounts warns if a protection is lost under a command, which unlike an
// agent cannot be moved to a new sandbox.
func (b *Box) watchMounts(ctx context.Context, slipped func() (string, bool)) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if path, lost := slipped(); lost {
				b.warn(fmt.Sprintf("%q was replaced on the host, so it is no longer protected\nhint: end the command and run it again", path))
				return
			}
		}
	}
}
