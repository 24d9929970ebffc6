package link

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/yamux"

	"iflow/internal/shared/plain"
)

// maxError bounds the text of an error from the other side.
const maxError = 8 << 10

// response answers one request, with a value or an error.
type response[T any] struct {
	Value T      `json:"value,omitzero"`
	Error string `json:"error,omitempty"`
}

// none is the value of a call that returns nothing.
type none struct{}

// call makes one request and waits for its response.
func call[Value, Request any](ctx context.Context, e *end, request Request) (value Value, err error) {
	stream, err := send(ctx, e, request)
	if err != nil {
		return value, err
	}
	defer stream.Close()
	return await[Value](ctx, e, stream)
}

// upgrade makes a request after which the stream is a plain connection.
func upgrade[Request any](ctx context.Context, e *end, request Request) (*yamux.Stream, error) {
	stream, err := send(ctx, e, request)
	if err != nil {
		return nil, err
	}
	if _, err := await[none](ctx, e, stream); err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

// send opens a stream with a request. It obeys ctx even if the other side has
// stopped reading, which yamux does not.
func send[Request any](ctx context.Context, e *end, request Request) (*yamux.Stream, error) {
	frame, err := encode(request)
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	sent, failed, returned := make(chan *yamux.Stream), make(chan error, 1), make(chan struct{})
	defer close(returned)
	go func() {
		stream, err := e.mux.OpenStream()
		if err == nil {
			e.wire.track(stream)
			_, err = stream.Write(frame)
		}
		if err != nil {
			failed <- err
			return
		}
		select {
		case sent <- stream:
		case <-returned:
			finish(stream)
		}
	}()
	// The request may have arrived already, and then it is for await to cancel it.
	var giveUp <-chan time.Time
	for cancelled := ctx.Done(); ; {
		select {
		case stream := <-sent:
			return stream, nil
		case err := <-failed:
			return nil, e.explain(err)
		case <-cancelled:
			cancelled, giveUp = nil, time.After(cancelGrace)
		case <-giveUp:
			return nil, context.Cause(ctx)
		}
	}
}

// finish closes our half of a stream and discards the rest of the other.
func finish(stream *yamux.Stream) {
	stream.Close()
	if !stream.Session().IsClosed() {
		_, _ = io.Copy(io.Discard, stream)
	}
}

// await reads the response. When ctx ends it tells the other side, and gives
// that a moment to finish, so that the work has normally stopped on return.
func await[Value any](ctx context.Context, e *end, stream *yamux.Stream) (value Value, err error) {
	stop := context.AfterFunc(ctx, func() {
		_ = stream.SetReadDeadline(time.Now().Add(cancelGrace))
		stream.Close()
	})
	reply, err := readFrame[response[Value]](stream)
	switch {
	case !stop():
		return value, context.Cause(ctx)
	case err != nil:
		return value, e.explain(err)
	case reply.Error != "":
		return value, errors.New(plain.Text(reply.Error[:min(len(reply.Error), maxError)]))
	}
	return reply.Value, nil
}

// answer runs work, cancelling it if the caller closes its half, and responds.
func answer[Value any](ctx context.Context, stream *yamux.Stream, work func(context.Context) (Value, error)) error {
	ctx, stop := whileWanted(ctx, stream)
	value, err := work(ctx)
	stop()
	return respond(stream, value, err)
}

// whileWanted returns a context that ends when the caller closes its half of
// the stream. After stop, the stream is free to be read again.
func whileWanted(ctx context.Context, stream *yamux.Stream) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		defer cancel()
		_, _ = io.CopyN(io.Discard, stream, 1)
	}()
	return ctx, func() {
		_ = stream.SetReadDeadline(time.Now())
		<-watched
		_ = stream.SetReadDeadline(time.Time{})
	}
}

func respond[Value any](stream io.Writer, value Value, err error) error {
	if err != nil {
		return writeFrame(stream, response[Value]{Error: err.Error()})
	}
	return writeFrame(stream, response[Value]{Value: value})
}
