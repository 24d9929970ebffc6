package editor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"iflow/internal/host/config"
	"iflow/internal/host/policy"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/paths"
)

// thread is one of the editor's sessions, and the [task.Frontend] and [task.Person] of
// its task. It outlives that: it may have none until its first prompt, and a command may close one.
type thread struct {
	setup
	server *server
	// id is that of the conversation too.
	id    uuid.UUID
	feed  *feed
	alive context.Context
	end   context.CancelFunc

	// settings are the folder's, without what the editor adds.
	settings atomic.Pointer[config.Config]
	task     atomic.Pointer[task.Task]
	offered  atomic.Pointer[string] // the commands, as they were last sent

	choosing sync.Mutex   // guards chosen, and the task's taking it up
	chosen   *policy.Mode // the person's mode, while there is no task to hold it

	working      sync.Mutex // held for a prompt, and guards the rest
	trustSettled bool
	early        *earlyStart
	reported     string
}

// earlyStart is the start of a sandbox before the first prompt.
type earlyStart struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (s *server) newThread(id uuid.UUID, wanted setup) (*thread, error) {
	for _, dir := range wanted.otherDirs {
		if err := checkFolder("additionalDirectories", dir); err != nil {
			return nil, err
		}
	}
	th := &thread{setup: wanted, server: s, id: id}
	th.feed = newFeed(th)
	cfg, err := s.load(wanted.dir, th.warn)
	if err != nil {
		return nil, err
	}
	th.settings.Store(cfg)
	th.trustSettled = cfg.Flags.SkipTrust || cfg.Trust.Level != trust.Unknown && cfg.Trust.Level != trust.Changed
	th.alive, th.end = context.WithCancel(s.alive)
	return th, nil
}

func (th *thread) sessionID() acp.SessionId { return acp.SessionId(th.id.String()) }

// config returns the task's settings, or the folder's while there is none.
func (th *thread) config() *config.Config {
	if t := th.task.Load(); t != nil {
		return t.Config()
	}
	return th.settings.Load()
}

// isSaved leaves out a conversation with a tag, which goes on only as a copy with another ID.
func (th *thread) isSaved() bool {
	info, err := th.config().Project.Conversations().Find(th.id.String())
	return err == nil && info.ID == th.id.String() && info.Tag == ""
}

func (th *thread) needsAnswers() bool { return !th.trustSettled || th.hasUndecidedServer() }

// open returns the task, and opens one if there is none.
func (th *thread) open(ctx context.Context) (*task.Task, error) {
	if t := th.task.Load(); t != nil {
		return t, nil
	}
	cfg, err := th.settings.Load().Reload() // the question is about the files as they now are
	if err == nil && !th.trustSettled && cfg.Trust.Level != trust.Trusted {
		cfg, err = th.decideTrust(ctx, cfg)
	}
	if err != nil {
		return nil, err
	}
	th.settings.Store(cfg)
	th.trustSettled = true
	servers, err := th.withServers(ctx, cfg.Addons.MCPServers)
	if err != nil {
		return nil, err
	}
	options := task.Options{Frontend: th, Version: th.server.Version, Model: true, Conversation: th.id}
	options.Config = cfg.With(func(c *config.Config) {
		c.Addons.MCPServers, c.Flags.SkipTrust = servers, true
		for _, dir := range th.otherDirs {
			c.Sandbox.IncludeDirs = append(slices.Clip(c.Sandbox.IncludeDirs), paths.Real(dir))
		}
	})
	if th.isSaved() {
		options.Resume = th.id.String()
	}
	t, err := task.Open(ctx, options)
	if err == nil {
		th.adopt(t)
	}
	return t, err
}

// decideTrust returns the settings as they are if the person puts the question off.
func (th *thread) decideTrust(ctx context.Context, cfg *config.Config) (*config.Config, error) {
	decided, err := task.DecideTrust(ctx, cfg, th)
	if errors.Is(err, errNotNow) {
		return cfg, nil
	}
	return decided, err
}

// startEarly brings the sandbox and its servers up while the person types.
func (th *thread) startEarly() {
	if !th.working.TryLock() {
		return
	}
	defer th.working.Unlock()
	t := th.task.Load()
	if t == nil || th.early != nil {
		return
	}
	ctx, cancel := context.WithCancel(th.alive)
	early := &earlyStart{cancel, make(chan struct{})}
	th.early = early
	go func() {
		defer close(early.done)
		if err := t.Start(ctx); err != nil && ctx.Err() == nil {
			th.server.log(err.Error()) // the first prompt tries again, and says why it cannot
		}
	}()
}

// awaitEarlyStart stops it if ctx ends first.
func (th *thread) awaitEarlyStart(ctx context.Context) {
	if early := th.early; early != nil {
		select {
		case <-early.done:
		case <-ctx.Done():
			early.cancel()
			<-early.done
		}
	}
}

// closeTask ends the sandbox, and reports on it. The caller holds th.working.
func (th *thread) closeTask() {
	th.choosing.Lock()
	t := th.task.Swap(nil)
	// A mode that the person did not choose may have come from settings that are no longer trusted.
	if t != nil && t.Session.Policy().Mode != t.Config().Approval.Mode {
		th.chosen = new(t.Session.Policy().Mode)
	}
	th.choosing.Unlock()
	if t == nil {
		return
	}
	outcome := t.Close()
	for _, line := range outcome.Lines() {
		th.server.log(line)
	}
	th.feed.report(outcome.Lines()...)
	th.early, th.reported = nil, ""
}

// close stops the work in hand, and ends the session.
func (th *thread) close() {
	th.end()
	th.working.Lock()
	defer th.working.Unlock()
	th.awaitEarlyStart(th.alive)
	if th.server.alive.Err() == nil {
		defer th.feed.beginTurn()()
	}
	th.closeTask()
}

// Person implements [task.Frontend].
func (th *thread) Person() task.Person { return th }

// Show implements [task.Frontend].
func (th *thread) Show(event session.Event) {
	th.feed.show(event)
	switch event.(type) {
	case session.ModeChanged:
		th.tellMode()
	case session.Replied, session.Compressed:
		th.tellUsage()
	}
}

func (th *thread) warn(text string) { th.Show(session.Notice{Text: text}) }

func (th *thread) send(update acp.SessionUpdate) {
	// The wire has any failure to write.
	if err := th.server.client.SessionUpdate(context.Background(), acp.SessionNotification{SessionId: th.sessionID(), Update: update}); err != nil {
		th.server.logWarning("an update was not sent: " + err.Error())
	}
}

func (th *thread) tellUsage() {
	t := th.task.Load()
	if t == nil {
		return
	}
	tokens := t.Session.Context()
	usage := &acp.SessionUsageUpdate{Used: int64(tokens.Used()), Size: int64(tokens.Window)}
	if stats := t.Session.Stats(); stats.Unpriced == 0 {
		usage.Cost = &acp.Cost{Amount: stats.Cost, Currency: "USD"}
	}
	th.send(acp.SessionUpdate{UsageUpdate: usage})
}
