package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"iflow/agent"
	"iflow/agent/memory"
	"iflow/internal/shared/hint"
)

// Guest is the host's end of a link.
type Guest struct {
	*end
	served chan struct{}

	loops atomic.Uint64 // how many sub-agents there have been

	mu      sync.Mutex
	gate    Gate
	prompts map[loop]*prompting
}

// prompting is one call of [Guest.Prompt] or [Guest.Delegate].
type prompting struct {
	host  agent.Host
	ended context.Context
	calls sync.WaitGroup
}

// startTimeout is long, since rootless Podman may copy an image before its first start.
const startTimeout = 10 * time.Minute

var errLateStart = hint.Errorf("the sandbox has not answered within %v of its start", startTimeout).Try("see iflow sandbox status")

// Connect takes over conn, sets the guest up and waits until it is ready.
// Closing the link closes conn, also when Connect fails.
func Connect(ctx context.Context, conn io.ReadWriteCloser, setup Setup) (*Guest, error) {
	return connectWithin(ctx, conn, setup, startTimeout)
}

func connectWithin(ctx context.Context, conn io.ReadWriteCloser, setup Setup, limit time.Duration) (*Guest, error) {
	e, err := newEnd(conn, yamux.Client)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	g := &Guest{end: e, served: make(chan struct{}), prompts: map[loop]*prompting{}}
	go func() {
		defer close(g.served)
		serve(e, g.handle)
	}()
	// Closing the link also ends a write that an engine never takes.
	late := time.AfterFunc(limit, func() { g.fail(errLateStart) })
	defer late.Stop()
	if _, err := call[none](ctx, e, toGuest{Start: &start{Version, setup}}); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Close ends the link, upon which the guest ends everything it has started.
func (g *Guest) Close() {
	g.mux.Close()
	<-g.served
}

// Prompt has the agent work on a prompt, with host serving its calls, and
// returns when it has finished and no call to host is left. At no other time
// does the guest reach the model. Prompts must not overlap.
func (g *Guest) Prompt(ctx context.Context, host agent.Host, prompt string) error {
	return g.work(ctx, 0, host, toGuest{Prompt: &prompt})
}

// Delegate is [Guest.Prompt] for a sub-agent, whose prompt host has already. Any number may overlap.
func (g *Guest) Delegate(ctx context.Context, host agent.Host) error {
	id := loop(g.loops.Add(1))
	return g.work(ctx, id, host, toGuest{Delegate: &id})
}

func (g *Guest) work(ctx context.Context, id loop, host agent.Host, request toGuest) error {
	// After ctx has ended, the agent still reports what it was doing.
	ended, end := context.WithCancel(context.Background())
	p := &prompting{host: host, ended: ended}
	g.mu.Lock()
	g.prompts[id] = p
	g.mu.Unlock()
	_, err := call[none](ctx, g.end, request)
	g.mu.Lock()
	delete(g.prompts, id)
	g.mu.Unlock()
	end()
	p.calls.Wait()
	return err
}

func (g *Guest) handle(ctx context.Context, request toHost, stream *yamux.Stream) error {
	g.mu.Lock()
	gate := g.gate
	g.mu.Unlock()

	switch {
	case request.Complete != nil:
		return answer(ctx, stream, ofHost(g, request.Loop, agent.Host.Complete, *request.Complete))
	case request.Approve != nil:
		return answer(ctx, stream, ofHost(g, request.Loop, agent.Host.Approve, *request.Approve))
	case request.Invoke != nil:
		return answer(ctx, stream, ofHost(g, request.Loop, agent.Host.Invoke, *request.Invoke))
	case request.Report != nil:
		return answer(ctx, stream, ofHost(g, request.Loop, valueless(agent.Host.Report), *request.Report))
	case request.Show != nil:
		return answer(ctx, stream, ofHost(g, request.Loop, valueless(agent.Host.Show), *request.Show))
	case request == toHost{Loop: request.Loop}:
		return fmt.Errorf("%w: an unknown request", ErrProtocol)
	case gate == nil:
		return respond(stream, none{}, errors.New("the sandbox has no network"))
	case request.Dial != nil:
		return answerDial(ctx, stream, bind(gate.Dial, *request.Dial))
	default:
		gate.Listening(*request.Listening)
		return respond(stream, none{}, nil)
	}
}

// ofHost binds a method to the host of a loop, and ends it with that.
func ofHost[Arg, Value any](g *Guest, id loop, method func(agent.Host, context.Context, Arg) (Value, error), arg Arg) func(context.Context) (Value, error) {
	return func(ctx context.Context) (value Value, err error) {
		g.mu.Lock()
		p := g.prompts[id]
		if p == nil {
			g.mu.Unlock()
			return value, errors.New("no prompt is being worked on")
		}
		p.calls.Add(1)
		g.mu.Unlock()
		defer p.calls.Done()

		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(p.ended, cancel)()
		return method(p.host, ctx, arg)
	}
}

func valueless[Arg any](method func(agent.Host, context.Context, Arg) error) func(agent.Host, context.Context, Arg) (none, error) {
	return func(host agent.Host, ctx context.Context, arg Arg) (none, error) {
		return none{}, method(host, ctx, arg)
	}
}

func bind[Arg, Value any](method func(context.Context, Arg) (Value, error), arg Arg) func(context.Context) (Value, error) {
	return func(ctx context.Context) (Value, error) { return method(ctx, arg) }
}

// answerTimeout bounds the requests that run no command and wait for no person. On this
// machine nothing else notices a guest that has stopped, as in a paused container.
const answerTimeout = 2 * time.Minute

// answerLimit is the one in force, which tests shorten.
var answerLimit = answerTimeout

var errLateAnswer = hint.Errorf("the sandbox has not answered within %v", answerTimeout).Try("see whether its container is paused, and whether its engine still works")

// ask is [call] for such a request.
func ask[Value any](ctx context.Context, g *Guest, request toGuest) (Value, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerLimit, errLateAnswer)
	defer cancel()
	return call[Value](ctx, g.end, request)
}

// Recall reads files as the sandbox sees them.
func (g *Guest) Recall(ctx context.Context, query memory.Query) (memory.Found, error) {
	return ask[memory.Found](ctx, g, toGuest{Recall: &query})
}

// Alone reports whether the guest is sure that it is the only process in its sandbox.
func (g *Guest) Alone(ctx context.Context) (bool, error) {
	return ask[bool](ctx, g, toGuest{Alone: &none{}})
}
