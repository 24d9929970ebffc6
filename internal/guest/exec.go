package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"sync"

	"iflow/internal/shared/link"
	"iflow/internal/shared/paths"
)

// The statuses that shells give when a command cannot be started.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

// Exec runs one command with the host's stdio.
func (g *guest) Exec(ctx context.Context, command link.Command, stdio link.Stdio) (int, error) {
	argv := command.Argv
	if len(argv) == 0 {
		return 0, errors.New("no command was given")
	}
	if script := g.setup.Setting.ShellInit; script != "" {
		argv = append([]string{preferredShell(), "-c", `. "$0"; exec "$@"`, script}, argv...)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = command.Dir
	cmd.Env = append(cmd.Environ(), command.Env...)
	ends, err := connect(cmd, command)
	if err != nil {
		return 0, err
	}
	defer ends.close()
	isolate(cmd, command.Terminal != nil)

	err = cmd.Start()
	ends.closeChildEnds()
	if err != nil {
		fmt.Fprintf(stdio.Err, "iflow: in the sandbox: %v\n", whatIsMissing(cmd, err))
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return statusNotFound, nil
		}
		return statusCannotRun, nil
	}

	g.nudge()
	exited := make(chan struct{})
	go func() {
		_, _ = io.Copy(ends.stdin, stdio.In)
		if command.Terminal == nil {
			ends.stdin.Close()
		}
	}()
	var output sync.WaitGroup
	output.Go(func() { passOn(stdio.Out, ends.stdout, exited) })
	if ends.stderr != nil {
		output.Go(func() { passOn(stdio.Err, ends.stderr, exited) })
	}
	go obey(ctx, cmd.Process, ends.stdin, stdio.Controls, exited)

	_ = cmd.Wait() // the state tells all
	signalGroup(cmd.Process, "SIGKILL")
	close(exited)
	output.Wait()
	return exitStatus(cmd.ProcessState), nil
}

// obey passes on signals and changes of size until the command has exited.
func obey(ctx context.Context, process *os.Process, terminal *os.File, controls <-chan link.Control, exited <-chan struct{}) {
	for {
		select {
		case <-exited:
			return
		case <-ctx.Done():
			signalGroup(process, "SIGKILL")
			return
		case control := <-controls:
			if control.Resize != nil {
				_ = resize(terminal, *control.Resize)
			} else {
				signalGroup(process, control.Signal)
			}
		}
	}
}

func preferredShell() string {
	if bash, err := exec.LookPath("bash"); err == nil {
		return bash
	}
	return "sh"
}

// whatIsMissing corrects an error that blames the program for any file that its start has lacked.
func whatIsMissing(cmd *exec.Cmd, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, absent := os.Stat(cmd.Dir); cmd.Dir != "" && absent != nil {
		return fmt.Errorf("there is no folder %s to start in", cmd.Dir)
	}
	if _, absent := os.Stat(paths.From(cmd.Dir, cmd.Path)); absent == nil {
		return fmt.Errorf("%s is there, but not its interpreter: check its #! line, which must not end in CRLF", cmd.Path)
	}
	return err
}
