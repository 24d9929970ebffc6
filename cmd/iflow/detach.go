package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A command detaches by running itself again, in a session of its own. The child gets the command
// line on its input, so that none of it shows among the processes, and inherits the environment.
// The parent passes on what the child prints, and returns when that says so, or ends.

const (
	// detachedRole is the only argument of such a child.
	detachedRole = "__task"
	// released begins its last line, which is the parent's output. No message holds that character.
	released = "\x00"
)

// job is what this process is to do.
type job struct {
	Args []string
	// Detached is set in the child. Prompt is then all of that, with what was piped in.
	Detached bool
	Prompt   string
}

func readJob(args []string, in io.Reader) (j job, err error) {
	if !slices.Equal(args, []string{detachedRole}) {
		return job{Args: args}, nil
	}
	err = gob.NewDecoder(in).Decode(&j)
	return j, err
}

// detach is the parent's side.
func (a *app) detach(ctx context.Context, prompt string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var input bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(job{Args: a.job.Args, Detached: true, Prompt: prompt}); err != nil {
		return err
	}
	child := exec.Command(self, detachedRole)
	output, err := child.StdoutPipe()
	if err != nil {
		return err
	}
	child.Stdin, child.Stderr, child.SysProcAttr = &input, child.Stdout, ownSession()
	if err := child.Start(); err != nil {
		return fmt.Errorf("the task's process cannot be started: %w", err)
	}
	defer context.AfterFunc(ctx, func() {
		if child.Process.Signal(os.Interrupt) != nil { // as on Windows
			_ = child.Process.Kill() // it may have ended
		}
	})()
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if before, answer, isLast := strings.Cut(line, released); isLast {
			fmt.Fprint(a.err, before)
			_, err := fmt.Fprint(a.out, answer)
			return outputError(err)
		}
		if fmt.Fprint(a.err, line); err != nil {
			break
		}
	}
	if _ = child.Wait(); child.ProcessState.ExitCode() <= 0 { // otherwise it has said why
		return fmt.Errorf("the task's process has ended too early: %s", child.ProcessState)
	}
	return exitStatus(child.ProcessState.ExitCode())
}

// release is the child's side. What it prints afterwards goes nowhere.
func (a *app) release(answer string) { fmt.Fprintln(a.err, released+answer) }
