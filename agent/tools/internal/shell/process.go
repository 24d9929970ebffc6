package shell

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"iflow/internal/shared/outflow"
)

const (
	// lingerTime is how long a command's output may stay open after it has
	// exited, as it does for the "tee" of "cmd > >(tee log)".
	lingerTime = 100 * time.Millisecond
	// stopTime is how long a group has to clean up before it is killed.
	stopTime = 500 * time.Millisecond
)

// Process is a command and the process group that it leads.
type Process struct {
	cmd *exec.Cmd
	// Each is closed when its event happens: the command has been reaped; its
	// output is complete as well.
	exited, done chan struct{}
	output       *outflow.Flow
	err          error
}

// watch follows a started command, and takes over the reading end of its pipe.
func watch(cmd *exec.Cmd, pipe *os.File, out io.Writer) *Process {
	p := &Process{cmd: cmd, exited: make(chan struct{}), done: make(chan struct{}), output: outflow.Follow(pipe, out)}
	go func() {
		defer close(p.done)
		p.err = cmd.Wait()
		close(p.exited)
		p.output.CatchUp(time.Now().Add(lingerTime))
	}()
	return p
}

// PID identifies the command's shell and its process group.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the command has exited and all that it wrote has been
// delivered. What it started may still be running.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether Done is still open.
func (p *Process) Running() bool { return !isClosed(p.done) }

// Status is "running", or how the command ended: "exit status 1", "signal: killed".
func (p *Process) Status() string {
	switch {
	case p.Running():
		return "running"
	case p.cmd.ProcessState == nil:
		return p.err.Error()
	}
	return p.cmd.ProcessState.String()
}

// Stop ends the process group, gently at first, and waits for Done.
// A second call is harmless.
func (p *Process) Stop() {
	if p.signal(syscall.SIGTERM) {
		select {
		case <-p.output.Silent():
		case <-time.After(stopTime):
		}
		p.signal(syscall.SIGKILL)
	}
	<-p.done
}

// gone reports whether there is nothing left to stop.
func (p *Process) gone() bool { return !p.Running() && !p.signal(0) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
