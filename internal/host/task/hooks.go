package task

import (
	"cmp"
	"context"
	"fmt"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/shared/link"
)

// maxRetries bounds how often hooks may send the answer to one prompt back.
const maxRetries = 5

// Hooks returns the hooks that run, in order.
func (r *Run) Hooks() []hooks.Hook { return r.hooks.Hooks }

func (r *Run) newHooks() *hooks.Set {
	cfg := r.opts.Config
	list, warnings := cfg.Hooks()
	for _, warning := range warnings {
		r.opts.Warn(warning)
	}
	for i, h := range list {
		if h.Extension != "" {
			list[i].Extension = cfg.Inside(h.Extension)
		}
	}
	return &hooks.Set{Hooks: list, Dir: cfg.Inside(cfg.Dir), Home: cfg.Inside(cfg.Home), Session: func() string { return r.Session.ID() },
		Ready: func() error { return r.guard.Ready() }, Redact: cfg.Redact, Tell: r.opts.Warn,
		Exec: func(ctx context.Context, command link.Command, stdio link.Stdio) (int, error) {
			return r.Box().Exec(ctx, command, stdio)
		}}
}

// greet runs the hooks for the start of a conversation, unless it has had them.
func (r *Run) greet(ctx context.Context) error {
	source := "startup"
	switch {
	case r.greeted == r.log.ID():
		return nil
	case r.log.Position() > 0:
		source = "resume"
	case r.greeted != "":
		source = "clear"
	}
	r.greeted = r.log.ID()
	for _, event := range []hooks.Event{hooks.SetUpEnvironment, hooks.SessionStart} {
		out, err := r.hooks.Fire(ctx, hooks.Input{Event: event, Source: source})
		if err != nil {
			return err
		}
		r.Session.Advise(out.Context)
	}
	return nil
}

// takeLeave runs the hooks for the end of a conversation that has had a prompt.
func (r *Run) takeLeave(reason string) {
	if r.greeted != r.log.ID() || r.Box() == nil {
		return
	}
	// Their time-outs bound them.
	if _, err := r.fireBetweenTurns(context.Background(), hooks.Input{Event: hooks.SessionEnd, Reason: reason}); err != nil {
		r.opts.Warn("the SessionEnd hooks did not finish: " + err.Error())
	}
}

// fireBetweenTurns gives hooks a turn of their own, so that they can be undone.
func (r *Run) fireBetweenTurns(ctx context.Context, in hooks.Input) (out hooks.Outcome, err error) {
	if !r.hooks.Wants(in) {
		return out, nil
	}
	r.guard.Begin(ctx, r.note(string(in.Event)+" hooks"))
	defer r.guard.End(ctx, r.note(""))
	if err := r.start(ctx); err != nil {
		return out, err
	}
	return r.hooks.Fire(ctx, in)
}

// Compress is [session.Session.Compress], between its hooks.
func (r *Run) Compress(ctx context.Context) (shorter bool, err error) {
	r.working.Lock()
	defer r.working.Unlock()
	if _, err := r.fireBetweenTurns(ctx, hooks.Input{Event: hooks.PreCompress, Trigger: "manual"}); err != nil {
		return false, err
	}
	if shorter, err = r.Session.Compress(ctx); !shorter || err != nil {
		return shorter, err
	}
	out, err := r.fireBetweenTurns(ctx, hooks.Input{Event: hooks.SessionStart, Source: "compress"})
	r.Session.Advise(out.Context)
	return true, err
}

// answer has the agent work on a prompt, between the hooks of a prompt.
func (r *Run) answer(ctx context.Context, prompt string) error {
	if prompt != "" {
		out, err := r.hooks.Fire(ctx, hooks.Input{Event: hooks.BeforeAgent, Prompt: prompt})
		if err = cmp.Or(err, out.Refusal()); err != nil {
			return err
		}
		r.Session.Advise(out.Context)
	}
	for retries, next := 0, prompt; ; retries++ {
		if err := r.Session.Run(ctx, next, r.Box().Prompt); err != nil || !r.hooks.Has(hooks.AfterAgent) {
			return err
		}
		ending := &hooks.Ending{Retried: retries > 0}
		if messages := r.Session.Messages(); len(messages) > 0 {
			ending.Answer = messages[len(messages)-1].Text
		}
		if err := r.start(ctx); err != nil { // which mends it
			return err
		}
		out, err := r.hooks.Fire(ctx, hooks.Input{Event: hooks.AfterAgent, Prompt: prompt, Ending: ending})
		if err != nil || out.Denial == "" {
			return err
		}
		if retries == maxRetries {
			return fmt.Errorf("the answer was sent back %d times, and then %w", retries, out.Refusal())
		}
		next = "Your answer was sent back by the " + out.Denial
		r.opts.Warn("the answer was sent back by the " + out.Denial)
	}
}
