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

	"github.com/creack/pty"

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

// ends are the guest's ends of a command's stdio. On a terminal, stdin and
// stdout are one file, and stderr is nil if it goes there too.
type ends struct {
	stdin, stdout, stderr *os.File
	child                 []*os.File
}

// connect gives cmd its pipes or its pseudo-terminal.
func connect(cmd *exec.Cmd, command link.Command) (*ends, error) {
	e := new(ends)
	var in, out, errout *os.File
	var inErr, outErr, errErr error
	if command.Terminal == nil {
		in, e.stdin, inErr = os.Pipe()
		e.stdout, out, outErr = os.Pipe()
	} else if e.stdin, in, inErr = pty.Open(); inErr == nil {
		e.stdout, out = e.stdin, in
		outErr = resize(e.stdin, *command.Terminal)
	}
	if errout = out; !command.TerminalStderr {
		e.stderr, errout, errErr = os.Pipe()
	}
	e.child = []*os.File{in, out, errout}
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		e.closeChildEnds()
		e.close()
		return nil, err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, errout
	return e, nil
}

func (e *ends) closeChildEnds() { closeAll(e.child...) }
func (e *ends) close()          { closeAll(e.stdin, e.stdout, e.stderr) }

// closeAll relies on Close being harmless for a nil or closed file.
func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func resize(terminal *os.File, size link.Size) error {
	return pty.Setsize(terminal, &pty.Winsize{Rows: size.Rows, Cols: size.Cols})
}
