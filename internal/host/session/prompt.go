package session

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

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

	// stale says that the agent must give way to one in a new sandbox, and handedOver
	// that the new one has yet to be given the open calls.
	stale, handedOver bool
	// handOvers counts those since a call last had its result.
	handOvers int
}

func newHost(ctx context.Context, s *Session) *host {
	ctx, cancel := context.WithCancel(ctx)
	return &host{Session: s, ctx: ctx, cancel: cancel, notices: notice.New(s.opts.Redact, func(text string) { s.opts.Emit(Notice{text}) })}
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
	if h.stale {
		return errStale // what it has read since is not to be kept
	}
	err := request()
	// A request that was given up, as when the link breaks, is not the cause.
	if err != nil && ctx.Err() == nil && !errors.Is(err, errNoPrompt) && !h.stale {
		h.failure = err
		h.cancel()
	}
	return err
}

// checkSandbox stops the agent if its sandbox no longer protects what it should.
func (h *host) checkSandbox() error {
	const maxHandOvers = 5
	switch path, stale := h.opts.Workplace.Stale(); {
	case !stale:
		return nil
	case h.handOvers == maxHandOvers:
		return hint.Errorf("%s keeps being replaced on the host, which takes its protection away", path).Try("stop the program that writes it")
	}
	h.stale = true
	return errStale
}

// handOver reports whether another agent is to take up the open calls.
func (h *host) handOver() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.handedOver, h.stale = h.stale && h.ctx.Err() == nil, false
	h.handOvers++
	for _, c := range h.calls {
		c.asked = false
	}
	return h.handedOver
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
		case c.allowed():
			result.Text = "The work was interrupted during this call, which may have run in part."
		}
		if c.allowed() {
			h.opts.Workplace.AfterCall(h.ctx, c.judged.Call, result)
		}
		h.record(c, result)
	}
}

// includedMark parts a prompt from the files that came with it.
const includedMark = "\n\n[The files that the user named with @:]\n"

// Include has the next prompt come with files and folders. The agent reads them,
// by a call that is judged like any other, so the model gets only what the
// sandbox can see. It waits for Run.
func (s *Session) Include(paths []string) {
	s.running.Lock()
	defer s.running.Unlock()
	s.included = paths
}

// Typed returns a user's message without the files that were included in it.
func Typed(text string) string {
	typed, _, _ := strings.Cut(text, includedMark)
	return typed
}

// readIncluded returns the call that reads them, if there are any. It stays out
// of the history, since some servers refuse a call that they did not make.
func (h *host) readIncluded() []chat.Call {
	if len(h.included) == 0 {
		return nil
	}
	paths, _ := json.Marshal(h.included) // of strings
	read := chat.Call{ID: "included", Name: "read_many_files", Args: `{"include":` + string(paths) + `}`}
	h.included, h.calls = nil, []*call{{Call: read, included: true}}
	return []chat.Call{read}
}

func (h *history) attach(files chat.Result) {
	prompt := &h.messages[h.promptAt]
	prompt.Text, prompt.Images = prompt.Text+includedMark+files.Text, files.Images
}
