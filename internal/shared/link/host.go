package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/hashicorp/yamux"

	"iflow/agent/memory"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

// Handler is what the host can ask of the guest. Start comes first, and once.
// A context ends when the host cancels the call or the link closes.
type Handler interface {
	Start(host *Host, setup Setup) error
	Prompt(ctx context.Context, prompt string) error
	// Delegate runs a sub-agent's loop. The calls that it makes to the [Host] must have ctx's values.
	Delegate(ctx context.Context) error
	// Exec returns the command's exit status.
	Exec(ctx context.Context, command Command, stdio Stdio) (int, error)
	Recall(ctx context.Context, query memory.Query) (memory.Found, error)
	// These serve the methods of [Guest] with the same names.
	Alone() bool
	DialPort(ctx context.Context, port uint16) (net.Conn, error)
	Forward(to Destination) error
}

// Host is the guest's end of a link. It implements [iflow/agent.Host].
type Host struct {
	*end
	handler Handler
	pipes   pipes
}

// Serve answers the host on conn until the link closes and every call has returned.
func Serve(conn io.ReadWriteCloser, handler Handler) error {
	e, err := newEnd(conn, yamux.Server)
	if err != nil {
		return err
	}
	h := &Host{end: e, handler: handler}
	serve(e, h.handle)
	if err := e.explain(nil); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

func (h *Host) handle(ctx context.Context, request toGuest, stream *yamux.Stream) error {
	switch {
	case request.Start != nil:
		return respond(stream, none{}, h.start(*request.Start))
	case request.Prompt != nil:
		return answer(ctx, stream, func(ctx context.Context) (none, error) {
			return none{}, h.handler.Prompt(ctx, *request.Prompt)
		})
	case request.Delegate != nil:
		return answer(context.WithValue(ctx, loopKey{}, *request.Delegate), stream, func(ctx context.Context) (none, error) {
			return none{}, h.handler.Delegate(ctx)
		})
	case request.Pipe != nil:
		return h.pipes.offer(ctx, stream)
	case request.Exec != nil:
		status, err := h.exec(ctx, *request.Exec, stream)
		return respond(stream, status, err)
	case request.Recall != nil:
		return answer(ctx, stream, bind(h.handler.Recall, *request.Recall))
	case request.Alone != nil:
		return respond(stream, h.handler.Alone(), nil)
	case request.DialPort != nil:
		return answerDial(ctx, stream, bind(h.handler.DialPort, *request.DialPort))
	case request.Forward != nil:
		return respond(stream, none{}, h.handler.Forward(*request.Forward))
	case request.Mirror != nil, request.Pulse != nil:
		return h.handleFar(request, stream)
	}
	return fmt.Errorf("%w: an unknown request", ErrProtocol)
}

func (h *Host) start(s start) error {
	if s.Version != Version {
		return hint.Errorf("the guest speaks version %d of the link and the host version %d", Version, s.Version).
			Try("build both from the same source")
	}
	return h.handler.Start(h, s.Setup)
}

type loopKey struct{}

func loopOf(ctx context.Context) loop {
	id, _ := ctx.Value(loopKey{}).(loop)
	return id
}

// Complete implements [iflow/agent.Host].
func (h *Host) Complete(ctx context.Context, turn chat.Turn) (chat.Reply, error) {
	return call[chat.Reply](ctx, h.end, toHost{Loop: loopOf(ctx), Complete: &turn})
}

// Approve implements [iflow/agent.Host].
func (h *Host) Approve(ctx context.Context, action chat.Action) (chat.Verdict, error) {
	return call[chat.Verdict](ctx, h.end, toHost{Loop: loopOf(ctx), Approve: &action})
}

// Invoke implements [iflow/agent.Host].
func (h *Host) Invoke(ctx context.Context, callID string) (chat.Result, error) {
	return call[chat.Result](ctx, h.end, toHost{Loop: loopOf(ctx), Invoke: &callID})
}

// Show implements [iflow/agent.Host].
func (h *Host) Show(ctx context.Context, progress chat.Progress) error {
	_, err := call[none](ctx, h.end, toHost{Loop: loopOf(ctx), Show: &progress})
	return err
}

// Report implements [iflow/agent.Host].
func (h *Host) Report(ctx context.Context, result chat.Result) error {
	_, err := call[none](ctx, h.end, toHost{Loop: loopOf(ctx), Report: &result})
	return err
}
