package model

import (
	"context"
	"io"
	"sync/atomic"
	"time"
)

const (
	// keepAliveFactor is how many stall time-outs a server may fill with
	// keep-alives alone.
	keepAliveFactor = 4
	// closeGrace is how long a server may take to end the body after [DONE].
	closeGrace = 100 * time.Millisecond
)

// watchdog cancels a request whose server has stalled.
type watchdog struct {
	limit   time.Duration
	cancel  context.CancelFunc
	silence *time.Timer // since the last byte
	idling  *time.Timer // since the last chunk
	fired   atomic.Bool
}

func newWatchdog(ctx context.Context, limit time.Duration) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancel(ctx)
	w := &watchdog{limit: limit, cancel: cancel}
	fire := func() {
		w.fired.Store(true)
		cancel()
	}
	w.silence = time.AfterFunc(limit, fire)
	w.idling = time.AfterFunc(keepAliveFactor*limit, fire)
	return ctx, w
}

// reader returns body, with every read counted as a sign of life.
func (w *watchdog) reader(body io.Reader) io.Reader { return io.TeeReader(body, w) }

func (w *watchdog) Write(p []byte) (int, error) {
	w.silence.Reset(w.limit)
	return len(p), nil
}

func (w *watchdog) progress() { w.idling.Reset(keepAliveFactor * w.limit) }

func (w *watchdog) windDown() { w.silence.Reset(closeGrace) }

func (w *watchdog) stop() {
	w.silence.Stop()
	w.idling.Stop()
	w.cancel()
}

// blame returns the stall, if that is what caused f, and otherwise f.
func (w *watchdog) blame(f *fault) *fault {
	if !w.fired.Load() {
		return f
	}
	return &fault{kind: stalled, message: "the server sent nothing of the reply for " + w.limit.String()}
}
