package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"iflow/checkpoint"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/plain"
	"iflow/internal/shared/words"
)

func newRunCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command in the sandbox, with no model",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return hint.Errorf("%w: there is no command", errInput).Try("write it after --, as in: iflow sandbox run -- npm test")
			}
			return nil
		},
		RunE: a.runCommand,
	}
	command.Flags().SetInterspersed(false)
	return command
}

func (a *app) runCommand(cmd *cobra.Command, argv []string) error {
	options, err := a.sandboxOptions(cmd)
	if err != nil {
		return err
	}
	if err := options.Config.CheckTrust(); err != nil {
		return err
	}
	starting, stop := interruptible(cmd.Context())
	defer stop()
	var leave func()
	if options.Config, leave, err = a.enterWorkspace(starting, options.Config); err != nil {
		return err
	}
	defer leave()
	guard := task.NewGuard(options)
	guard.Begin(starting, checkpoint.Note{Subject: options.Config.Redact(words.Join(argv))})
	guard.EndAtClose(checkpoint.Note{})
	box, err := sandbox.Open(starting, options)
	if err != nil {
		guard.Close(nil)
		return err
	}
	// From here on, signals are for the command.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, forwardedSignals...)
	defer signal.Stop(signals)

	var status int
	if err = guard.Ready(); err == nil {
		status, err = a.attach(cmd.Context(), box, argv, signals)
	}
	if report := guard.Close(box); report != nil {
		fmt.Fprintln(a.err, "iflow:", plain.Text(report.String()))
	}
	if err != nil {
		return err
	}
	return exitStatus(status)
}

// attach runs a command on this process's stdio. It gets a terminal of its own
// if that is one, so it never holds the user's.
func (a *app) attach(ctx context.Context, box *sandbox.Box, argv []string, signals <-chan os.Signal) (int, error) {
	command := link.Command{Argv: argv}
	if isTerminal(a.in) && isTerminal(a.out) {
		before, err := term.MakeRaw(int(a.in.Fd()))
		if err != nil {
			return 0, err
		}
		a.raw.Store(true)
		defer func() {
			_ = term.Restore(int(a.in.Fd()), before) // it fails if the terminal has gone
			a.raw.Store(false)
		}()
		command.Terminal, command.TerminalStderr = a.terminalSize(), isTerminal(a.err)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	controls := make(chan link.Control)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case received := <-signals:
				select {
				case controls <- a.control(received):
				case <-ctx.Done():
				}
			}
		}
	}()
	return box.Exec(ctx, command, link.Stdio{In: a.in, Out: filtered(a.out), Err: filtered(a.err), Controls: controls})
}

// filtered keeps a command from the terminal's clipboard. A file or a pipe gets every byte.
func filtered(file *os.File) io.Writer {
	if isTerminal(file) {
		return plain.Filter(file)
	}
	return file
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (a *app) terminalSize() *link.Size {
	cols, rows, _ := term.GetSize(int(a.out.Fd())) // zero means unknown to the other side too
	return &link.Size{Rows: uint16(rows), Cols: uint16(cols)}
}
