// Package terminal is the interactive session. It runs on the host.
//
// Package screen draws and reads keys; this package does what they ask for. Each
// line that the person enters is dealt with by ordinary blocking code, which
// prints and asks questions as it goes. [app.Submit] is the place to begin, and
// commands.go has the table of slash commands.
package terminal

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/ui/terminal/keeper"
	"iflow/internal/ui/terminal/screen"
)

// Options describe a session.
type Options struct {
	In, Out *os.File
	// Task is completed with the front end.
	Task task.Options
	// Warn is used once the screen has closed.
	Warn func(string)
	// Prompt, if set, is the first line.
	Prompt string
}

// app is a [screen.Driver], a [task.Frontend] and a [task.Person].
type app struct {
	Options
	screen *screen.Screen
	closed atomic.Bool // whether the screen has
	// editing is set while an editor has the terminal, and Ctrl+C is a signal again.
	editing atomic.Bool

	// These are for any goroutine. task is nil until the settings are complete.
	task      atomic.Pointer[task.Task]
	files     atomic.Pointer[fileIndex]
	custom    atomic.Pointer[[]command]
	editor    atomic.Pointer[editor]
	lastReply atomic.Pointer[string]

	// The rest is for the one line that is being dealt with.
	ui        config.UISettings  // as the person has changed them since the start
	interrupt context.CancelFunc // ends the work on a prompt
}

// cfg returns the task's settings, or until there is one, those of the start.
func (a *app) cfg() *config.Config {
	if t := a.task.Load(); t != nil {
		return t.Config()
	}
	return a.Task.Config
}

// Run holds a session until the person leaves or ctx ends, and says what has come of it.
func Run(ctx context.Context, options Options) (outcome task.Outcome, err error) {
	dismiss, err := keeper.Start(options.In, options.Out)
	if err != nil {
		options.Warn("after a crash the terminal may need the reset command: " + err.Error())
	} else {
		defer dismiss()
	}
	a := &app{Options: options, ui: options.Task.Config.UI}
	ctx, stop := a.untilInterrupt(ctx)
	defer stop()
	a.screen = screen.New(ctx, a, a.look(), options.In, options.Out)
	err = a.screen.Run()
	if a.closed.Store(true); ctx.Err() != nil {
		err = ctx.Err()
	}
	if t := a.task.Load(); t != nil {
		outcome = t.Close()
	}
	return outcome, err
}

// untilInterrupt returns a context that SIGINT ends, unless it is meant for an editor.
func (a *app) untilInterrupt(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	go func() {
		for range interrupts {
			if !a.editing.Load() {
				cancel()
			}
		}
	}()
	return ctx, func() {
		cancel()
		signal.Stop(interrupts)
		close(interrupts)
	}
}

// Submit implements [screen.Driver].
func (a *app) Submit(ctx context.Context, line string) error {
	if c, args, found := a.commandIn(line); found && c.urgent {
		return a.serve(ctx, c, args)
	}
	defer a.refresh()
	a.record(line)
	if strings.HasPrefix(line, "/") {
		a.readCommands() // one may have been written just now
	}
	if command, isShell := strings.CutPrefix(line, "!"); isShell {
		return a.shell(ctx, command)
	}
	if c, args, found := a.commandIn(line); found {
		return a.serve(ctx, c, args)
	}
	if word, _ := firstWord(line); isCommand(line) && !a.task.Load().Tools.NamesPrompt(line) && !a.cfg().Withholds(word[1:]) {
		return a.unknownCommand(word)
	}
	return a.converse(ctx, line)
}

// record keeps a line for later runs, without model keys.
func (a *app) record(line string) {
	const maxLineBytes = 16 << 10
	if len(line) > maxLineBytes || strings.HasPrefix(line, "/settings ") {
		return
	}
	if err := a.cfg().Project.AddTyped(a.cfg().Redact(line)); err != nil {
		a.warn("the history is not being saved: " + err.Error())
	}
}

func (a *app) note(text string) { a.screen.Print(screen.Note(text)) }

func (a *app) warn(text string) {
	if a.closed.Load() {
		a.Warn(text)
	} else {
		a.screen.Print(screen.Warning(text))
	}
}
