package link

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"syscall"

	"github.com/hashicorp/yamux"
)

// maxChunk bounds how long one connection keeps the link from all else.
const maxChunk = 128 << 10

// conn is a TCP connection on a stream.
//
// A yamux stream can be half-closed but not aborted, so the far side of an
// abandoned download would go on sending for ever. Hence the data travels in
// chunks, each after its length. An empty chunk is the half-close, and the end
// of the stream means that the peer has gone.
type conn struct {
	net.Conn // what has been received; deadlines apply to reading only
	stream   *yamux.Stream
	gone     chan struct{}
}

func newConn(stream *yamux.Stream) *conn {
	received, receiving := net.Pipe()
	c := &conn{Conn: received, stream: stream, gone: make(chan struct{})}
	go func() {
		defer close(c.gone)
		defer receiving.Close()
		c.receive(receiving)
	}()
	return c
}

// receive reads to the end of the stream, also when nobody wants the data.
func (c *conn) receive(to io.WriteCloser) {
	var buf []byte
	for {
		size, err := readSize(c.stream)
		if err != nil || size > maxChunk {
			return
		}
		if size == 0 {
			to.Close()
			continue
		}
		if int64(len(buf)) < size {
			buf = make([]byte, size)
		}
		if _, err := io.ReadFull(c.stream, buf[:size]); err != nil {
			return
		}
		_, _ = to.Write(buf[:size])
	}
}

func (c *conn) Write(p []byte) (n int, err error) {
	for n < len(p) {
		chunk := p[n:min(len(p), n+maxChunk)]
		if err := c.send(chunk); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

func (c *conn) CloseWrite() error { return c.send(nil) }

func (c *conn) send(chunk []byte) error {
	select {
	case <-c.gone:
		return syscall.EPIPE
	default:
	}
	buf := chunks.Get().(*[4 + maxChunk]byte)
	defer chunks.Put(buf)
	_, err := c.stream.Write(append(binary.BigEndian.AppendUint32(buf[:0], uint32(len(chunk))), chunk...))
	return err
}

var chunks = sync.Pool{New: func() any { return new([4 + maxChunk]byte) }}

func (c *conn) Close() error {
	c.Conn.Close()
	return c.stream.Close()
}

// Gone is closed once the peer has closed and all that it sent has been read.
func (c *conn) Gone() <-chan struct{} { return c.gone }

// LocalAddr has the type that callers expect of a TCP connection.
func (c *conn) LocalAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }
