package session

// This file is the path of one call, in order. The agent gets the call from
// Complete. It asks Approve, which judges the call and saves the workspace. It runs
// the call, or has Invoke run it. It tells Report, which checks the workspace and
// records the result.

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

// maxReplyImageBytes bounds the images in the results of one reply together.
const maxReplyImageBytes = 32 << 20

// Workplace is where calls take effect: a workspace, and the sandbox around it.
// It is told of a call as the host reads that, never as the agent describes it.
type Workplace interface {
	// Stale returns a path that the sandbox should protect and no longer does.
	Stale() (path string, stale bool)
	// BeforeCall precedes each allowed call. Its error stops the work on the prompt.
	BeforeCall(ctx context.Context, raw chat.Call, call policy.Call) error
	// AfterCall follows it, also if it was interrupted.
	AfterCall(ctx context.Context, call policy.Call, result chat.Result)
	// Notes returns what the model should be told, once.
	Notes() []string
	// SettingsEdited is told of each such edit before the agent goes on.
	SettingsEdited(SettingsEdit) error
}

// call is a call of the last reply, and how far it has come.
type call struct {
	chat.Call
	included bool // whether it reads files for the prompt, and is not the model's
	again    bool // whether it comes from a conversation that was taken up
	started  time.Time
	asked    bool         // whether the present agent has had its verdict
	judged   *judgement   // nil until there is one
	invoked  bool         // whether its add-on has been run
	hosted   *chat.Result // its result, if the host has run it
	result   *chat.Result // nil until it is answered
	child    *host        // the sub-agent that it has started
}

func (c *call) allowed() bool { return c.judged != nil && c.judged.Outcome == policy.Allow }

func (c *call) open() bool { return c.result == nil }

func (c *call) message() chat.Message {
	return chat.Message{Role: chat.ToolRole, CallID: c.ID, Text: c.result.Text, Images: c.result.Images}
}

func (h *host) openCall(id string) (*call, error) {
	if h.turns == 0 && len(h.calls) == 0 {
		return nil, errNoPrompt
	}
	i := slices.IndexFunc(h.calls, func(c *call) bool { return c.ID == id && c.open() })
	if i < 0 {
		return nil, violation("no call %.80q is waiting for a result", id)
	}
	return h.calls[i], nil
}

// Complete gives the agent the calls of the model's next reply.
func (h *host) Complete(ctx context.Context, turn chat.Turn) (reply chat.Reply, err error) {
	ctx, release := h.during(ctx)
	defer release()
	err = h.serve(ctx, func() (err error) {
		defer h.save()
		reply, err = h.nextReply(ctx, turn)
		reply.Calls = h.markAddons(reply.Calls)
		return err
	})
	return reply, err
}

// Approve says whether a call may run. A new agent gets the verdict that the last one got.
func (h *host) Approve(ctx context.Context, action chat.Action) (verdict chat.Verdict, err error) {
	ctx, release := h.during(ctx)
	defer release()
	err = h.serve(ctx, func() error {
		h.acting.Lock()
		defer h.acting.Unlock()
		c, err := h.openCall(action.CallID)
		switch {
		case err != nil:
		case c.asked:
			err = violation("it asked twice about call %.80q", c.ID)
		case c.judged == nil && c.hosted == nil:
			err = h.prepareCall(ctx, c, action)
		}
		if err != nil {
			return err
		}
		j := c.judged
		switch c.asked = true; {
		case j == nil: // it is held back
			verdict = chat.Verdict{Allowed: true, Done: true}
			return nil
		case !c.allowed():
			verdict.Reason = j.Reason
			return nil
		}
		if verdict.Allowed, verdict.Done = true, c.hosted != nil; j.edited || j.rewritten {
			verdict.Args = j.raw.Args
		}
		return h.checkSandbox() // last, since a person may have taken a while to answer
	})
	return verdict, err
}

// prepareCall judges a call, saves the workspace, and runs the call if it is the host's own.
func (h *host) prepareCall(ctx context.Context, c *call, action chat.Action) error {
	if err := checkAction(action); err != nil {
		return err
	}
	if h.opts.Hooks.Has(hooks.BeforeTool) { // which run in the sandbox
		if err := h.checkSandbox(); err != nil {
			return err
		}
	}
	// The call is judged as the transcript has it, whatever the agent says of it.
	understood, err := h.understand(c.Call)
	if err != nil {
		return violation("it asked to run call %.80q, whose arguments are not valid", c.ID)
	}
	h.start(c, clip(cmp.Or(understood.Subject, action.Subject), maxSubjectBytes))
	if h.holdBack(c) {
		return nil
	}
	j := &judgement{raw: c.Call, again: c.again, Call: understood}
	if err := cmp.Or(h.judge(ctx, j), ctx.Err()); err != nil {
		return err
	}
	if j.by != byUser && h.holdBack(c) { // a hook may have taken a while
		return nil
	}
	if h.logVerdict(j); j.Outcome != policy.Allow {
		if c.judged = j; j.by != byUser {
			h.notices.Warn("denied: " + j.Reason)
		}
		return nil
	}
	if err := h.opts.Workplace.BeforeCall(ctx, j.raw, j.Call); err != nil {
		return err
	}
	h.announce(j)
	c.judged, c.hosted = j, h.runOnHost(ctx, j)
	return nil
}

