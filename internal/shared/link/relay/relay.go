// Package relay carries TCP and HTTP from one connection to another, in the
// same way on both sides of the link.
package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// linger is how long one direction may go on after the other has failed. A
// server that rejects an upload has usually said why.
const linger = 2 * time.Second

// Join copies between a and b until both directions have ended, or ctx has,
// and closes them. The end of one direction is passed on as a half-close.
//
// A connection with a method Gone() <-chan struct{} can tell that its peer has
// closed altogether, and then Join does not wait for the other to fall silent.
func Join(ctx context.Context, a, b net.Conn) {
	defer a.Close()
	defer b.Close()
	type ending struct {
		from net.Conn
		err  error
	}
	ended := make(chan ending, 2)
	pour := func(to, from net.Conn) {
		// Hiding ReadFrom and WriteTo keeps them from using a smaller buffer.
		_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 128<<10))
		ended <- ending{from, errors.Join(err, CloseWrite(to))}
	}
	go pour(a, b)
	go pour(b, a)

	var gone <-chan struct{}
	var giveUp <-chan time.Time
	for range 2 {
		select {
		case end := <-ended:
			if end.err != nil {
				giveUp = time.After(linger)
			} else if from, ok := end.from.(interface{ Gone() <-chan struct{} }); ok {
				gone = from.Gone()
			}
		case <-gone:
			return
		case <-giveUp:
			return
		case <-ctx.Done():
			return
		}
	}
}

// CloseWrite half-closes conn, or closes it if it knows no halves.
func CloseWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// Buffered is a connection that is read through a reader which may have read ahead.
type Buffered struct {
	net.Conn
	Reader io.Reader
}

func (b Buffered) Read(p []byte) (int, error) { return b.Reader.Read(p) }

// CloseWrite half-closes the connection.
func (b Buffered) CloseWrite() error { return CloseWrite(b.Conn) }
