package link

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/hashicorp/yamux"

	"iflow/internal/shared/link/relay"
)

// maxConnections leaves half of the link's calls to all else.
const maxConnections = maxOpenCalls / 2

// ErrBusy is the error of a dial beyond the limit.
var ErrBusy = fmt.Errorf("the limit of %d open connections is reached", maxConnections)

// dialed is the answer to a request for a connection. Unless it holds a
// refusal, the stream goes on as a [conn].
type dialed struct {
	Refusal *Refusal `json:"refusal,omitempty"`
}

// dial makes a request for a connection. ctx has no effect once that is open.
func dial[Request any](ctx context.Context, e *end, request Request) (net.Conn, error) {
	if !e.connections.TryAcquire(1) {
		return nil, ErrBusy
	}
	stream, err := send(ctx, e, request)
	if err != nil {
		e.connections.Release(1)
		return nil, err
	}
	answer, err := await[dialed](ctx, e, stream)
	c := newConn(stream)
	go func() {
		// The other side counts the call until it has closed, so we do too.
		<-c.gone
		e.connections.Release(1)
	}()
	if answer.Refusal != nil {
		err = answer.Refusal
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// answerDial opens a connection for the other side and carries it to its end.
func answerDial(ctx context.Context, stream *yamux.Stream, open func(context.Context) (net.Conn, error)) error {
	opening, stop := whileWanted(ctx, stream)
	target, err := open(opening)
	stop()
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return respond(stream, dialed{refusal}, nil)
	}
	if err != nil {
		return respond(stream, dialed{}, err)
	}
	if err := respond(stream, dialed{}, nil); err != nil {
		target.Close()
		return err
	}
	c := newConn(stream)
	relay.Join(ctx, c, target)
	<-c.gone
	return nil
}
