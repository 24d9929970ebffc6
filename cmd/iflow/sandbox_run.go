package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/term"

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
				return hint.Errorf("%w: there is no command", task.ErrInput).Try("write it after --, as in: iflow sandbox run -- npm test")
			}
			return nil
		},
		RunE: a.runCommand,
	}
	command.Flags().SetInterspersed(false)
	return command
}

func (a *app) runCommand(cmd *cobra.Command, argv []string) error {
	cfg, err := read(cmd, true, a.warn)
	if err != nil {
		return err
	}
	starting, stop := interruptible(cmd.Context())
	defer stop()
	t, err := task.Open(starting, task.Options{Config: cfg, Frontend: a, Once: true})
	if err != nil {
		return err
	}
	var status int
	err = t.Exec(starting, words.Join(argv), func(box link.Executor) (err error) {
		// From here on, signals are for the command.
		signals := make(chan os.Signal, 8)
		signal.Notify(signals, forwardedSignals...)
		status, err = a.attach(cmd.Context(), box, argv, signals)
		return err
	})
	a.report(t.Close())
	return cmp.Or(outputError(err), error(exitStatus(status)))
}

// attach runs a command on this process's stdio. It gets a terminal of its own
// if that is one, so it never holds the user's.
func (a *app) attach(ctx context.Context, box link.Executor, argv []string, signals <-chan os.Signal) (int, error) {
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
