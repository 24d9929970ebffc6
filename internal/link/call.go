package link

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// response answers one request, with a value or an error.
type response[T any] struct {
	Value T      `json:"value,omitzero"`
	Error string `json:"error,omitempty"`
}

// none is the value of a call that returns nothing.
type none struct{}

// call makes one request and waits for its response.
func call[Value, Request any](ctx context.Context, e *end, request Request) (value Value, err error) {
	stream, err := send(e, request)
	if err != nil {
		return value, err
	}
	defer stream.Close()
	return await[Value](ctx, e, stream)
}

// upgrade makes a request after which the stream is a plain connection.
func upgrade[Request any](ctx context.Context, e *end, request Request) (*yamux.Stream, error) {
	stream, err := send(e, request)
	if err != nil {
		return nil, err
	}
	if _, err := await[none](ctx, e, stream); err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

func send[Request any](e *end, request Request) (*yamux.Stream, error) {
	stream, err := e.mux.OpenStream()
	if err != nil {
		return nil, e.explain(err)
	}
	if err := writeFrame(stream, request); err != nil {
		stream.Close()
		return nil, e.explain(err)
	}
	return stream, nil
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
		return value, errors.New(reply.Error)
	}
	return reply.Value, nil
}

// answer runs work, cancelling it if the caller closes its half, and responds.
func answer[Value any](ctx context.Context, stream io.ReadWriter, work func(context.Context) (Value, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = stream.Read(make([]byte, 1))
		cancel()
	}()
	value, err := work(ctx)
	return respond(stream, value, err)
}

func respond[Value any](stream io.Writer, value Value, err error) error {
	if err != nil {
		return writeFrame(stream, response[Value]{Error: err.Error()})
	}
	return writeFrame(stream, response[Value]{Value: value})
}
