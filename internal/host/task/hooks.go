package task

import (
	"context"

	"iflow/internal/host/addons/hooks"
)

// Hooks returns the hooks that run, in order.
func (t *Task) Hooks() []hooks.Hook { return t.hooks.Hooks }

func (t *Task) newHooks() *hooks.Set {
	cfg := t.Config()
	list, warnings := cfg.Hooks()
	for _, warning := range warnings {
		t.notices.Say(warning)
	}
	for i, h := range list {
		if h.Extension != "" {
			list[i].Extension = cfg.Inside(h.Extension)
		}
		if h.Dir != "" {
			list[i].Dir = cfg.Inside(h.Dir)
		}
	}
	return &hooks.Set{Hooks: list, Dir: cfg.Inside(cfg.Dir), Home: cfg.Inside(cfg.Home), Session: func() string { return t.Session.ID() },
		Ready: func() error { return t.workspace.Ready() }, Redact: cfg.Redact, Tell: t.notices.Say,
		Exec: t.execForTask}
}

// runStartHooks runs the hooks for the start of a conversation, unless it has had them.
func (t *Task) runStartHooks(ctx context.Context) error {
	source := "startup"
	switch {
	case t.hooked == t.log.ID():
		return nil
	case t.log.Position() > 0:
		source = "resume"
	case t.hooked != "":
		source = "clear"
	}
	t.hooked = t.log.ID()
	for _, event := range []hooks.Event{hooks.SetUpEnvironment, hooks.SessionStart} {
		out, err := t.hooks.Fire(ctx, hooks.Input{Event: event, Source: source})
		if err != nil {
			return err
		}
		t.Session.Advise(out.Context)
	}
	return nil
}

// runEndHooks runs the hooks for the end of a conversation that has had a prompt.
func (t *Task) runEndHooks(reason string) {
	if t.hooked != t.log.ID() || t.box.Load() == nil {
		return
	}
	// Their time-outs bound them.
	if _, err := t.fireInOwnStep(context.Background(), hooks.Input{Event: hooks.SessionEnd, Reason: reason}); err != nil {
		t.notices.Say("the SessionEnd hooks did not finish: " + err.Error())
	}
}

// fireInOwnStep gives hooks a step of their own, so that they can be undone.
func (t *Task) fireInOwnStep(ctx context.Context, in hooks.Input) (out hooks.Outcome, err error) {
	if !t.hooks.Wants(in) {
		return out, nil
	}
	err = t.step(ctx, string(in.Event)+" hooks", func() (err error) {
		if err = t.start(ctx); err == nil {
			out, err = t.hooks.Fire(ctx, in)
		}
		return err
	})
	return out, err
}

// Compress is [session.Session.Compress], between its hooks.
func (t *Task) Compress(ctx context.Context) (shorter bool, err error) {
	t.working.Lock()
	defer t.working.Unlock()
	if _, err := t.fireInOwnStep(ctx, hooks.Input{Event: hooks.PreCompress, Trigger: "manual"}); err != nil {
		return false, err
	}
	if shorter, err = t.Session.Compress(ctx); !shorter || err != nil {
		return shorter, err
	}
	out, err := t.fireInOwnStep(ctx, hooks.Input{Event: hooks.SessionStart, Source: "compress"})
	t.Session.Advise(out.Context)
	return true, err
}
