// Package link is the one channel between the host and the guest: the guest's
// stdin and stdout, multiplexed with yamux.
//
// Each call has a stream of its own, which carries one request and one
// response as size-bounded JSON. The caller cancels by closing its half. Some
// calls then keep the stream as a pipe or a TCP connection.
//
// [Guest] is the host's end and [Host] is the guest's; each is named after
// whom it talks to. The host's end trusts nothing that it reads: the first
// invalid message breaks the link for good.
package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/hashicorp/yamux"
	"golang.org/x/sync/semaphore"
)

const (
	// maxOpenCalls bounds the streams that the other side may hold open.
	maxOpenCalls = 512
	// maxServedBytes bounds the requests that are being served, together.
	maxServedBytes = 2 * maxMessage
	// cancelGrace is how long a cancelled call may take to wind down.
	cancelGrace = 2 * time.Second
)

// ErrClosed means that the other side has gone.
var ErrClosed = errors.New("the link is closed")

// end is what the two ends of a link have in common.
type end struct {
	mux  *yamux.Session
	wire *wire
	// requests bounds the bytes of the requests that are being served.
	requests *semaphore.Weighted
	// connections bounds those that this end has dialled.
	connections *semaphore.Weighted

	broken atomic.Pointer[error]
}

// newEnd takes yamux.Client or yamux.Server as open.
func newEnd(conn io.ReadWriteCloser, open func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)) (*end, error) {
	w := &wire{ReadWriteCloser: conn}
	// A pipe tells us when its other end dies, so time-outs could only misfire:
	// on a slow engine, after Ctrl-Z, or when a laptop wakes.
	mux, err := open(w, &yamux.Config{
		AcceptBacklog:          maxOpenCalls,
		KeepAliveInterval:      time.Hour, // unused, but must not be zero
		ConnectionWriteTimeout: 365 * 24 * time.Hour,
		MaxStreamWindowSize:    512 << 10,
		LogOutput:              io.Discard,
	})
	if err != nil {
		return nil, err
	}
	return &end{mux: mux, wire: w, requests: semaphore.NewWeighted(maxServedBytes), connections: semaphore.NewWeighted(maxConnections)}, nil
}

// fail breaks the link, and keeps the first reason for later calls to report.
func (e *end) fail(reason error) {
	e.broken.CompareAndSwap(nil, &reason)
	e.mux.Close()
}

// explain turns an error from a stream into the reason why the link is down.
func (e *end) explain(err error) error {
	if errors.Is(err, ErrProtocol) {
		e.fail(err)
	}
	if e.mux.IsClosed() {
		// Accept is the only call that tells why the multiplexer stopped.
		if _, cause := e.mux.AcceptStream(); garbled(cause) {
			e.fail(fmt.Errorf("%w: %w", ErrProtocol, cause))
		}
	}
	if reason := e.broken.Load(); reason != nil {
		return *reason
	}
	return ErrClosed
}

func garbled(err error) bool {
	return errors.Is(err, yamux.ErrInvalidVersion) || errors.Is(err, yamux.ErrInvalidMsgType) ||
		errors.Is(err, yamux.ErrRecvWindowExceeded) || errors.Is(err, yamux.ErrUnexpectedFlag) ||
		errors.Is(err, yamux.ErrDuplicateStream)
}

// serve hands each request to handle, on a goroutine of its own, until the
// link is down. It returns once all have been handled. The stream is closed
// when handle returns; an [ErrProtocol] from handle breaks the link.
func serve[Request any](e *end, handle func(context.Context, Request, *yamux.Stream) error) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	slots := semaphore.NewWeighted(maxOpenCalls)
	for {
		stream, err := e.mux.AcceptStream()
		if err != nil {
			return
		}
		e.wire.track(stream)
		if !slots.TryAcquire(1) {
			e.fail(fmt.Errorf("%w: more than %d calls are open", ErrProtocol, maxOpenCalls))
			return
		}
		handlers.Go(func() {
			defer slots.Release(1)
			if err := serveOne(ctx, e, stream, handle); errors.Is(err, ErrProtocol) {
				e.fail(err)
			}
			// The slot is held until both halves are closed, since until then
			// the stream can buffer data.
			finish(stream)
		})
	}
}

func serveOne[Request any](ctx context.Context, e *end, stream *yamux.Stream, handle func(context.Context, Request, *yamux.Stream) error) error {
	size, err := readSize(stream)
	if err != nil {
		return err
	}
	if err := e.requests.Acquire(ctx, size); err != nil {
		return err
	}
	defer e.requests.Release(size)
	request, err := readBody[Request](stream, size)
	if err != nil {
		return err
	}
	return handle(ctx, request, stream)
}

// wire is the connection under the multiplexer.
//
// From the start of a shutdown to its end, yamux spins in every blocked Read and
// Write, and a few hundred of those starve the shutdown for minutes. Its first
// step is to close the wire, so that makes them all time out.
type wire struct {
	io.ReadWriteCloser
	streams sync.Map // of weak.Pointer[yamux.Stream]
}

func (w *wire) track(stream *yamux.Stream) {
	key := weak.Make(stream)
	w.streams.Store(key, none{})
	runtime.AddCleanup(stream, func(key weak.Pointer[yamux.Stream]) { w.streams.Delete(key) }, key)
}

func (w *wire) Close() error {
	for key := range w.streams.Range {
		if stream := key.(weak.Pointer[yamux.Stream]).Value(); stream != nil {
			_ = stream.SetDeadline(time.Now())
		}
	}
	return w.ReadWriteCloser.Close()
}
