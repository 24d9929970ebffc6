package link

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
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

const (
	// maxMessage bounds one message. The largest honest one is a tool result that
	// holds an image.
	maxMessage = 32 << 20
	// maxValues bounds the values in one, since "{}," decodes to far more than three bytes.
	maxValues = 200_000
)

// ErrProtocol marks a message that is oversized, malformed or out of place.
var ErrProtocol = errors.New("invalid message on the link")

func writeFrame[T any](w io.Writer, message T) error {
	frame, err := encode(message)
	if err == nil {
		_, err = w.Write(frame)
	}
	return err
}

// encode returns a four-byte length and that much JSON.
func encode[T any](message T) ([]byte, error) {
	buf := bytes.NewBuffer(make([]byte, 4, 512))
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(message); err != nil {
		return nil, err
	}
	frame := buf.Bytes()
	size := len(frame) - 4
	if size > maxMessage {
		return nil, oversized(int64(size))
	}
	binary.BigEndian.PutUint32(frame, uint32(size))
	return frame, nil
}

// readFrame reads one message and not a byte more, so that a stream can go on
// as a plain connection afterwards.
func readFrame[T any](r io.Reader) (message T, err error) {
	size, err := readSize(r)
	if err != nil {
		return message, err
	}
	return readBody[T](r, size)
}

func readSize(r io.Reader) (int64, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > maxMessage {
		return 0, oversized(size)
	}
	return size, nil
}

func readBody[T any](r io.Reader, size int64) (message T, err error) {
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return message, err
	}
	if separators(body) >= maxValues {
		return message, fmt.Errorf("%w: it has more than %d values", ErrProtocol, maxValues)
	}
	if err := json.Unmarshal(body, &message); err != nil {
		return message, fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return message, nil
}

// separators counts the commas outside the strings of some JSON.
func separators(body []byte) (n int) {
	for i, quoted := 0, false; i < len(body); i++ {
		switch c := body[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			n++
		}
	}
	return n
}

func oversized(size int64) error {
	return fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrProtocol, size, maxMessage)
}
