package link

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/yamux"
)

// Stdio connects a [Command] to its caller, who may leave any field nil.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
	Controls <-chan Control
}

// Executor runs commands in a sandbox. [*Guest] is one.
type Executor interface {
	Exec(ctx context.Context, command Command, stdio Stdio) (int, error)
}

// Exec runs a command in the sandbox and returns its exit status, after all of
// its output has been written. It does not wait for stdio.In to end.
func (g *Guest) Exec(ctx context.Context, command Command, stdio Stdio) (int, error) {
	inout, err := upgrade(ctx, g.end, toGuest{Pipe: &none{}})
	if err != nil {
		return 0, err
	}
	defer inout.Close()
	errout, err := upgrade(ctx, g.end, toGuest{Pipe: &none{}})
	if err != nil {
		return 0, err
	}
	defer errout.Close()
	control, err := send(ctx, g.end, toGuest{Exec: &exec{command, inout.StreamID(), errout.StreamID()}})
	if err != nil {
		return 0, err
	}
	defer control.Close()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if stdio.In != nil {
			_, _ = io.Copy(inout, stdio.In)
		}
		inout.Close()
	}()
	go sendControls(ctx, control, stdio.Controls)
	copied := make(chan struct{}, 2)
	show := func(to io.Writer, from *yamux.Stream) {
		if _, err := io.Copy(cmp.Or(to, io.Discard), from); err != nil {
			if g.mux.IsClosed() {
				err = g.explain(err)
			}
			cancel(err) // nobody reads any more, so the command must not wait
			finish(from)
			return
		}
		copied <- struct{}{}
	}
	go show(stdio.Out, inout)
	go show(stdio.Err, errout)

	status, err := await[int](ctx, g.end, control)
	if err != nil {
		return 0, err
	}
	if status < 0 || status > 255 {
		return 0, g.explain(fmt.Errorf("%w: exit status %d", ErrProtocol, status))
	}
	for range cap(copied) {
		select {
		case <-copied:
		case <-ctx.Done():
			return status, context.Cause(ctx)
		}
	}
	return status, nil
}

func sendControls(ctx context.Context, stream io.Writer, controls <-chan Control) {
	for {
		select {
		case <-ctx.Done():
			return
		case control, open := <-controls:
			if !open || writeFrame(stream, control) != nil {
				return
			}
		}
	}
}

// exec is the guest's half of [Guest.Exec].
func (h *Host) exec(ctx context.Context, request exec, control io.Reader) (int, error) {
	inout, errout := h.pipes.take(request.Stdio), h.pipes.take(request.Stderr)
	if inout == nil || errout == nil {
		return 0, fmt.Errorf("%w: a command names an unknown pipe", ErrProtocol)
	}
	defer close(inout.done)
	defer close(errout.done)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	controls := make(chan Control)
	go func() {
		defer cancel()
		for {
			next, err := readFrame[Control](control)
			if err != nil {
				return
			}
			select {
			case controls <- next:
			case <-ctx.Done():
				return
			}
		}
	}()
	return h.handler.Exec(ctx, request.Command, Stdio{In: inout, Out: inout, Err: errout, Controls: controls})
}

// pipes holds the streams that wait for a command to use them, by id.
type pipes struct {
	mu      sync.Mutex
	waiting map[uint32]*pipe
}

type pipe struct {
	*yamux.Stream
	done chan struct{}
}

// offer returns when the command that took the stream has finished with it.
func (p *pipes) offer(ctx context.Context, stream *yamux.Stream) error {
	offered := &pipe{stream, make(chan struct{})}
	p.mu.Lock()
	if p.waiting == nil {
		p.waiting = map[uint32]*pipe{}
	}
	p.waiting[stream.StreamID()] = offered
	p.mu.Unlock()

	if err := respond(stream, none{}, nil); err != nil {
		return err
	}
	select {
	case <-offered.done:
	case <-ctx.Done():
	}
	return nil
}

func (p *pipes) take(id uint32) *pipe {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.waiting[id]
	delete(p.waiting, id)
	return taken
}
