package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"iflow/internal/host/notice"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

// errNoPrompt answers an agent that is still winding down an earlier prompt.
var errNoPrompt = errors.New("the work on this prompt has ended")

// errStale stops an agent whose sandbox is about to be replaced.
var errStale = errors.New("a protected file was replaced on the host")

// host serves the agent for one prompt. It implements [iflow/agent.Host], in call.go.
type host struct {
	*Session
	ctx    context.Context // ends with the work on the prompt
	cancel context.CancelFunc

	mu      sync.Mutex // held for the whole of each request
	closed  bool
	failure error // what ended the work, if it arose here
	turns   int
	calls   []*call // those of the last reply, until all are answered
	notices *notice.Board

	// stale says that the agent must give way to one in a new sandbox, and yielded that the
	// work is to end for a line of the user's. Both hold for its sub-agents too.
	stale, yielded *atomic.Bool
	// handedOver says that a new agent has yet to be given the open calls.
	handedOver bool
	// steers is set if the prompt is such a line, and readsOnly for a sub-agent that can change nothing.
	steers, readsOnly bool
	// handOvers counts those since a call last had its result.
	handOvers int
}

func newHost(ctx context.Context, s *Session) *host {
	ctx, cancel := context.WithCancel(ctx)
	return &host{Session: s, ctx: ctx, cancel: cancel, stale: new(atomic.Bool), yielded: new(atomic.Bool),
		notices: notice.New(s.opts.Redact, func(text string) { s.opts.Emit(Notice{text}) })}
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
	if h.stale.Load() {
		return errStale // what it has read since is not to be kept
	}
	err := request()
	// A request that was given up, as when the link breaks, is not the cause.
	if err != nil && ctx.Err() == nil && !errors.Is(err, errNoPrompt) && !h.stale.Load() {
		h.failure = err
		h.cancel()
	}
	return err
}

// maxHandOvers bounds the restarts in a row for a file that was replaced.
const maxHandOvers = 5

// checkSandbox stops the agent if its sandbox no longer protects what it should.
func (h *host) checkSandbox() error {
	switch path, stale := h.opts.Workplace.Stale(); {
	case !stale:
		return nil
	case h.handOvers == maxHandOvers:
		return hint.Errorf("%s keeps being replaced on the host, which takes its protection away", path).Try("stop the program that writes it")
	}
	h.stale.Store(true)
	return errStale
}

// handOver readies the open calls, and those of sub-agents, for an agent in a new sandbox.
func (h *host) handOver() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.handedOver = slices.ContainsFunc(h.calls, (*call).open)
	h.handOvers++
	for _, c := range h.calls {
		if c.asked = false; c.child != nil && c.hosted == nil {
			c.invoked = false
			c.child.handOver()
		}
	}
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

// abandonCalls answers the open calls, since servers refuse a conversation in
// which one has no result.
func (h *host) abandonCalls() {
	for _, c := range h.calls {
		result := chat.Result{CallID: c.ID, Failure: chat.Cancelled, Text: "The work was interrupted before this call ran."}
		switch {
		case !c.open():
			continue
		case c.hosted != nil:
			result = *c.hosted
		case c.child != nil:
			result = c.child.answer(cmp.Or(c.child.close(), context.Canceled))
			result.CallID = c.ID
		case c.allowed():
			result.Text = "The work was interrupted during this call, which may have run in part."
		}
		if c.allowed() {
			h.acting.Lock()
			h.opts.Workplace.AfterCall(h.ctx, c.judged.Call, result)
			h.acting.Unlock()
		}
		h.record(c, result)
	}
}
