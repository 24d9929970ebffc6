package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"iflow/agent/tools/internal/shell"
	"iflow/internal/shared/chat"
)

// Of long output, the end is the more telling part: it has the errors and the summary.
const (
	headBytes = 8_000
	tailBytes = 32_000
)

// defaultTimeout is in milliseconds.
const defaultTimeout = 120_000

type runShellCommand struct {
	Command     string `name:"command" required:"true" doc:"The command line or script."`
	Description string `name:"description" doc:"A few words for the user on what it does."`
	Dir         string `name:"dir_path,directory" doc:"Where to run it. Default: the working directory."`
	Timeout     int    `name:"timeout_ms" min:"1" doc:"How long a foreground command may take. Default: 120000, or as the user has set."`
	Background  bool   `name:"is_background,run_in_background" doc:"Leave it running, as for a server or a watcher."`
	Delay       int    `name:"delay_ms" default:"200" min:"0" max:"600000" doc:"How long to wait for a background command's first output."`
}

func (r runShellCommand) subject() string { return r.Command }

func (r runShellCommand) validate() error {
	if strings.TrimSpace(r.Command) == "" {
		return errors.New("command is empty")
	}
	return nil
}

func (r runShellCommand) run(ctx context.Context, s *Set) (chat.Result, error) {
	return r.runShowing(ctx, s, nil)
}

func (r runShellCommand) runShowing(ctx context.Context, s *Set, show func(string)) (chat.Result, error) {
	r.Timeout = cmp.Or(r.Timeout, max(s.tuning.ShellTimeout, 0), defaultTimeout)
	out, patience := &shell.Output{Head: headBytes, Tail: tailBytes}, r.Timeout
	if r.Background {
		out, patience = &shell.Output{Tail: backgroundBytes}, r.Delay
	}
	process, err := r.start(s, out)
	if err != nil {
		return chat.Result{}, err
	}
	if show != nil {
		defer out.Follow(show)()
	}
	select {
	case <-process.Done():
		return chat.Result{Text: withStatus(out.String(), process.Status())}, nil
	case <-ctx.Done():
		err = fmt.Errorf("the command was stopped: %w", ctx.Err())
	case <-time.After(time.Duration(patience) * time.Millisecond):
		if r.Background {
			s.background.add(backgroundJob{r.Command, process, out})
			return chat.Result{Text: joinLines(lastLines(out.String(), defaultLogLines),
				fmt.Sprintf("[Running in the background with pid %d.]", process.PID()))}, nil
		}
		err = fmt.Errorf("the command timed out and was stopped; raise timeout_ms above %d, or set is_background", r.Timeout)
	}
	process.Stop()
	return chat.Result{Text: out.String()}, err
}

func (r runShellCommand) start(s *Set, out *shell.Output) (*shell.Process, error) {
	dir, err := s.workspace.Open(r.Dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if !dir.IsDir() {
		return nil, fmt.Errorf("%s: no such directory; correct dir_path, or leave it out", dir.Name)
	}
	return s.shell.Start(r.Command, dir.Abs, out)
}

// withStatus adds no pid or duration, so that the agent can tell a call that
// merely repeats itself from one that makes progress.
func withStatus(output, status string) string {
	return joinLines(cmp.Or(output, "[No output.]"), "["+status+"]")
}
