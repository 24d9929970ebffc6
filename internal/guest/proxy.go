package guest

import (
	"bufio"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/armon/go-socks5"

	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
	"iflow/internal/shared/plain"
)

// proxy speaks HTTP and SOCKS5 on one port. It judges nothing; the host does.
type proxy struct {
	dial     func(context.Context, link.Dial) (net.Conn, error)
	password string // empty if none is needed
	socks    *socks5.Server
	plain    http.Handler
}

func newProxy(dial func(context.Context, link.Dial) (net.Conn, error), password string) *proxy {
	p := &proxy{dial: dial, password: password}
	p.socks = newSOCKS(p)
	p.plain = relay.Forwarder(&http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return p.dialAddress(ctx, address, true)
		},
	}, fail)
	return p
}

func (p *proxy) serve(conn net.Conn) {
	reader := bufio.NewReader(conn)
	client := relay.Buffered{Conn: conn, Reader: reader}
	switch first, err := reader.Peek(1); {
	case err != nil:
		conn.Close()
	case first[0] == socksVersion:
		_ = p.socks.ServeConn(client) // the client has been told
	default:
		relay.ServeHTTP(client, p)
	}
}

// Valid checks a client's credentials. The user name is of no account.
func (p *proxy) Valid(_, password string) bool {
	return p.password == "" || subtle.ConstantTimeCompare([]byte(password), []byte(p.password)) == 1
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	credentials := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	switch user, password, _ := credentials.BasicAuth(); {
	case !p.Valid(user, password):
		w.Header().Set("Proxy-Authenticate", `Basic realm="iflow"`)
		http.Error(w, "iflow: this proxy needs the password in HTTP_PROXY", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		p.tunnel(w, r)
	case r.URL.Scheme == "http":
		p.plain.ServeHTTP(w, r)
	default:
		http.Error(w, "iflow: this is a proxy; ask for an http:// URL, or use CONNECT", http.StatusBadRequest)
	}
}

func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	// The server takes a half-close for the client's leaving, and cancels r.
	ctx := context.WithoutCancel(r.Context())
	target, err := p.dialAddress(ctx, r.Host, false)
	if err != nil {
		fail(w, r, err)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		target.Close()
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n") // Join meets the same error
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	relay.Join(ctx, relay.Buffered{Conn: conn, Reader: io.MultiReader(early, conn)}, target)
}

var errAddress = errors.New("not a host and a port")

func (p *proxy) dialAddress(ctx context.Context, address string, plainHTTP bool) (net.Conn, error) {
	host, digits, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", address, errAddress)
	}
	return p.dial(ctx, link.Dial{Destination: link.Destination{Host: host, Port: uint16(port)}, HTTP: plainHTTP})
}

// fail tells the client why it gets no connection. Many clients show only the
// status line, which net/http does not let a handler word.
func fail(w http.ResponseWriter, _ *http.Request, cause error) {
	status := http.StatusBadGateway
	switch _, refused := errors.AsType[*link.Refusal](cause); {
	case refused:
		status = http.StatusForbidden
	case errors.Is(cause, link.ErrBusy):
		status = http.StatusServiceUnavailable
	case errors.Is(cause, errAddress):
		status = http.StatusBadRequest
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	body := "iflow: " + plain.Text(cause.Error()) + "\n"
	response := http.Response{
		ProtoMajor: 1, ProtoMinor: 1, Close: true,
		StatusCode:    status,
		Status:        plain.Line(strings.Replace(body, "\nhint:", ";", 1), 1000),
		Header:        http.Header{"Content-Type": {"text/plain; charset=utf-8"}},
		Body:          io.NopCloser(strings.NewReader(body)),
		ContentLength: int64(len(body)),
	}
	if response.Write(conn) == nil && relay.CloseWrite(conn) == nil {
		// Closing with an upload unread would reset the connection, answer and all.
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, conn)
	}
}

const socksVersion = 5

func newSOCKS(p *proxy) *socks5.Server {
	hooks := socksHooks{p}
	config := &socks5.Config{Resolver: hooks, Rules: hooks, Dial: hooks.Dial, Logger: relay.Silent}
	if p.password != "" {
		config.Credentials = p
	}
	server, _ := socks5.New(config) // it has no way to fail
	return server
}

// socksHooks dials when the library asks whether it may, since only then can
// the reply be "not allowed by ruleset".
type socksHooks struct{ proxy *proxy }

// dialed is the outcome of a dial, and as its zero value the key to that in a context.
type dialed struct {
	conn net.Conn
	err  error
}

// Resolve leaves names to the host.
func (socksHooks) Resolve(ctx context.Context, _ string) (context.Context, net.IP, error) {
	return ctx, nil, nil
}

func (s socksHooks) Allow(ctx context.Context, request *socks5.Request) (context.Context, bool) {
	if request.Command != socks5.ConnectCommand {
		return ctx, false
	}
	conn, err := s.proxy.dialAddress(ctx, request.DestAddr.Address(), false)
	_, refused := errors.AsType[*link.Refusal](err)
	return context.WithValue(ctx, dialed{}, dialed{conn, err}), !refused
}

func (socksHooks) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	outcome := ctx.Value(dialed{}).(dialed)
	return outcome.conn, outcome.err
}
