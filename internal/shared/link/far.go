package link

// This file is what a link needs if it leads to another machine: the workspace goes
// over it, and it can fall silent without being closed.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	pulseEvery = 5 * time.Second
	// Silence is how long either end waits for the other before it takes the link for lost.
	Silence = 40 * time.Second
)

// FarHandler is the [Handler] of a guest on another machine.
type FarHandler interface {
	// Pulse says that the host is still there.
	Pulse()
	// Mirror serves one folder on a connection, until that ends.
	Mirror(dir string, conn io.ReadWriter)
}

// Mirror returns the connection over which one of the sandbox's folders is kept in step.
func (g *Guest) Mirror(ctx context.Context, dir string) (io.ReadWriter, error) {
	return upgrade(ctx, g.end, toGuest{Mirror: &dir})
}

// KeepAlive tells the guest that the host is there until the link closes, and closes
// it if the guest stops answering.
func (g *Guest) KeepAlive() {
	lost := time.AfterFunc(Silence, func() { g.fail(fmt.Errorf("%w: %w", ErrClosed, ErrSilent)) })
	defer lost.Stop()
	for {
		if _, err := call[none](context.Background(), g.end, toGuest{Pulse: &none{}}); err != nil {
			return
		}
		lost.Reset(Silence)
		select {
		case <-g.served:
			return
		case <-time.After(pulseEvery):
		}
	}
}

// ErrSilent goes with [ErrClosed] when that is why.
var ErrSilent = fmt.Errorf("the other machine has not answered for %v", Silence)

func (h *Host) handleFar(request toGuest, stream *yamux.Stream) error {
	far, isFar := h.handler.(FarHandler)
	switch {
	case !isFar:
		return respond(stream, none{}, errors.New("the guest is on the host's own machine"))
	case request.Pulse != nil:
		far.Pulse()
		return respond(stream, none{}, nil)
	}
	err := respond(stream, none{}, nil)
	if err == nil {
		far.Mirror(*request.Mirror, stream)
	}
	return err
}
