// Package sandbox starts, stops and runs things in one guest: it turns settings
// into a plan, starts that, and connects the link and the gate. [Start] is the
// place to begin.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"iflow/internal/host/config"
	"iflow/internal/host/egress"
	"iflow/internal/host/egress/login"
	"iflow/internal/host/notice"
	"iflow/internal/host/project"
	"iflow/internal/host/userenv/caches"
	"iflow/internal/host/userenv/usergit"
	"iflow/internal/host/workspace"
	"iflow/internal/host/wrap"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/link"
	"iflow/runner"
)

// ErrStart marks an error after which nothing has run.
var ErrStart = errors.New("the sandbox could not start")

// ErrNoImage goes with [Options.NoDownload].
var ErrNoImage = errors.New("it has yet to be pulled or built")

// ErrStopped means that the guest has died. [Sandbox.Restart] starts another.
var ErrStopped = errors.New("the sandbox has stopped")

// Options say which sandbox to start. Config and Notices are required.
type Options struct {
	Config  *config.Config
	Notices *notice.Board
	// Workspace, if nil, is that of Config, with no checkpoints.
	Workspace *workspace.Workspace
	// Setting is completed with what the sandbox allows, and given to the agent.
	Setting chat.Setting
	// Wrapped, if set, is another vendor's agent that is to run in it.
	Wrapped *Wrapped

	// NoDownload has the start fail with [ErrNoImage] where it would pull or build one.
	NoDownload bool
	// Progress shows pulls and builds, and with Config.Debug, the launch.
	Progress io.Writer
	// AskHost is [egress.Hooks.Ask]. It is nil where nobody can answer.
	AskHost func(ctx context.Context, to link.Destination, pattern string) egress.Answer
	// AskPort, if set, says whether to publish a port on which a server has begun to listen.
	AskPort func(port uint16) bool
	// AskRemotes, if set, says whether to accept the remotes that have changed since @git was granted.
	AskRemotes func(ctx context.Context, changed []string) bool
}

// Sandbox has a guest in it. The guest may be replaced on the way, but the gate
// goes on. One prompt or command runs at a time.
type Sandbox struct {
	Options
	project project.Project
	git     usergit.Setup
	gate    *egress.Gate // nil with the sandbox off
	home    *flock.Flock // shared by the runs that use the home folder
	*instance

	caches                  []caches.Cache
	triesCaches, noOverlays bool
	cachesWithheld          atomic.Bool

	findLogins sync.Once
	logins     []*login.Login // all that the user has, on or off
	remotes    gitLogin

	mu       sync.Mutex
	refusals []string
	wanted   []project.Grant
	asked    int // how many of those
}

// instance is one life of the guest.
type instance struct {
	plan    *runner.Plan
	process *runner.Sandbox
	guest   *link.Guest
	disk    *diskWatch // nil with the sandbox off
	unwatch context.CancelFunc
	ended   bool

	// These are for a wrapped agent. Lent starts the host's copy of it, if an image is shown that.
	launch wrap.Launch
	lent   []string
}

func newSandbox(options Options) *Sandbox {
	if options.Workspace == nil {
		options.Workspace = workspace.New(workspace.Options{Config: options.Config, Notices: options.Notices})
	}
	return &Sandbox{Options: options, project: options.Config.Project}
}

// Start starts a sandbox. The caller must close it.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	b := newSandbox(options)
	err := b.newGate()
	if err == nil && b.Wrapped != nil {
		b.gate.ForwardOwn(b.Wrapped.Run.Server.Port)
	}
	if err == nil {
		err = b.grantedLogins(func(name string) error { return b.Login(ctx, name) })
	}
	if err == nil {
		err = b.start(ctx)
	}
	if err != nil {
		b.Close()
		return nil, failedStart(ctx, err)
	}
	b.publishRemembered(ctx)
	return b, nil
}

func failedStart(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrStart, err)
}

// Plan returns what the present guest was started from.
func (b *Sandbox) Plan() *runner.Plan { return b.plan }

// Guest returns the present one.
func (b *Sandbox) Guest() *link.Guest { return b.guest }

