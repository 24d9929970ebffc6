// Package task wires up one run of iflow, for the headless command and the terminal
// interface alike: policy, model client, session, sandbox, checkpoints and the
// saved conversation.
//
//	r, err := run.New(run.Options{Config: cfg, Emit: show, Warn: warn, Approver: ask})
//	defer r.Close()             // its report says what the sandbox did
//	err = r.Start(ctx)          // optional: Prompt and Exec start the sandbox if need be
//	err = r.Prompt(ctx, "text") // as often as wanted, also after an error
//
// An interface builds its commands from these:
//
//	/restore   Checkpoints().List and Find; Checkpoints().Plan for the preview; Restore;
//	           then Prompt(ctx, "") if Proposed() has calls. Listing gives the list as text.
//	/rewind    the same, with the checkpoints whose Tool is checkpoint.Start: their
//	           Subject is the prompt
//	/undo      Checkpoints().PlanUndo(ctx, checkpoint.LastTurn); Restore
//	/diff      Diff, or Checkpoints().Diff
//	/chat      Conversations().Tag(tag, r.Session.Messages()), List and Delete; Resume(tag)
//	/resume    Conversations().List; Resume; Session.Messages to show it
//	/mcp       Tools.Describe, Reload and SignIn
//	/clear     Clear
//	/memory    Memory, RefreshMemory and Remember
//	/NAME      Commands for the list; Prompt runs one
//	/compress  Compress, which unlike the session's runs the hooks
//	/hooks     Hooks
//	!command   Exec
//	/sandbox   change Config; Restart
package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/addons/toolbox"
	"iflow/internal/host/config"
	"iflow/internal/host/egress"
	"iflow/internal/host/model"
	"iflow/internal/host/project/transcript"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/session"
	"iflow/internal/host/telemetry"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/paths"
)

// Options describe a run. Config and Warn are required.
type Options struct {
	// Config must have passed its check of trust, or the user have been asked.
	Config    *config.Config
	Flags     sandbox.Flags
	UserAgent string
	// Resume names a saved conversation to go on with, as [transcript.Dir.Find] takes it.
	Resume string
	// Once says that Close follows the first prompt.
	Once bool
	// Earlier are the totals of a run that this one takes over from.
	Earlier session.Stats

	// Emit is [session.Options.Emit].
	Emit func(session.Event)
	// Warn may be called from any goroutine, with text that is not safe to show as it is.
	Warn func(string)
	// Progress shows pulls and builds.
	Progress io.Writer
	// These are nil where nobody can answer.
	Approver    session.Approver
	AskHost     func(ctx context.Context, to link.Destination, pattern string) egress.Answer
	AskPort     func(port uint16) bool
	Interviewer session.Interviewer
}

// Run is one conversation at a time, in one workspace. Its methods may be called
// from any goroutine. Those that work take turns; those that only look do not wait.
type Run struct {
	// Session has the mode, the policy and the totals.
	Session *session.Session
	// Tools are the MCP servers and other add-ons.
	Tools *toolbox.Toolbox

	opts     Options
	readOnly string
	guard    *Guard
	hooks    *hooks.Set
	recorder *telemetry.Recorder
	box      atomic.Pointer[sandbox.Box]
	memory   atomic.Pointer[Memory]
	warned   sync.Map // by the warning

	working sync.Mutex // guards the rest
	log     *transcript.Log
	greeted string // the conversation that has last had the hooks for its start
	stopped bool   // whether the box has lost its guest
	// window is the size of the model's context, or 0 until its server has been asked.
	window int
	traits chat.ModelTraits
	// unequipped is a guest whose servers have yet to be started.
	unequipped *link.Guest
}

// New checks the settings and starts nothing. The caller must close the run.
func New(opts Options) (*Run, error) {
	cfg := opts.Config
	rules, warnings, err := cfg.Policy()
	for _, warning := range warnings {
		opts.Warn(warning)
	}
	if err != nil {
		return nil, err
	}
	client, name, err := opts.connect()
	if err != nil {
		return nil, err
	}

	r := &Run{opts: opts, Tools: newToolbox(opts), recorder: startTelemetry(opts)}
	if rules.ReadOnlyWorkspace() {
		r.readOnly = "nothing allows a change; pass --yolo or --approval-mode auto_edit"
	}
	r.hooks = r.newHooks()
	r.guard = NewGuard(r.sandboxOptions())

	options := cfg.Session(rules)
	options.Model, options.ModelName, options.Emit, options.Approver = r.recorder.Model(client, name), name, r.recorder.Observe(opts.Emit), opts.Approver
	options.SettingsEdited = r.accepting(options.SettingsEdited)
	options.Save = func(messages []chat.Message) error { return r.log.Save(messages) }
	options.BeforeChange, options.Interviewer = r.beforeChange, opts.Interviewer
	options.Addons, options.Earlier = r.Tools.Addons, opts.Earlier
	r.customize(&options)
	r.Session = session.New(options)
	r.use(r.Conversations().New())
	if opts.Resume != "" {
		if err := r.Resume(opts.Resume); err != nil {
			r.recorder.Close()
			return nil, err
		}
	}
	r.recordSetup(name)
	return r, nil
}

func (o Options) connect() (client *model.Client, name string, err error) {
	endpoint, err := o.Config.Endpoint()
	if err != nil {
		return nil, "", err
	}
	endpoint.UserAgent = o.UserAgent
	if client, err = model.New(endpoint); err != nil {
		return nil, "", fmt.Errorf("%w: %w", config.ErrInvalid, err)
	}
	return client, endpoint.Model, nil
}

