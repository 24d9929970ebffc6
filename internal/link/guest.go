package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/yamux"

	"iflow/agent"
)

// Guest is the host's end of a link.
type Guest struct {
	*end
	served chan struct{}

	hostMu sync.Mutex
	host   agent.Host // nil outside Prompt
}

// Connect takes over conn, sets the guest up and waits until it is ready.
// Closing the link closes conn, also when Connect fails.
func Connect(ctx context.Context, conn io.ReadWriteCloser, setup Setup) (*Guest, error) {
	e, err := newEnd(conn, yamux.Client)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	g := &Guest{end: e, served: make(chan struct{})}
	go func() {
		defer close(g.served)
		serve(e, g.handle)
	}()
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
// returns when it has finished. At no other time does the guest reach the model.
func (g *Guest) Prompt(ctx context.Context, host agent.Host, prompt string) error {
	g.setHost(host)
	defer g.setHost(nil)
	_, err := call[none](ctx, g.end, toGuest{Prompt: &prompt})
	return err
}

func (g *Guest) setHost(host agent.Host) {
	g.hostMu.Lock()
	defer g.hostMu.Unlock()
	g.host = host
}

func (g *Guest) handle(ctx context.Context, request toHost, stream *yamux.Stream) error {
	g.hostMu.Lock()
	host := g.host
	g.hostMu.Unlock()

	switch {
	case request == toHost{}:
		return fmt.Errorf("%w: an unknown request", ErrProtocol)
	case host == nil:
		return respond(stream, none{}, errors.New("no prompt is being worked on"))
	case request.Complete != nil:
		return answer(ctx, stream, bind(host.Complete, *request.Complete))
	case request.Approve != nil:
		return answer(ctx, stream, bind(host.Approve, *request.Approve))
	default:
		return answer(ctx, stream, func(ctx context.Context) (none, error) {
			return none{}, host.Report(ctx, *request.Report)
		})
	}
}

func bind[Arg, Value any](method func(context.Context, Arg) (Value, error), arg Arg) func(context.Context) (Value, error) {
	return func(ctx context.Context) (Value, error) { return method(ctx, arg) }
}
