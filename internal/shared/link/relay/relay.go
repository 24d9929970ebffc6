// Package relay carries TCP and HTTP from one connection to another, in the
// same way on both sides of the link.
package relay

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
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

// Localhost returns the addresses that the name "localhost" stands for.
func Localhost() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}

// Listen serves a port on each of addrs, until ctx ends. Only the first has to
// succeed, since many systems lack IPv6.
func Listen(ctx context.Context, addrs []netip.Addr, port uint16, handle func(net.Conn)) error {
	for i, addr := range addrs {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, port)))
		if err == nil {
			go Accept(ctx, listener, handle)
		} else if i == 0 {
			return err
		}
	}
	return nil
}

// Accept hands each connection to handle, on a goroutine of its own. When ctx
// ends it closes the listener and returns.
func Accept(ctx context.Context, listener net.Listener, handle func(net.Conn)) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			go handle(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors, which passes
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// maxHeader bounds the header of a request. A larger one is answered with 431.
const maxHeader = 64 << 10

// Silent is a logger for libraries that would otherwise write to stderr.
var Silent = log.New(io.Discard, "", 0)

// ServeHTTP starts to answer the requests on conn, and closes it after the last.
func ServeHTTP(conn net.Conn, handler http.Handler) {
	server := http.Server{Handler: handler, MaxHeaderBytes: maxHeader, ErrorLog: Silent}
	_ = server.Serve(&single{conn: conn}) // returns at the second Accept
}

// single is a listener with one connection.
type single struct {
	conn  net.Conn
	taken bool
}

func (s *single) Accept() (net.Conn, error) {
	if s.taken {
		return nil, net.ErrClosed
	}
	s.taken = true
	return s.conn, nil
}

func (s *single) Close() error   { return nil }
func (s *single) Addr() net.Addr { return s.conn.LocalAddr() }

// Forwarder returns a handler that passes each request on to the URL that it
// names, changing only the headers that concern one hop. It completes
// transport, whose dialer or proxy the caller has set.
func Forwarder(transport *http.Transport, fail func(http.ResponseWriter, *http.Request, error)) http.Handler {
	transport.DisableCompression = true
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 32, 16
	transport.IdleConnTimeout = 15 * time.Second
	return &httputil.ReverseProxy{
		// ReverseProxy has dropped the parameters that Go cannot parse.
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:     transport,
		FlushInterval: -1,
		ErrorHandler:  fail,
		ErrorLog:      Silent,
	}
}
