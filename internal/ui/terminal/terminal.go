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
	"iflow/internal/host/policy"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/ui/terminal/keeper"
	"iflow/internal/ui/terminal/screen"
)

// Options describe a session.
type Options struct {
	In, Out *os.File
	// Load reads the configuration. It is called again after a decision on trust.
	Load func() (*config.Config, error)
	// Enter returns the configuration for the folder to work in, which may be a
	// copy of the project. It is called once, when trust has been decided.
	Enter func(context.Context, *config.Config) (*config.Config, error)
	// Run is completed with the configuration and the ways to reach the person.
	// Its Warn is used once the screen has closed.
	Run     task.Options
	Version string
	// Prompt, if set, is the first line.
	Prompt string
	// SkipTrust leaves a folder untrusted without asking.
	SkipTrust bool
}

// app is a [screen.Driver].
type app struct {
	Options
	screen *screen.Screen
	closed atomic.Bool // whether the screen has
	// editing is set while an editor has the terminal, and Ctrl+C is a signal again.
	editing atomic.Bool

	// These are for any goroutine. run is nil until the settings are complete.
	run       atomic.Pointer[task.Run]
	files     atomic.Pointer[fileIndex]
	custom    atomic.Pointer[[]command]
	editor    atomic.Pointer[editor]
	lastReply atomic.Pointer[string]

	// The rest is for the one line that is being dealt with.
	cfg       *config.Config
	project   string             // where iflow was started; cfg.Dir may be a copy of it
	firstMode policy.Mode        // what the settings and flags gave the run
	interrupt context.CancelFunc // ends the work on a prompt
}

// Run holds a session until the person leaves or ctx ends, and says what the
// sandbox has done, if there was one, and what the model has cost.
func Run(ctx context.Context, options Options) (*sandbox.Report, session.Stats, error) {
	cfg, err := options.Load()
	if err != nil {
		return nil, session.Stats{}, err
	}
	dismiss, err := keeper.Start(options.In, options.Out)
	if err != nil {
		options.Run.Warn("after a crash the terminal may need the reset command: " + err.Error())
	} else {
		defer dismiss()
	}
	a := &app{Options: options, cfg: cfg, project: cfg.Dir}
	ctx, stop := a.untilInterrupt(ctx)
	defer stop()
	a.screen = screen.New(ctx, a, lookOf(cfg), options.In, options.Out)
	err = a.screen.Run()
	if a.closed.Store(true); ctx.Err() != nil {
		err = ctx.Err()
	}
	if r := a.run.Load(); r != nil {
		return r.Close(), r.Session.Stats(), err
	}
	return nil, session.Stats{}, err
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
	if word, _ := firstWord(line); isCommand(line) && !a.run.Load().Tools.NamesPrompt(line) && !a.cfg.Withholds(word[1:]) {
		return a.unknownCommand(word)
	}
	return a.converse(ctx, line)
}

func (a *app) note(text string) { a.screen.Print(screen.Note(text)) }

func (a *app) warn(text string) {
	if a.closed.Load() {
		a.Run.Warn(text)
	} else {
		a.screen.Print(screen.Warning(text))
	}
}
