// Package terminal is the interactive session. It runs on the host.
//
// Package screen draws and reads keys; this package does what they ask for. Each
// line that the person enters is dealt with by ordinary blocking code, which
// prints and asks questions as it goes. [app.Submit] is the place to begin, and
// commands.go has the table of slash commands.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"

	"iflow/internal/host/config"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/link"
	"iflow/internal/shared/words"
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
	// conversing is set while a prompt is worked on.
	conversing atomic.Bool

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
	if c, args, found := a.commandIn(line); found && a.isUrgent(c, args) {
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
	if word, _ := words.First(line); isCommand(line) && !a.task.Load().Tools.NamesPrompt(line) && !a.cfg().Withholds(word[1:]) {
		return a.unknownCommand(word)
	}
	return a.converse(ctx, line)
}

// maxLineBytes bounds an entry of the history.
const maxLineBytes = 16 << 10

// record keeps a line for later runs, without model keys.
func (a *app) record(line string) {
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

// converse works on a prompt, or with none, goes on where the conversation stands.
// What the model never got goes back into the input.
func (a *app) converse(ctx context.Context, prompt string) error {
	ctx, a.interrupt = context.WithCancel(ctx)
	defer a.interrupt()
	a.conversing.Store(true)
	defer a.conversing.Store(false)
	unsent, err := a.task.Load().Prompt(ctx, prompt)
	if err != nil {
		a.screen.Offer(unsent)
	}
	return err
}

// proposeAgain asks about the calls that a restored or resumed conversation ends in.
func (a *app) proposeAgain(ctx context.Context) error {
	if len(a.task.Load().Proposed()) == 0 {
		return nil
	}
	return a.converse(ctx, "")
}

// Retry implements [task.Person].
func (a *app) Retry(ctx context.Context, cause error) error {
	if errors.Is(cause, screen.ErrDismissed) {
		return cause
	}
	a.screen.Print(screen.Failure(cause))
	label := "Try again"
	switch {
	case errors.Is(cause, task.ErrStopped):
		label = "Start a new sandbox and go on"
	case errors.Is(cause, session.ErrTurnLimit):
		label = "Go on"
	}
	return a.confirm(ctx, screen.Question{Title: "The work has stopped", Body: prose("The conversation is kept.")}, label, "Not now")
}

// shell runs a command of the user's in the sandbox, on a terminal of its own. The model gets its output with the next prompt.
func (a *app) shell(ctx context.Context, command string) error {
	if strings.TrimSpace(command) == "" {
		return nil
	}
	argv := append([]string{"env", "TERM=xterm-256color"}, words.InShell(command)...)
	var status int
	output, err := a.screen.InPane(func(size link.Size, stdio link.Stdio) error {
		return a.task.Load().Exec(ctx, "!"+command, func(box link.Executor) (err error) {
			status, err = box.Exec(ctx, link.Command{Argv: argv, Terminal: &size, TerminalStderr: true}, stdio)
			return err
		})
	})
	if err != nil {
		return err
	}
	if a.task.Load().TellOfCommand(command, output, status); status != 0 {
		a.note(fmt.Sprintf("Exit status %d.", status))
	}
	return nil
}
