// Package shell runs commands, each in a process group of its own, and sees to
// it that none of those groups outlives it.
package shell

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
)

// Shell starts commands. Its methods may be called concurrently.
type Shell struct {
	program func() string
	env     []string
	init    string

	mu     sync.Mutex
	live   []*Process
	closed bool
}

// New returns a shell whose commands get env, with settings added that keep
// programs from waiting for a person. Unless init is empty, it is the path of a
// script to read before each command.
func New(env []string, init string) *Shell {
	return &Shell{
		program: sync.OnceValue(findProgram),
		init:    init,
		env: slices.Concat(env, []string{
			"IFLOW_CLI=1", "GEMINI_CLI=1",
			"TERM=dumb", "PAGER=cat", "GIT_PAGER=cat",
			"EDITOR=true", "VISUAL=true", "GIT_EDITOR=true",
			"GIT_TERMINAL_PROMPT=0", "DEBIAN_FRONTEND=noninteractive",
		}),
	}
}

// Start runs a command in dir, with the null device for its input. Its output
// and its errors go to out, in the order in which they were written.
func (s *Shell) Start(command, dir string, out io.Writer) (*Process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the shell has been closed")
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("start the shell: %w", err)
	}
	defer w.Close()

	cmd := exec.Command(s.program(), arguments(s.init, command)...)
	cmd.Dir, cmd.Env = dir, append(slices.Clip(s.env), "PWD="+dir)
	cmd.Stdout, cmd.Stderr = w, w
	cmd.SysProcAttr = ownGroup()
	if err := cmd.Start(); err != nil {
		r.Close()
		return nil, fmt.Errorf("start the shell: %w", err)
	}
	p := watch(cmd, r, out)
	s.live = append(slices.DeleteFunc(s.live, (*Process).gone), p)
	return p, nil
}

// Close stops all that is still running, including what finished commands left
// behind in their process groups.
func (s *Shell) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stopping sync.WaitGroup
	for _, p := range s.live {
		stopping.Go(p.Stop)
	}
	stopping.Wait()
	s.live, s.closed = nil, true
}
