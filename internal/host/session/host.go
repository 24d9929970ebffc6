package session

import (
	"context"
	"errors"
	"sync"

	"iflow/internal/shared/chat"
)

// errNoPrompt answers an agent that is still winding down an earlier prompt.
var errNoPrompt = errors.New("the work on this prompt has ended")

// host serves the agent for one prompt. It implements [iflow/agent.Host].
type host struct {
	*Session
	ctx    context.Context // ends with the work on the prompt
	cancel context.CancelFunc

	mu      sync.Mutex // held for the whole of each request
	closed  bool
	failure error // what ended the work, if it arose here
	turns   int
	calls   []*call // those of the last reply, until all are answered
	told    map[string]bool
}

func newHost(ctx context.Context, s *Session) *host {
	ctx, cancel := context.WithCancel(ctx)
	return &host{Session: s, ctx: ctx, cancel: cancel, told: map[string]bool{}}
}

func (h *host) Complete(ctx context.Context, turn chat.Turn) (reply chat.Reply, err error) {
	ctx, release := h.during(ctx)
	defer release()
	err = h.serve(ctx, func() (err error) {
		reply, err = h.complete(ctx, turn)
		reply.Calls = h.markAddons(reply.Calls)
		return err
	})
	return reply, err
}

func (h *host) Approve(ctx context.Context, action chat.Action) (verdict chat.Verdict, err error) {
	ctx, release := h.during(ctx)
	defer release()
	err = h.serve(ctx, func() (err error) {
		verdict, err = h.approve(ctx, action)
		return err
	})
	return verdict, err
}

func (h *host) Report(ctx context.Context, result chat.Result) error {
	return h.serve(ctx, func() error { return h.report(result) })
}

// during returns a context that also ends with the work on the prompt.
func (h *host) during(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(h.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// serve runs one request. Its failure ends the work on the prompt, whether or
// not the agent takes the hint.
func (h *host) serve(ctx context.Context, request func() error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return errNoPrompt
	}
	if h.failure != nil {
		return h.failure
	}
	err := request()
	h.save()
	// A request that was given up, as when the link breaks, is not the cause.
	if err != nil && ctx.Err() == nil && !errors.Is(err, errNoPrompt) {
		h.failure = err
		h.cancel()
	}
	return err
}

// close waits for the request in hand, answers the calls that the agent has
// not, and returns the host's failure, if any.
func (h *host) close() error {
	h.cancel()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	h.abandonCalls()
	h.save()
	return h.failure
}

// tellOnce gives the user a notice, unless this prompt has had the same one.
func (h *host) tellOnce(text string) {
	if !h.told[text] {
		h.told[text] = true
		h.opts.Emit(Notice{text})
	}
}
