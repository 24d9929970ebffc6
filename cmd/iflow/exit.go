package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"iflow/internal/host/config"
	"iflow/internal/host/egress"
	"iflow/internal/host/egress/login"
	"iflow/internal/host/model"
	"iflow/internal/host/project/transcript"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/host/task/roster"
	"iflow/internal/host/task/taskfile"
	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/plain"
	"iflow/internal/ui/headless"
)

// errOutputClosed means that nothing reads standard output any more, as after "| head".
var errOutputClosed = errors.New("standard output has been closed")

// outputError gives the failure of a write to standard output its exit code.
func outputError(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return errOutputClosed
	}
	return err
}

// failures are the documented exit codes, with the names that JSON gives them.
// The first that fits is taken.
var failures = []struct {
	err  error
	name string
	code int
}{
	{errOutputClosed, "FatalOutputError", 141}, // as for a program that SIGPIPE has ended
	{context.Canceled, "FatalCancellationError", 130},
	{config.ErrNoEndpoint, "FatalAuthenticationError", 41},
	{model.ErrAuth, "FatalAuthenticationError", 41},
	{login.ErrUnusable, "FatalAuthenticationError", 41},
	{task.ErrInput, "FatalInputError", 42},
	{roster.ErrUnknown, "FatalInputError", 42},
	{roster.ErrName, "FatalInputError", 42},
	{taskfile.ErrInvalid, "FatalInputError", 42},
	{store.ErrUnknown, "FatalInputError", 42},
	{transcript.ErrUnknown, "FatalInputError", 42},
	{task.ErrCommand, "FatalInputError", 42},
	{config.ErrInvalid, "FatalConfigError", 52},
	{egress.ErrInvalid, "FatalConfigError", 52},
	{syscall.ENOSPC, "FatalToolExecutionError", 54},
	{syscall.EDQUOT, "FatalToolExecutionError", 54},
	{sandbox.ErrStart, "FatalSandboxError", 44},
	{session.ErrTurnLimit, "FatalTurnLimitedError", 53},
	{session.ErrCostLimit, "FatalCostLimitedError", 53},
	{sandbox.ErrFillsDisk, "FatalToolExecutionError", 54},
	{session.ErrDiskFull, "FatalToolExecutionError", 54},
	{config.ErrUntrusted, "FatalUntrustedWorkspaceError", 55},
}

// classify describes an error, or returns nil for none.
func classify(err error) *headless.Failure {
	if err == nil {
		return nil
	}
	failure := &headless.Failure{Type: "Error", Message: err.Error(), Code: 1}
	if errors.Is(err, context.Canceled) {
		failure.Message = "cancelled"
	}
	for _, known := range failures {
		if errors.Is(err, known.err) {
			failure.Type, failure.Code = known.name, known.code
			break
		}
	}
	return failure
}

// exitStatus ends the program with a status, and with nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// exitCode prints an error, unless that has been done, and returns its code.
func exitCode(err error, std streams) int {
	if status, said := errors.AsType[exitStatus](err); said || err == nil {
		return int(status)
	}
	failure := classify(err)
	fmt.Fprintln(std.err, "iflow:", plain.Text(failure.Message))
	return failure.Code
}
