package main

import (
	"context"
	"io"
	"os"
	"os/signal"

	"golang.org/x/term"

	"iflow/internal/shared/link"
	"iflow/internal/shared/plain"
)

// attach runs a command on this process's stdio. It gets a terminal of its own
// if that is one, so it never holds the user's.
func (a *app) attach(ctx context.Context, box link.Executor, command link.Command) (int, error) {
	// From here on, signals are for the command.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, forwardedSignals...)
	if a.atTerminal() {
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

func (s streams) atTerminal() bool { return isTerminal(s.in) && isTerminal(s.out) }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (a *app) terminalSize() *link.Size {
	cols, rows, _ := term.GetSize(int(a.out.Fd())) // zero means unknown to the other side too
	return &link.Size{Rows: uint16(rows), Cols: uint16(cols)}
}
