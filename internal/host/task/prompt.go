package task

// This file is the life of a prompt: what the task does around it, and around each
// of its calls. session/call.go has the order within a call.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"iflow/agent"
	"iflow/agent/tools"
	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/disk"
	"iflow/internal/host/policy"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/paths"
)

// maxRetries bounds how often hooks and the schema may send the answer to one prompt back.
const maxRetries = 5

// Prompt works on what the user has typed. An empty line goes on where the
// conversation stands, with the calls that [Task.Proposed] returns.
//
// After a failure a person is asked whether to try again. If the line never became
// part of the conversation, it comes back with the error.
func (t *Task) Prompt(ctx context.Context, line string) (unsent string, err error) {
	t.working.Lock()
	defer t.working.Unlock()
	for {
		before := t.Session.Messages()
		recorded := t.recorder.Prompt(line)
		if line != "" {
			t.tellOfRestores(ctx)
		}
		t.workspace.BeginPrompt(ctx, t.note(line))
		err := t.endStep(ctx, t.answer(ctx, line))
		if recorded(err); err == nil {
			return "", nil
		}
		if wasSent(line, before, t.Session.Messages()) {
			line = ""
		}
		if t.person != nil && ctx.Err() == nil && !errors.Is(err, ErrCommand) {
			err = t.person.Retry(ctx, err)
		}
		if err != nil {
			t.Session.DropYield()
			return line, err
		}
	}
}

// wasSent reports whether a prompt has become part of the conversation.
func wasSent(prompt string, before, after []chat.Message) bool {
	if len(after) != len(before) || len(after) == 0 {
		return len(after) > 0
	}
	// It may have been compressed to the same length.
	return after[0].Text != before[0].Text && strings.Contains(after[0].Text, prompt)
}

// answer has the agent work on a line, between the hooks of a prompt.
func (t *Task) answer(ctx context.Context, line string) error {
	if err := t.start(ctx); err != nil {
		return err
	}
	if err := t.runStartHooks(ctx); err != nil {
		return err
	}
	if t.person != nil {
		if err := t.include(ctx, line); err != nil {
			return err
		}
	}
	defer t.Session.Lend(nil)
	prompt, err := t.expand(ctx, line)
	if err != nil {
		return err
	}
	if prompt != "" {
		out, err := t.hooks.Fire(ctx, hooks.Input{Event: hooks.BeforeAgent, Prompt: prompt})
		if err = cmp.Or(err, out.Refusal()); err != nil {
			return err
		}
		t.Session.Advise(out.Context)
	}
	if t.opts.Schema != nil {
		t.Session.Inform(t.opts.Schema.instructions())
	}
	for retries, next := 0, prompt; ; retries++ {
		if err := t.run(ctx, next); err != nil || t.Session.Yielded() {
			return err
		}
		objection, err := t.review(ctx, prompt, retries > 0)
		if err != nil || objection == nil {
			return err
		}
		if retries == maxRetries {
			return fmt.Errorf("the answer was sent back %d times, and then %w", retries, objection.final)
		}
		next = "Your answer was sent back by the " + objection.by
		t.notices.Say("the answer was sent back by the " + objection.by)
	}
}

// objection is why an answer goes back to the model, and the error if it does so too often.
type objection struct {
	by    string
	final error
}

// review puts the model's answer to the hooks, and then to the schema.
func (t *Task) review(ctx context.Context, prompt string, retried bool) (*objection, error) {
	if !t.hooks.Has(hooks.AfterAgent) && t.opts.Schema == nil {
		return nil, nil
	}
	ending := &hooks.Ending{Retried: retried}
	if messages := t.Session.Messages(); len(messages) > 0 {
		ending.Answer = messages[len(messages)-1].Text
	}
	if err := t.start(ctx); err != nil {
		return nil, err
	}
	out, err := t.hooks.Fire(ctx, hooks.Input{Event: hooks.AfterAgent, Prompt: prompt, Ending: ending})
	switch {
	case err != nil:
		return nil, err
	case out.Denial != "":
		return &objection{out.Denial, out.Refusal()}, nil
	case t.opts.Schema == nil:
		return nil, nil
	}
	value, misfit := t.opts.Schema.check(ending.Answer)
	if misfit != nil {
		return &objection{fmt.Sprintf("check against the schema: %.1000v", misfit),
			hint.Errorf("%w: %.1000v", ErrSchema, misfit).Try("loosen --output-schema, or choose a stronger model")}, nil
	}
	t.value = value
	return nil, nil
}

