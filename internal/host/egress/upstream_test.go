package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/armon/go-socks5"

	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
)

// tellTale is a proxy that answers with what it was asked, tunnel or not.
func tellTale(w http.ResponseWriter, r *http.Request) {
	told := r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
	switch {
	case r.Method != http.MethodConnect:
		fmt.Fprint(w, told)
	case r.URL.Port() != "443":
		w.WriteHeader(http.StatusForbidden)
	default:
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n"+told)
	}
}

func behindProxy(t *testing.T, config Config) (*world, *Gate) {
	server := httptest.NewServer(http.HandlerFunc(tellTale))
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String()
	config.Proxy = Entry{"me:secret@" + address, "--proxy"}
	w := &world{real: []string{address}, names: map[string]string{"direct.test": publicAddress, "inner.b.test": "10.0.0.1"}}
	return w, w.gate(t, config)
}

func greeting(t *testing.T, g *Gate, address string) string {
	conn := must(g.Dial(t.Context(), link.Dial{Destination: destination(address)}))
	defer conn.Close()
	return string(must(io.ReadAll(conn)))
}

func TestTunnelsGoThroughTheProxy(t *testing.T) {
	w, g := behindProxy(t, Config{
		Allow: given("a.test", "*.b.test", "direct.test", "localhost"),
		Env:   []string{"HTTPS_PROXY=overruled.test", "NO_PROXY=direct.test"},
	})
	if got := greeting(t, g, "a.test:443"); got != "CONNECT a.test:443 Basic bWU6c2VjcmV0" || w.looked != nil {
		t.Errorf("got %q, and it looked up %q", got, w.looked)
	}
	for _, test := range []struct{ address, want, dialed string }{
		{"a.test:22", `the host's proxy ` + w.real[0] + `: it answered "403 Forbidden"`, w.real[0]},
		{"other.test:443", "--allow-host other.test", ""},
		{"unknown.b.test:443", "ok", w.real[0]},
		{"inner.b.test:443", "--allow-host inner.b.test:443", ""},
		{"direct.test:443", "ok", publicAddress + ":443"},
		{"localhost:443", "ok", "127.0.0.1:443"},
	} {
		w.dialed = nil
		if got := try(g, test.address); got != test.want || strings.Join(w.dialed, " ") != test.dialed {
			t.Errorf("%+v: got %q by way of %q", test, got, w.dialed)
		}
	}
}

func TestTheProxyThatOtherProgramsAreToUse(t *testing.T) {
	env := []string{"HTTPS_PROXY=other.test", "NO_PROXY=direct.test"}
	for _, c := range []struct {
		config     Config
		host, want string
	}{
		{Config{Env: env}, "a.test", "<nil> false"},
		{Config{Env: env, Proxy: Entry{Value: "me:secret@proxy.test"}}, "a.test", "http://me:secret@proxy.test:80 true"},
		{Config{Env: env, Proxy: Entry{Value: "proxy.test"}}, "direct.test", "<nil> true"},
		{Config{Env: env, Proxy: Entry{Value: "proxy.test"}}, "localhost:8443", "<nil> true"},
		{Config{Env: env, ProxyCommand: Entry{Value: "filter"}}, "direct.test", "http://localhost:0 true"},
	} {
		if got := fmt.Sprint(new(world).gate(t, c.config).NamedProxy(&url.URL{Scheme: "https", Host: c.host})); got != c.want {
			t.Errorf("%s: got %q, want %q", c.host, got, c.want)
		}
	}
}

func TestPlainHTTPGoesToTheProxyForTheJudgedHostOnly(t *testing.T) {
	_, g := behindProxy(t, Config{Allow: given("a.test")})
	for line, want := range map[string]string{
		"GET /x?y":               "GET http://a.test/x?y Basic bWU6c2VjcmV0",
		"GET //other.test/":      "GET http://a.test//other.test/ Basic bWU6c2VjcmV0",
		"GET http://other.test/": "iflow: a path is wanted\n",
		"CONNECT other.test:443": "iflow: a path is wanted\n",
	} {
		conn := must(g.Dial(t.Context(), link.Dial{Destination: destination("a.test:80"), HTTP: true}))
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: other.test\r\n\r\n", line)
		response := must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // conn is closed
		if got := string(must(io.ReadAll(response.Body))); got != want {
			t.Errorf("%s: got %q", line, got)
		}
		conn.Close()
	}
}

type unresolved struct{}

func (unresolved) Resolve(ctx context.Context, _ string) (context.Context, net.IP, error) {
	return ctx, nil, nil
}

func TestASOCKSProxy(t *testing.T) {
	site, asked := greeter(t, "hello"), make(chan string, 1)
	server := must(socks5.New(&socks5.Config{
		Credentials: socks5.StaticCredentials{"me": "secret"}, Resolver: unresolved{}, Logger: relay.Silent,
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			asked <- address
			return net.Dial("tcp", site.server)
		},
	}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go relay.Accept(t.Context(), listener, func(conn net.Conn) { _ = server.ServeConn(conn) })

	w := &world{real: []string{listener.Addr().String()}}
	g := w.gate(t, Config{Allow: given("a.test"), Env: []string{"ALL_PROXY=socks5h://me:secret@" + w.real[0]}})
	if got := greeting(t, g, "a.test:443"); got != "hello" || <-asked != "a.test:443" || !slices.Equal(w.dialed, w.real) {
		t.Errorf("got %q by way of %q", got, w.dialed)
	}
}

func TestABadProxyIsAnErrorThatKeepsItsPassword(t *testing.T) {
	for _, value := range []string{"ftp://me:secret@a.test", "http://me:secret@a.test:port", "http://"} {
		_, err := newGate(Config{Env: []string{"https_proxy=" + value}}, new(world).machine())
		if !errors.Is(err, ErrInvalid) || !strings.HasPrefix(err.Error(), "https_proxy: ") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}
