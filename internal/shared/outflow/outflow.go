// Package outflow carries a command's output to a writer, to the last byte that the
// command has written, without waiting for a daemon that it has left with the pipe.
//
// [exec.Cmd.WaitDelay] cannot do that. When its time is up it drops what is still in
// the pipe, as some is on a busy machine or behind a slow writer. On Windows, where
// a pipe has no deadlines, this package does no better.
package outflow

import (
	"errors"
	"io"
	"os"
	"time"
)

// PipeCapacity is the most that a process without privileges can make a pipe hold.
const PipeCapacity = 1 << 20

// Flow is the copying from one pipe.
type Flow struct {
	pipe             *os.File
	caughtUp, silent chan struct{}
	err              error
}

// Follow takes over the reading end of a pipe, and copies until nothing can write to it any more.
func Follow(pipe *os.File, out io.Writer) *Flow {
	f := &Flow{pipe: pipe, caughtUp: make(chan struct{}), silent: make(chan struct{})}
	go func() {
		defer close(f.silent)
		defer pipe.Close()
		if _, f.err = io.Copy(out, pipe); errors.Is(f.err, os.ErrDeadlineExceeded) {
			f.err = drain(out, pipe)
			close(f.caughtUp)
			_, _ = io.Copy(out, pipe) // or what was left running would block or die on writing
		}
	}()
	return f
}

// CatchUp returns once all that is written before the deadline has been delivered. That is
// sooner if nothing can write any more.
func (f *Flow) CatchUp(deadline time.Time) {
	var giveUp <-chan time.Time
	if f.pipe.SetReadDeadline(deadline) != nil {
		giveUp = time.After(time.Until(deadline)) // pipes have no deadlines on Windows
	}
	select {
	case <-f.silent:
	case <-f.caughtUp:
	case <-giveUp:
	}
}

// Silent is closed when the copying has ended.
func (f *Flow) Silent() <-chan struct{} { return f.silent }

// stop ends the copying, and returns the writer's error.
func (f *Flow) stop() error {
	f.pipe.Close()
	if <-f.silent; errors.Is(f.err, os.ErrClosed) {
		return nil
	}
	return f.err
}
