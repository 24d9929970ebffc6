package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
)

// upstream is the host's own proxy. Its password stays on the host.
type upstream struct {
	choose   func(*url.URL) (*url.URL, error)
	passages []Passage
	// plain passes plain HTTP to the proxy.
	plain     http.Handler
	transport http.Transport
	command   *proxyCommand
}

func (g *Gate) commandAddress() string { return fmt.Sprintf("localhost:%d", g.machine.commandPort) }

func (g *Gate) chooseUpstream() (err error) {
	h, u := g.host(), &g.upstream
	forHTTP := h.first("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
	forHTTPS := h.first("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")
	config := httpproxy.Config{NoProxy: h.first("NO_PROXY", "no_proxy").Value}
	if command := g.config.ProxyCommand; command.Value != "" {
		// It is there to filter, so nothing may go round it.
		command.Value = g.commandAddress()
		forHTTP, forHTTPS, config.NoProxy = command, command, ""
	} else if given := g.config.Proxy; given.Value != "" {
		forHTTP, forHTTPS = given, given
	}

	if config.HTTPProxy, err = u.accept(forHTTP); err != nil {
		return err
	}
	if config.HTTPSProxy, err = u.accept(forHTTPS); err != nil {
		return err
	}
	u.choose = config.ProxyFunc()
	u.transport.Proxy = func(r *http.Request) (*url.URL, error) { return u.choose(r.URL) }
	u.transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		return g.machine.dial(ctx, address)
	}
	u.plain = relay.Forwarder(&u.transport, func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, "iflow: the host's proxy: "+err.Error(), http.StatusBadGateway)
	})
	return nil
}

// accept checks a proxy's address, since httpproxy takes one that it cannot
// parse for none. The error does not quote it, as it may hold a password.
func (u *upstream) accept(entry Entry) (string, error) {
	if entry.Value == "" {
		return "", nil
	}
	if !strings.Contains(entry.Value, "://") {
		entry.Value = "http://" + entry.Value
	}
	parsed, err := url.Parse(entry.Value)
	if err != nil || parsed.Hostname() == "" || defaultPort(parsed.Scheme) == "" {
		return "", hint.Errorf("%s: the proxy's address is %w", entry.Source, ErrInvalid).
			Try("write one such as http://proxy.example:3128 or socks5://localhost:1080")
	}
	if passage := (Passage{Upstream, parsed.Scheme + "://" + parsed.Host, entry.Source}); !slices.Contains(u.passages, passage) {
		u.passages = append(u.passages, passage)
	}
	return entry.Value, nil
}

func defaultPort(scheme string) string {
	return map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[scheme]
}

func hostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort(u.Scheme)))
}

// proxyFor returns nil for a destination that is dialled directly.
func (u *upstream) proxyFor(to link.Destination, plainHTTP bool) *url.URL {
	if strings.HasSuffix(to.Host, ".localhost") {
		return nil
	}
	target := &url.URL{Scheme: "https", Host: to.String()}
	if plainHTTP {
		target.Scheme = "http"
	}
	chosen, _ := u.choose(target) // fails only in a CGI program
	return chosen
}

// NamedProxy reports whether the user has named a proxy to iflow, which then takes the place of
// any other program's own. Via is that proxy, or nil if an address is to be reached directly.
func (g *Gate) NamedProxy(address *url.URL) (via *url.URL, named bool) {
	if g.config.Proxy.Value == "" && g.config.ProxyCommand.Value == "" {
		return nil, false
	}
	to := destinationOf(address)
	if via = g.upstream.proxyFor(link.Destination{Host: to.host, Port: to.port}, address.Scheme == "http"); via != nil {
		via = &url.URL{Scheme: via.Scheme, User: via.User, Host: hostPort(via)} // programs differ on the usual port
	}
	return via, true
}

func (u *upstream) close() {
	u.transport.CloseIdleConnections()
	if u.command != nil {
		u.command.stop()
	}
}

// pinnedHTTP returns a connection whose requests go to the proxy in absolute
// form, since many proxies refuse to tunnel to port 80. Whatever host a request
// names, it is for the destination that was judged.
func (g *Gate) pinnedHTTP(to link.Destination) net.Conn {
	authority := strings.TrimSuffix(to.String(), ":80")
	near, far := net.Pipe()
	relay.ServeHTTP(far, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect || !strings.HasPrefix(r.RequestURI, "/") {
			http.Error(w, "iflow: a path is wanted", http.StatusBadRequest)
			return
		}
		r.URL.Scheme, r.URL.Host, r.Host = "http", authority, authority
		g.upstream.plain.ServeHTTP(w, r)
	}))
	return near
}

// tunnel connects to a destination through the proxy at via.
func (g *Gate) tunnel(ctx context.Context, via *url.URL, to link.Destination) (net.Conn, error) {
	conn, err := g.machine.dial(ctx, hostPort(via))
	if err != nil {
		return nil, fmt.Errorf("the host's proxy: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	var through net.Conn
	switch via.Scheme {
	case "http":
		through, err = connect(conn, via.User, to)
	case "https":
		through, err = connect(tls.Client(conn, &tls.Config{ServerName: via.Hostname()}), via.User, to)
	default:
		var socks proxy.Dialer
		if socks, err = proxy.FromURL(via, opened{conn}); err == nil {
			through, err = socks.Dial("tcp", to.String())
		}
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("the host's proxy %s: %w", via.Host, err)
	}
	return through, nil
}

// opened is a dialer that has done its work.
type opened struct{ conn net.Conn }

func (o opened) Dial(_, _ string) (net.Conn, error) { return o.conn, nil }

func connect(conn net.Conn, user *url.Userinfo, to link.Destination) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: to.String()}, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("it answered %+.100q", response.Status)
	}
	return relay.Buffered{Conn: conn, Reader: reader}, nil
}