// maxLosses bounds the lost sandboxes that are replaced for one prompt or check.
const maxLosses = 3

// run goes on in a new sandbox if one is lost. The call that was running is not
// repeated: the model is told that it was interrupted.
func (t *Task) run(ctx context.Context, prompt string) error {
	for losses := 1; ; losses++ {
		before := t.Session.Messages()
		err := t.Session.Run(ctx, prompt, t.runAgent)
		if !t.replaceLost(err, losses) {
			return err
		}
		if wasSent(prompt, before, t.Session.Messages()) {
			prompt = ""
		}
	}
}

// replaceLost reports whether err is the loss of a sandbox on another machine, as happens there
// without anyone's fault, and the work is to go on in a new one. The caller holds t.working.
func (t *Task) replaceLost(err error, losses int) bool {
	if !t.workspace.Far || !isLoss(err) || errors.Is(err, sandbox.ErrStart) || losses > maxLosses {
		return false
	}
	t.restart = true
	cause, _ := hint.Split(err)
	t.notices.Tell(fmt.Sprintf("a new sandbox (number %d) goes on from the last landing, with no background jobs or installed dependencies, since %s", losses+1, cause))
	return true
}

func isLoss(err error) bool {
	return errors.Is(err, sandbox.ErrStopped) || errors.Is(err, link.ErrClosed)
}

// runAgent is called again whenever the sandbox goes stale, and then replaces it.
func (t *Task) runAgent(ctx context.Context, host agent.Host, prompt string) error {
	if err := t.start(ctx); err != nil {
		return err
	}
	return t.box.Load().Prompt(ctx, host, prompt)
}

// workplace is the task as its session sees it.
type workplace struct{ *Task }

func (t workplace) Stale() (string, bool) {
	if t.widened.Swap(false) {
		return "what the sandbox may read", true
	}
	path, stale := t.box.Load().Stale()
	if stale {
		t.replaceStale(path)
	}
	return path, stale
}

func (t workplace) BeforeCall(ctx context.Context, raw chat.Call, call policy.Call) error {
	if call.Effect == chat.Reads {
		return t.workspace.Refresh(ctx)
	}
	cfg, note := t.Config(), t.note(call.Subject)
	raw.Args = cfg.Redact(raw.Args)
	note.Tool, note.Call = call.Tool, &raw
	for i, name := range call.Files() {
		// Writing through the link would change the other names too, such as those in a package manager's store.
		if disk.HasOtherNames(paths.From(cfg.Dir, name)) {
			t.notices.Tell(name + " has other hard links. An edit changes it under this name only, and they keep the old contents")
		}
		if target := tools.Target(t.workspace.Saved(paths.From(cfg.Dir, name))); i == 0 {
			note.File = target
		} else {
			raw.OtherFiles = append(raw.OtherFiles, target)
		}
	}
	return t.workspace.BeforeCall(ctx, note)
}

func (t workplace) AfterCall(ctx context.Context, call policy.Call, result chat.Result) {
	_ = t.box.Load().CheckDisk() // the prompt ends with the same error
	if call.Effect != chat.Reads {
		t.workspace.AfterCall(ctx)
	} else if call.Server != "" { // its word that its tool only reads is no reason not to look
		t.workspace.Audit()
	}
	if call.Effect != chat.Executes && result.Failure == "" {
		result.Text = "" // what a file says is no sign of a refusal
	}
	t.box.Load().Explain(call.Subject, result.Text)
	t.offerWanted(ctx)
}

func (t workplace) Notes() []string { return t.notices.Notes() }

// SettingsEdited keeps the audit from taking an approved edit for the sandbox's
// doing, and the folder's trust from lapsing.
func (t workplace) SettingsEdited(edit session.SettingsEdit) error {
	if err := t.workspace.Accept(paths.From(t.Config().Dir, edit.Name)); err != nil {
		return err
	}
	cfg, err := t.Config().WithEdit(edit.Name, edit.Before, edit.After)
	t.config.Store(cfg)
	return err
}
