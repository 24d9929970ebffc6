package relay

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"
)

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
