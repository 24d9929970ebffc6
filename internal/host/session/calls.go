package session

import (
	"cmp"
	"context"
	"slices"
	"time"

	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

// maxReplyImageBytes bounds the images in the results of one reply together.
const maxReplyImageBytes = 32 << 20

// call is a call of the last reply, and how far it has come.
type call struct {
	chat.Call
	included bool // whether it reads files for the prompt, and is not the model's
	again    bool // whether it comes from a conversation that was taken up
	started  time.Time
	hearing  *hearing     // nil until it is judged
	invoked  bool         // whether its add-on has been run
	hosted   *chat.Result // its result, if the host carried it out
	result   *chat.Result // nil until it is answered
}

func (c *call) allowed() bool { return c.hearing != nil && c.hearing.Outcome == policy.Allow }

func (c *call) decision() Decision {
	switch {
	case !c.allowed():
		return Rejected
	case c.hearing.edited:
		return Modified
	case c.hearing.by == byUser:
		return Accepted
	}
	return AutoAccepted
}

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

func (h *host) approve(ctx context.Context, action chat.Action) (chat.Verdict, error) {
	c, err := h.openCall(action.CallID)
	if err != nil {
		return chat.Verdict{}, err
	}
	if c.hearing != nil {
		return chat.Verdict{}, violation("it asked twice about call %.80q", c.ID)
	}
	if err := checkAction(action); err != nil {
		return chat.Verdict{}, err
	}
	// The call is judged as the transcript has it, whatever the agent says of it.
	understood, err := h.understand(c.Call)
	if err != nil {
		return chat.Verdict{}, violation("it asked to run call %.80q, whose arguments are not valid", c.ID)
	}
	h.start(c, clip(cmp.Or(understood.Subject, action.Subject), maxSubjectBytes))
	hr := &hearing{raw: c.Call, again: c.again, Call: understood}
	if err := cmp.Or(h.hear(ctx, hr), ctx.Err()); err != nil {
		return chat.Verdict{}, err
	}
	h.audit(hr)
	if err := h.beforeChange(ctx, hr); err != nil {
		return chat.Verdict{}, err
	}
	c.hearing = hr
	if !c.allowed() {
		if hr.by != byUser {
			h.tellOnce("denied: " + hr.Reason)
		}
		return chat.Verdict{Reason: hr.Reason}, nil
	}
	h.announce(hr)
	c.hosted = h.carryOut(ctx, hr)
	verdict := chat.Verdict{Allowed: true, Done: c.hosted != nil}
	if hr.edited || hr.rewritten {
		verdict.Args = hr.raw.Args
	}
	return verdict, nil
}

func (h *host) report(result chat.Result) error {
	c, err := h.openCall(result.CallID)
	if err != nil {
		return err
	}
	if err := checkResult(result); err != nil {
		return err
	}
	if result.Failure == "" && !c.allowed() {
		return violation("it ran call %.80q without approval", c.ID)
	}
	if c.hosted != nil {
		notes := result.Text // what the sandbox has to add
		result = *c.hosted
		result.Text += notes
	}
	if h.imageBytes()+imageBytes(result.Images) > maxReplyImageBytes {
		result.Images = nil
		result.Text += "\n[The images are left out: read fewer at a time.]"
	}
	if c.allowed() {
		err = h.hookResult(c.hearing.Call, &result)
		result.Text = c.hearing.changeNote() + h.shorten(c.hearing.Tool, result.Text)
	}
	h.finish(c, result)
	if result.Failure == chat.DiskFull {
		return hint.Errorf("%.64s: %w", c.Name, ErrDiskFull).Try("free some space and run the prompt again")
	}
	return err
}

// changeNote tells the model if its call did not run as it was made.
func (hr *hearing) changeNote() string {
	who := "The user"
	switch {
	case hr.edited:
	case hr.rewritten:
		who = "A hook"
	default:
		return ""
	}
	return "[" + who + " changed the arguments to " + clip(hr.raw.Args, maxResultBytes/16) + "]\n"
}

func (h *host) imageBytes() (n int) {
	for _, c := range h.calls {
		if !c.open() {
			n += imageBytes(c.result.Images)
		}
	}
	return n
}

// abandonCalls answers the open calls, since servers refuse a conversation in
// which one has no result.
func (h *host) abandonCalls() {
	for _, c := range h.calls {
		if !c.open() {
			continue
		}
		if c.hosted != nil {
			h.finish(c, *c.hosted)
			continue
		}
		text := "The work was interrupted before this call ran."
		if c.allowed() {
			text = "The work was interrupted during this call, which may have run in part."
		}
		h.finish(c, chat.Result{CallID: c.ID, Failure: chat.Cancelled, Text: text})
	}
}

func (h *host) start(c *call, subject string) {
	c.started = time.Now()
	h.opts.Emit(ToolStarted{c.Call, subject})
}

// finish answers c. With the last answer the results join the history, in the
// order of the calls.
func (h *host) finish(c *call, result chat.Result) {
	if c.started.IsZero() {
		h.start(c, "")
	}
	c.result = &result
	duration := time.Since(c.started)
	h.meter.countCall(c, duration)
	finished := ToolFinished{Call: c.Call, Result: result, Duration: duration}
	if c.hearing != nil {
		finished.Tool, finished.Decision = c.hearing.Tool, c.decision()
		if c.hearing.Server != "" {
			names, _ := c.hearing.Names()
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
