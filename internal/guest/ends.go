package guest

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/creack/pty"

	"iflow/internal/shared/link"
)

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

// passOn copies a command's output until it ends. A daemon may hold the pipe
// open for ever, so once the command has exited, a pause ends the copy too, as
// does more output than the pipe can have held.
func passOn(to io.Writer, from io.Reader, exited <-chan struct{}) {
	const pause, pipeCapacity = 250 * time.Millisecond, 1 << 20

	chunks, done := make(chan []byte), make(chan struct{})
	defer close(done)
	go func() {
		defer close(chunks)
		for {
			chunk := make([]byte, 32<<10)
			n, err := from.Read(chunk)
			select {
			case chunks <- chunk[:n]:
			case <-done:
				return
			}
			if err != nil {
				return
			}
		}
	}()

	var silence <-chan time.Time
	for late := 0; late <= pipeCapacity; {
		select {
		case <-exited:
			exited, silence = nil, time.After(pause)
		case <-silence:
			return
		case chunk, open := <-chunks:
			if _, err := to.Write(chunk); !open || err != nil {
				return
			}
			if exited == nil {
				late, silence = late+len(chunk), time.After(pause)
			}
		}
	}
}