// start brings up a guest. On failure it leaves nothing behind.
func (b *Sandbox) start(ctx context.Context) (err error) {
	defer func() {
		if b.giveUpCaches(err) {
			err = b.start(ctx)
		}
	}()
	clock := newStopwatch(b.debug)
	options, err := b.runnerOptions(ctx)
	if err != nil {
		return err
	}
	if b.home == nil && !b.Config.Sandbox.Choice.Off {
		if err := b.enterHome(); err != nil {
			return err
		}
	}
	clock.lap("survey")
	watching, unwatch := context.WithCancel(context.Background())
	in := &instance{unwatch: unwatch}
	if in.plan, err = b.prepare(ctx, options, in); err != nil {
		unwatch()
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
	if b.Wrapped != nil {
		in.launch = b.Wrapped.Agent.Launch(b.Wrapped.Run, in.plan.Home, in.plan.Process.Cwd)
		setup.Files = append(setup.Files, in.launch.Files...)
	}
	b.describeLaunch(in.plan, setup)
	b.warnOfGaps(in.plan)

	started := sync.OnceFunc(b.Notices.Doing("starting the " + in.plan.Provider.Name + " sandbox"))
	defer started()
	// Noting the workspace can overlap the start, since the guest runs nothing until it is connected.
	// An image may: a container has its own processes, and a dynamic guest loads what the image preloads.
	note := sync.OnceValue(func() error {
		return b.Workspace.BeforeSandbox(options.Mounts, in.plan.View, in.plan.Provider.Remounts)
	})
	if in.plan.Image != "" {
		if err := note(); err != nil {
			return err
		}
	}
	if in.process, err = in.plan.Start(ctx); err != nil {
		return err
	}
	if err := note(); err != nil {
		return err
	}
	if in.plan.Provider.Confines {
		in.disk = watchDisk(watching, b.Workspace.Place().Copy(b.Config.State.Sandbox(b.Workspace.Folders[0])), in.process.Close)
	}
	var conn io.ReadWriteCloser = in.process
	if in.plan.Provider.ExposesLink {
		conn = link.SealHost(conn)
	}
	if in.guest, err = link.Connect(ctx, conn, setup); err != nil {
		return in.explain(err)
	}
	if b.gate != nil {
		if err := b.gate.Attach(ctx, in.guest); err != nil {
			return err
		}
	}
	if started(); b.Workspace.Far {
		if err := b.connectFar(ctx, in); err != nil {
			return err
		}
	}
	clock.lap("start")
	if complaint := in.process.Complaint(); complaint != "" {
		b.Notices.Warn(in.plan.Provider.Name + ": " + complaint)
	}
	b.instance = in
	return nil
}

func (b *Sandbox) warnOfGaps(plan *runner.Plan) {
	switch {
	case !plan.Provider.Confines:
		b.Notices.Warn("the sandbox is off: commands can read, change and send whatever you can")
	case !plan.Provider.HidesProcesses && b.keyInEnvironment():
		b.Notices.Warn(plan.Provider.Name + " may not keep commands from reading iflow's environment, which holds your key\n" +
			"hint: keep the key in " + b.Config.UserFile() + " instead")
	}
}

// explain replaces the news that the link is down with the reason why.
func (in *instance) explain(err error) error {
	if errors.Is(err, link.ErrClosed) && !errors.Is(err, link.ErrSilent) {
		return cmp.Or(in.CheckDisk(), fmt.Errorf("%s: %w", in.plan.Provider.Name, in.process.Failure()))
	}
	return err
}

// CheckDisk returns [ErrFillsDisk] if the guest has been stopped for that. It looks
// by itself too, but a disk can be filled at a stroke.
func (in *instance) CheckDisk() error {
	if in.disk == nil {
		return nil
	}
	return in.disk.check()
}

// stop ends a guest, and has what it has left landed or audited.
func (b *Sandbox) stop(in *instance) {
	if in == nil || in.ended {
		return
	}
	in.ended = true
	in.unwatch()
	clock := newStopwatch(b.debug)
	if in.guest != nil {
		b.Workspace.Unmirror()
		in.guest.Close()
	}
	if in.process != nil {
		in.process.Close()
	}
	in.plan.Close()
	clock.lap("stop")
	b.Workspace.AfterSandbox()
	clock.lap("audit")
}

// Stale returns a path that should be hidden or protected and is not: its mount has
// been lost, or it is new. It may not return the same one again.
func (b *Sandbox) Stale() (path string, stale bool) {
	if b.plan.View == nil {
		return "", false
	}
	if path, stale = b.plan.View.Slipped(); stale {
		return path, true
	}
	if path, stale = b.Workspace.NewRootSecret(); stale {
		return path, true
	}
	return b.Workspace.NewSecret()
}

// Restart replaces the guest with one that has the present mounts, and perhaps other
// settings for them and for the agent. Whatever ran in the old one ends.
func (b *Sandbox) Restart(ctx context.Context, cfg *config.Config, setting chat.Setting) error {
	b.Stop()
	b.Config, b.Setting = cfg, setting
	if err := b.start(ctx); err != nil {
		return failedStart(ctx, err)
	}
	return nil
}

// Stop ends the guest, so that nothing writes to the workspace until [Sandbox.Restart].
func (b *Sandbox) Stop() { b.stop(b.instance) }

// Close ends the guest and the gate.
func (b *Sandbox) Close() {
	if b.Stop(); b.home != nil {
		b.home.Close()
	}
	if b.gate == nil {
		return
	}
	if err := b.gate.Close(); err != nil {
		b.Notices.Warn(err.Error())
	}
}
