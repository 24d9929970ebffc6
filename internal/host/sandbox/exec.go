package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"iflow/agent"
	"iflow/agent/memory"
	"iflow/internal/host/program"
	"iflow/internal/shared/link"
)

// statusKilled is what a shell reports for SIGKILL, which is also how the kernel
// enforces a memory limit.
const statusKilled = 128 + 9

// Prompt has the agent work on a prompt, with host serving its calls.
func (b *Sandbox) Prompt(ctx context.Context, host agent.Host, prompt string) error {
	return b.stopped(b.guest.Prompt(ctx, host, prompt))
}

// Delegate has the agent work for a sub-agent's host. If the sandbox dies, the prompt's own work says why.
func (b *Sandbox) Delegate(ctx context.Context, host agent.Host) error {
	return b.guest.Delegate(ctx, host)
}

// Recall reads files as the sandbox sees them, so that its secrets stay hidden.
// The query has the host's paths.
func (b *Sandbox) Recall(ctx context.Context, query memory.Query) (memory.Found, error) {
	dirs, named := query.Dirs, query.Named
	query.Dirs, query.Named = nil, nil
	for _, dir := range dirs {
		query.Dirs = append(query.Dirs, b.Config.Inside(dir))
	}
	for _, file := range named {
		query.Named = append(query.Named, memory.Named{Root: b.Config.Inside(file.Root), Path: b.Config.Inside(file.Path)})
	}
	found, err := b.guest.Recall(ctx, query)
	return found, b.stopped(err)
}

// Busy reports whether any process but the guest may be alive in the sandbox.
func (b *Sandbox) Busy(ctx context.Context) bool {
	if b.ended {
		return false
	}
	alone, err := b.guest.Alone(ctx)
	return err != nil || !alone
}

// stopped says why the sandbox has died, if that is the error.
func (b *Sandbox) stopped(err error) error {
	if errors.Is(err, link.ErrClosed) {
		return fmt.Errorf("%w: %w", ErrStopped, b.explain(err))
	}
	return err
}

// Exec runs a command that the user has asked for, and returns its exit status.
func (b *Sandbox) Exec(ctx context.Context, command link.Command, stdio link.Stdio) (int, error) {
	if !b.plan.Provider.Confines {
		status, err := b.guest.Exec(ctx, command, stdio)
		return status, b.stopped(err)
	}

	var complaints, printed program.Tail
	stdio.Err, stdio.Out = io.MultiWriter(&complaints, stdio.Err), io.MultiWriter(&printed, cmp.Or(stdio.Out, io.Discard))
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go b.watchMounts(watching, b.plan.View.Slipped)

	status, err := b.guest.Exec(ctx, command, stdio)
	if full := b.CheckDisk(); full != nil {
		return 0, fmt.Errorf("%w: %w", ErrStopped, full)
	}
	b.Workspace.Audit()
	output := complaints.Lines(200)
	if status != 0 || command.TerminalStderr { // test runners complain on stdout
		output += "\n" + printed.Lines(200)
	}
	b.Explain(strings.Join(command.Argv, " "), output)
	if status == statusKilled {
		b.explainKill()
	}
	return status, b.stopped(err)
}

// watchMounts warns if a protection is lost under a command, which unlike an
// agent cannot be moved to a new sandbox.
func (b *Sandbox) watchMounts(ctx context.Context, slipped func() (string, bool)) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if path, lost := slipped(); lost {
				b.Notices.Warn(fmt.Sprintf("%q was replaced on the host, so it is no longer protected\nhint: end the command and run it again; with --workspace=staged this cannot happen", path))
				return
			}
		}
	}
}
