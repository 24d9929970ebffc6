// Package sandbox joins the host's parts around one guest: it turns settings
// into a plan, starts it, connects the link, and watches over the workspace
// until the end. [Open] is the place to begin.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"iflow/internal/host/config"
	"iflow/internal/host/egress"
	"iflow/internal/host/workspace/audit"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/link"
	"iflow/mounts"
	"iflow/runner"
)

// ErrStart marks an error after which nothing has run.
var ErrStart = errors.New("the sandbox could not start")

// ErrStopped means that the guest has died. [Box.Restart] starts another.
var ErrStopped = errors.New("the sandbox has stopped")

// Options say which sandbox to open.
type Options struct {
	Config *config.Config
	Flags  Flags
	// ReadOnly, if set, makes the workspace so, and says what would lift that.
	ReadOnly string
	// Setting is completed with what the sandbox allows, and given to the agent.
	Setting chat.Setting
	// Hooked says that commands may run while a call is being judged.
	Hooked bool

	// Progress shows pulls and builds, and with Config.Debug, the launch.
	Progress io.Writer
	// Warn gets text that may come from the sandbox, and is not safe to show as it is.
	Warn func(string)
	// AskHost is [egress.Hooks.Ask]. It is nil where nobody can answer.
	AskHost func(ctx context.Context, to link.Destination, pattern string) egress.Answer
	// Started is given each new guest, in which to start what must run beside the agent.
	Started func(*link.Guest)
	// AskPort, if set, says whether to publish a port on which a server has begun to listen.
	AskPort func(port uint16) bool

	canaries string // one more workspace folder, for [Verify]
}

// Flags are the choices that only the command line can make.
type Flags struct {
	Reveal       []string
	AllowHome    bool
	ForwardPorts []string
}

// Box is a sandbox with a guest in it. The guest may be replaced on the way, but
// the workspace and the report go on. One prompt or command runs at a time.
type Box struct {
	Options
	// Seen, if it is set after [Box.Halt], spares [Box.Close] a look at every file.
	Seen func(folder string) audit.ChangeTimes

	folders []string
	userGit gitdir.Config
	gate    *egress.Gate // nil with the sandbox off
	// first is the workspace before anything ran.
	first []*survey.Folder
	*instance

	mu     sync.Mutex // guards the rest
	warned map[string]bool
	muted  bool
	notes  []string // for the model, with its next result
	report Report
}

// instance is one life of the guest.
type instance struct {
	plan    *runner.Plan
	audit   *audit.Audit // nil with the sandbox off
	process *runner.Sandbox
	guest   *link.Guest
	stopped bool
	left    []*survey.Folder // the workspace when it stopped
}

func newBox(options Options) (*Box, error) {
	cfg := options.Config
	// Unsandboxed, the home folder is in reach wherever iflow starts.
	folders, err := mounts.Folders(cfg.Dir, cfg.Sandbox.IncludeDirs, cfg.UserHome, options.Flags.AllowHome || cfg.Sandbox.Choice.Off)
	if options.canaries != "" {
		folders = append(folders, options.canaries)
	}
	return &Box{Options: options, folders: folders, warned: map[string]bool{}}, err
}

// Open starts a sandbox. The caller must close it.
func Open(ctx context.Context, options Options) (*Box, error) {
	b, err := newBox(options)
	if err == nil {
		err = b.newGate()
	}
	if err == nil {
		b.finishEarlierAudits()
		err = b.start(ctx)
	}
	if err != nil {
		b.closeGate()
		return nil, failedStart(ctx, err)
	}
	return b, nil
}

func failedStart(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrStart, err)
}

// Plan returns what the present guest was started from.
func (b *Box) Plan() *runner.Plan { return b.plan }

func (b *Box) records() string { return b.Config.State.Project(b.folders[0]) }

func (b *Box) finishEarlierAudits() {
	findings, err := audit.Resume(b.records())
	if err != nil {
		b.warn("an earlier run was killed, and its audit cannot be finished: " + err.Error())
	}
	b.found("left by a run that was killed: ", findings)
}

// start brings up a guest. On failure it leaves nothing behind.
func (b *Box) start(ctx context.Context) (err error) {
	clock := newStopwatch(b.debug)
	options, err := b.runnerOptions(ctx)
	if err != nil {
		return err
	}
	clock.lap("survey")
	in := new(instance)
	if in.plan, err = runner.Prepare(ctx, options); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			b.stop(in)
		}
	}()
	clock.lap("plan and image")
	setup, err := b.setup(in.plan)
	if err != nil {
		return err
	}
	b.describeLaunch(in.plan, setup)
	b.warnOfGaps(in.plan)

	if in.plan.Provider.Confines {
		if in.audit, err = audit.Begin(b.records(), options.Mounts.Folders, in.plan.View.Mounts,
			audit.Options{UserGit: b.userGit, Variables: b.Config.ObeyedVariables(), ByMounts: in.plan.Provider.Remounts}); err != nil {
			return err
		}
	}
	if in.process, err = in.plan.Start(ctx); err != nil {
		return err
	}
	var conn io.ReadWriteCloser = in.process
	if in.plan.Provider.ExposesLink {
		conn = link.SealHost(conn)
	}
	if in.guest, err = link.Connect(ctx, conn, setup); err != nil {
		return in.explain(err)
	}
	if err := b.attachGate(ctx, in.guest); err != nil {
		return err
	}
	clock.lap("start")
	if complaint := in.process.Complaint(); complaint != "" {
		b.warn(in.plan.Provider.Name + ": " + complaint)
	}
	if b.instance = in; b.first == nil {
		b.first = options.Mounts.Folders
	}
	if b.Started != nil {
		b.Started(in.guest)
	}
	return nil
}

// explain replaces the news that the link is down with the reason why.
func (in *instance) explain(err error) error {
	if errors.Is(err, link.ErrClosed) {
		return fmt.Errorf("%s: %w", in.plan.Provider.Name, in.process.Failure())
	}
	return err
}

// stop ends a guest and audits what it has left. It returns the workspace as it then is.
func (b *Box) stop(in *instance) []*survey.Folder {
	if in.stopped {
		return in.left
	}
	in.stopped = true
	clock := newStopwatch(b.debug)
	if in.guest != nil {
		in.guest.Close()
	}
	if in.process != nil {
		in.process.Close()
	}
	in.plan.Close()
	clock.lap("stop")
	if in.audit != nil {
		findings, after, err := in.audit.Finish()
		if err != nil {
			b.warn("the workspace could not be audited: " + err.Error())
		}
		b.found("", findings)
		in.left, in.audit = after, nil
		clock.lap("audit")
	}
	return in.left
}

// Restart replaces the guest with one that has the present settings and mounts.
// Whatever ran in the old one ends.
func (b *Box) Restart(ctx context.Context) error {
	b.stop(b.instance)
	if err := b.start(ctx); err != nil {
		return failedStart(ctx, err)
	}
	return nil
}

// Halt ends the guest, so that nothing writes to the workspace until [Box.Restart].
func (b *Box) Halt() { b.stop(b.instance) }

// Accept tells the audit that the host itself has written a path.
func (b *Box) Accept(path string) error {
	if b.audit == nil {
		return nil
	}
	return b.audit.Accept(path)
}

// Close ends the sandbox and all that runs in it, and says what it has done.
// With the sandbox off there is no report.
func (b *Box) Close() *Report {
	after := b.stop(b.instance)
	b.closeGate()
	if !b.plan.Provider.Confines {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.report.Network = b.gate.Summary()
	b.report.complete(b.plan, audit.Compare(b.first, after, b.Seen))
	return &b.report
}