// Invoke runs an add-on once for a call that has been allowed, with the arguments
// that were judged. The agent supplies nothing but the call's id.
func (h *host) Invoke(ctx context.Context, callID string) (chat.Result, error) {
	ctx, release := h.during(ctx)
	defer release()
	var c *call
	var addon *Addon
	err := h.serve(ctx, func() (err error) {
		if c, err = h.openCall(callID); err != nil {
			return err
		}
		if addon = h.addon(c.Name); addon == nil || !c.allowed() || c.invoked {
			return violation("it asked the host to run call %.80q without approval", c.ID)
		}
		c.invoked = true
		return nil
	})
	if err != nil {
		return chat.Result{}, err
	}
	var result chat.Result
	if !addon.delegates() {
		result = addon.run(ctx, c.judged.raw.Args, h.opts.Redact)
	} else if result, err = h.delegate(ctx, c); err != nil {
		return result, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	result.CallID, c.hosted = callID, &result
	return result, nil
}

// Report takes a call's result, unless the host has its own, and checks the workspace.
func (h *host) Report(ctx context.Context, result chat.Result) error {
	return h.serve(ctx, func() error {
		h.acting.Lock()
		defer h.acting.Unlock()
		defer h.save()
		c, err := h.openCall(result.CallID)
		switch err = cmp.Or(err, checkResult(result)); {
		case err != nil:
			return err
		case c.hosted != nil:
			result = *c.hosted
		case result.Failure == "" && !c.allowed():
			return violation("it ran call %.80q without approval", c.ID)
		case c.child != nil: // the agent has given up waiting
			return nil
		case result.Failure == "" && h.addon(c.Name) != nil:
			return violation("it made up the result of call %.80q", c.ID)
		}
		if h.imageBytes()+imageBytes(result.Images) > maxReplyImageBytes {
			result.Images = nil
			result.Text += "\n[The images are left out: read fewer at a time.]"
		}
		if c.allowed() {
			h.opts.Workplace.AfterCall(h.ctx, c.judged.Call, result)
			var advice string
			advice, err = h.hookResult(c.judged.Call, &result)
			// Only the tool's own output is summarized, so that its last line is the one kept.
			result.Text = c.judged.changeNote() + h.shorten(c.judged.Tool, result.Text) + advice
		}
		if notes := h.opts.Workplace.Notes(); notes != nil {
			result.Text += "\n\n[sandbox] " + strings.Join(notes, "\n[sandbox] ")
		}
		if h.record(c, result); result.Failure == chat.DiskFull {
			return hint.Errorf("%.64s: %w", c.Name, ErrDiskFull).Try("free some space and run the prompt again")
		}
		return err
	})
}

func (h *host) imageBytes() (n int) {
	for _, c := range h.calls {
		if !c.open() {
			n += imageBytes(c.result.Images)
		}
	}
	return n
}

func (h *host) start(c *call, subject string) {
	c.started = time.Now()
	h.opts.Emit(ToolStarted{c.Call, subject})
}

// record answers c. With the last answer the results join the history, in the
// order of the calls.
func (h *host) record(c *call, result chat.Result) {
	if c.started.IsZero() {
		h.start(c, "")
	}
	c.result, h.handOvers = &result, 0
	finished := ToolFinished{Call: c.Call, Result: result, Duration: time.Since(c.started)}
	h.meter.countCall(c, finished.Duration)
	if j := c.judged; j != nil {
		if finished.Tool, finished.Decision = j.Tool, j.decision(); j.Server != "" {
			names, _ := j.Names()
			finished.Tool = names[0]
		}
	}
	h.opts.Emit(finished)

	if slices.ContainsFunc(h.calls, (*call).open) {
		return
	}
	for _, c := range h.calls {
		if c.included {
			h.history.attach(*c.result)
		} else {
			h.history.add(c.message())
		}
	}
	h.calls = nil
}