// ChangeModel goes on with the model that Config now names. If that needs other
// tools, the sandbox is restarted before its next use.
func (r *Run) ChangeModel(ctx context.Context) error {
	r.working.Lock()
	defer r.working.Unlock()
	return r.meetModel(ctx)
}

// meetModel finds out what the model is like, and hands it to the session.
func (r *Run) meetModel(ctx context.Context) error {
	client, name, err := r.opts.connect()
	if err != nil {
		return err
	}
	facts := client.Describe(ctx)
	if r.opts.Config.Model.MaxCost != nil && facts.Price == nil {
		return cmp.Or(ctx.Err(), hint.Errorf("%w: there is a cost limit, but the price of %q is not known", config.ErrInvalid, name).
			Try(`give it in dollars for a million tokens, as in IFLOW_MODEL_PRICE='{"input": 3, "output": 15}', or use --max-turns`))
	}
	r.Session.SetModel(r.recorder.Model(client, name), name, facts.Window())
	r.window, r.traits = facts.Window(), facts.Traits(name)
	if box := r.Box(); box != nil && box.Setting.Model != r.traits {
		r.opts.Warn("this model needs other tools, so the sandbox restarts and background jobs end")
		box.Setting.Model, r.stopped = r.traits, true
	}
	return nil
}

func (r *Run) sandboxOptions() sandbox.Options {
	o := r.opts
	return sandbox.Options{Config: o.Config, Flags: o.Flags, ReadOnly: r.readOnly,
		Setting:  chat.Setting{Tuning: o.Config.Tuning(), Attended: o.Approver != nil, Model: r.traits},
		Progress: o.Progress, Warn: o.Warn, AskHost: o.AskHost, AskPort: o.AskPort,
		Hooked: r.hooks.Has(hooks.BeforeTool), Started: r.started}
}

// accepting keeps the audit from taking an approved edit for the sandbox's doing.
func (r *Run) accepting(edited func(session.SettingsEdit) error) func(session.SettingsEdit) error {
	return func(edit session.SettingsEdit) error {
		if err := r.Box().Accept(paths.From(r.opts.Config.Dir, edit.Name)); err != nil {
			return err
		}
		return edited(edit)
	}
}

// Box returns the sandbox, or nil if it has not started.
func (r *Run) Box() *sandbox.Box { return r.box.Load() }

// Start brings up the sandbox, unless it is running.
func (r *Run) Start(ctx context.Context) error {
	r.working.Lock()
	defer r.working.Unlock()
	return r.start(ctx)
}

// Restart replaces the guest with one that has the present settings.
func (r *Run) Restart(ctx context.Context) error {
	r.working.Lock()
	defer r.working.Unlock()
	r.stopped = true
	return r.start(ctx)
}

func (r *Run) start(ctx context.Context) (err error) {
	if r.window == 0 {
		if err := r.meetModel(ctx); err != nil {
			return err
		}
	}
	switch box := r.Box(); {
	case box == nil:
		box, err = sandbox.Open(ctx, r.sandboxOptions())
		r.box.Store(box)
		r.stopped = false
	case r.stopped:
		err = box.Restart(ctx)
		r.stopped = err != nil
	default:
		err = box.Mend(ctx)
		r.stopped = err != nil
	}
	if err != nil {
		return err
	}
	r.equipAtAnyTime(ctx)
	return r.recall(ctx)
}

// Prompt works on a prompt, between two checkpoints. An empty one takes up the
// calls that [Run.Proposed] returns.
func (r *Run) Prompt(ctx context.Context, prompt string) error {
	end := r.recorder.Prompt(prompt)
	err := r.turn(ctx, prompt, func(*sandbox.Box) error { return r.converse(ctx, prompt) })
	end(err)
	return err
}

// Exec runs a command of the user's in the sandbox, between two checkpoints.
// The first of them is labelled with the line that was typed.
func (r *Run) Exec(ctx context.Context, typed string, command link.Command, stdio link.Stdio) (status int, err error) {
	err = r.turn(ctx, typed, func(box *sandbox.Box) (err error) {
		if err = r.guard.Ready(); err == nil {
			status, err = box.Exec(ctx, command, stdio)
		}
		return err
	})
	return status, err
}

func (r *Run) turn(ctx context.Context, subject string, work func(*sandbox.Box) error) error {
	r.working.Lock()
	defer r.working.Unlock()
	r.guard.Begin(ctx, r.note(subject))
	err := r.start(ctx)
	if err == nil {
		err = work(r.Box())
		r.stopped = errors.Is(err, sandbox.ErrStopped) || errors.Is(err, sandbox.ErrStart) || errors.Is(err, link.ErrProtocol)
	}
	if r.opts.Once {
		r.guard.EndAtClose(r.note(""))
	} else {
		r.guard.End(ctx, r.note(""))
	}
	return err
}

// Close ends the sandbox and says what it has done. There is no report if the
// sandbox is off or never started.
func (r *Run) Close() (report *sandbox.Report) {
	r.working.Lock()
	defer r.working.Unlock()
	r.takeLeave("exit")
	r.Tools.Close()
	report = r.guard.Close(r.box.Swap(nil))
	r.closeLog()
	r.recorder.Close()
	if age := maxAge(r.opts.Config); age > 0 {
		r.Conversations().Expire(time.Now().Add(-age))
	}
	return report
}
