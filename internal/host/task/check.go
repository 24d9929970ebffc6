package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"iflow/internal/host/program"
	"iflow/internal/shared/link"
	"iflow/internal/shared/plain"
)

// ErrCheck means that the command of [Task.Check] has run, and failed.
var ErrCheck = errors.New("the check failed")

// Check runs a shell command in the sandbox, and shows what it prints as progress. If a sandbox
// on another machine is lost meanwhile, the command runs again in a new one.
func (t *Task) Check(ctx context.Context, command string) error {
	t.working.Lock()
	defer t.working.Unlock()
	for losses := 1; ; losses++ {
		if err := t.checkOnce(ctx, command); !t.replaceLost(err, losses) {
			return err
		}
	}
}

func (t *Task) checkOnce(ctx context.Context, command string) error {
	return t.exec(ctx, command, func(box link.Executor) error {
		var tail program.Tail
		out := io.MultiWriter(&tail, plainWriter{progress{t.opts.Frontend}})
		status, err := box.Exec(ctx, link.Command{Argv: []string{"sh", "-c", command}}, link.Stdio{Out: out, Err: out})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil || status == 0:
			return err
		}
		const shown = 5
		return fmt.Errorf("%w with status %s", ErrCheck, strings.TrimSpace(fmt.Sprintf("%d\n%s", status, tail.Lines(shown))))
	})
}

// plainWriter passes on only what is safe to show.
type plainWriter struct{ io.Writer }

func (w plainWriter) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.Writer, plain.Text(string(text)))
	return len(text), err
}
