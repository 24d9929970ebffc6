// Command iflow is a coding agent that does its work inside a sandbox.
//
// This package parses the command line, wires the other packages together and
// maps their errors to exit codes. See docs/architecture.md for the rest.
package main

import (
	"context"
	"os"

	"iflow/internal/guest/roles"
	"iflow/internal/ui/terminal/keeper"
)

func main() {
	roles.Play()
	keeper.Play()
	os.Exit(execute(context.Background(), os.Args[1:], streams{os.Stdin, os.Stdout, os.Stderr}))
}

// streams are the process's own.
type streams struct{ in, out, err *os.File }

func execute(ctx context.Context, args []string, std streams) int {
	job, err := readJob(args, std.in)
	if err != nil {
		return exitCode(err, std)
	}
	a := &app{streams: std, job: job}
	root := newRootCommand(a)
	a.keepPrompt(root, job.Args)
	root.SetArgs(respell(root, job.Args))
	root.SetOut(std.out)
	root.SetErr(std.err)
	return exitCode(root.ExecuteContext(ctx), std)
}
