package guest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	xproxy "golang.org/x/net/proxy"

	"iflow/hack/scratch"
	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fakeGate leads every dial to one address, but for a few names that fail.
type fakeGate struct {
	address   string
	listening chan uint16

	mu    sync.Mutex
	dials []link.Dial
}

func (f *fakeGate) Dial(_ context.Context, dial link.Dial) (net.Conn, error) {
	f.mu.Lock()
	f.dials = append(f.dials, dial)
	f.mu.Unlock()
	switch dial.Host {
	case "refused.test":
		return nil, &link.Refusal{Destination: dial.String(), Reason: "no", Remedy: "--allow-host refused.test"}
	case "busy.test":
		return nil, link.ErrBusy
	case "down.test":
		return nil, errors.New("down\r\nSet-Cookie: a=\x1b[2Jb")
	}
	return net.Dial("tcp", f.address)
}

func (f *fakeGate) Listening(_ context.Context, port uint16) error {
	f.listening <- port
	return nil
}

func (f *fakeGate) asked() []link.Dial {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.dials)
}

func site(t *testing.T, name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, name, " ", r.RequestURI, r.Header.Get("Proxy-Authorization"), r.Header.Get("X-Forwarded-For"), r.Header.Get("Accept-Encoding"))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// echoAtEnd returns the address of a server that answers only after a half-close.
func echoAtEnd(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go relay.Accept(t.Context(), listener, func(conn net.Conn) {
		defer conn.Close()
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(all)
	})
	return listener.Addr().String()
}

func openProxy(t *testing.T, plan link.Network, target string) (*fakeGate, string) {
	gate := &fakeGate{address: target}
	return gate, must((&network{Network: plan, gate: gate, alive: t.Context()}).open()).String()
}

// exchange sends text, half-closes, and returns all that comes back.
func exchange(conn net.Conn, text string) string {
	defer conn.Close()
	must(io.WriteString(conn, text))
	_ = relay.CloseWrite(conn)
	return string(must(io.ReadAll(conn)))
}

// request sends a request line and headers, and returns the response.
func request(address, head string) (status string, header http.Header, body string) {
	conn := must(net.Dial("tcp", address))
	defer conn.Close()
	must(io.WriteString(conn, strings.Replace(head+"\r\n", "\r\n", " HTTP/1.1\r\nHost: x\r\n", 1)+"\r\n"))
	response := must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // conn is closed
	return response.Status, response.Header, string(must(io.ReadAll(response.Body)))
}

func socks(address, password, target string) (net.Conn, error) {
	return must(xproxy.SOCKS5("tcp", address, &xproxy.Auth{User: "iflow", Password: password}, nil)).Dial("tcp", target)
}

func TestPlainHTTPPassesUnchanged(t *testing.T) {
	gate, address := openProxy(t, link.Network{}, site(t, "host"))
	if _, _, body := request(address, "GET http://a.test/@x%2fy?a;b\r\nProxy-Authorization: Basic eDp5"); body != "host /@x%2fy?a;b" {
		t.Errorf("got %q", body)
	}
	if want := (link.Dial{Destination: link.Destination{Host: "a.test", Port: 80}, HTTP: true}); !slices.Equal(gate.asked(), []link.Dial{want}) {
		t.Errorf("the gate was asked for %v", gate.asked())
	}
}

func TestTunnelsKeepEarlyBytesAndHalfClose(t *testing.T) {
	gate, address := openProxy(t, link.Network{}, echoAtEnd(t))
	if got := exchange(must(net.Dial("tcp", address)), "CONNECT a.test:443 HTTP/1.1\r\n\r\nearly"); got != "HTTP/1.1 200 Connection established\r\n\r\nearly" {
		t.Errorf("CONNECT: got %q", got)
	}
	if got := exchange(must(socks(address, "any", "a.test:443")), "hello"); got != "hello" {
		t.Errorf("SOCKS: got %q", got)
	}
	if want := (link.Dial{Destination: link.Destination{Host: "a.test", Port: 443}}); !slices.Equal(gate.asked(), []link.Dial{want, want}) {
		t.Errorf("the gate was asked for %v, and not for the name", gate.asked())
	}
}

func TestTheProxySaysWhyNot(t *testing.T) {
	_, address := openProxy(t, link.Network{}, site(t, "host"))
	for _, test := range []struct{ head, code, text string }{
		{"GET http://refused.test/", "403", "--allow-host refused.test"},
		{"CONNECT refused.test:443", "403", "--allow-host refused.test"},
		{"CONNECT busy.test:443", "503", "limit of 256"},
		{"GET http://down.test/", "502", "Set-Cookie: a=b"},
		{"CONNECT a.test", "400", "not a host and a port"},
		{"CONNECT a.test:99999", "400", "not a host and a port"},
		{"GET /", "400", ""},
		{"GET http://a.test/\r\nX: " + strings.Repeat("x", 60<<10), "200", ""},
		{"GET http://a.test/\r\nX: " + strings.Repeat("x", 72<<10), "431", "Too Large"},
	} {
		status, header, body := request(address, test.head)
		if !strings.HasPrefix(status, test.code) || !strings.Contains(status, test.text) || !strings.Contains(body, test.text) || header["Set-Cookie"] != nil {
			t.Errorf("%.40q: got %q, %v, %q", test.head, status, header, body)
		}
	}
	if _, err := socks(address, "any", "refused.test:443"); err == nil || !strings.Contains(err.Error(), "not allowed") {
		t.Errorf("SOCKS: got %v", err)
	}
}

func TestASharedProxyNeedsItsPassword(t *testing.T) {
	shared := &link.Shared{Port: scratch.Port(t), Password: "secret"}
	gate, address := openProxy(t, link.Network{Shared: shared}, site(t, "host"))
	if want := fmt.Sprint("127.0.0.1:", shared.Port); address != want {
		t.Errorf("it listens on %s, not on %s", address, want)
	}
	for _, head := range []string{"GET http://a.test/", "CONNECT a.test:443", "GET http://a.test/\r\nProxy-Authorization: Basic eDp5"} {
		if status, _, _ := request(address, head); !strings.HasPrefix(status, "407") {
			t.Errorf("%q: got %q", head, status)
		}
	}
	if _, err := socks(address, "wrong", "a.test:443"); err == nil || len(gate.asked()) > 0 {
		t.Errorf("SOCKS: got %v, and the gate was asked for %v", err, gate.asked())
	}

	must(socks(address, "secret", "a.test:443")).Close()
	env := proxyVariables(netip.MustParseAddrPort(address), link.Network{Shared: shared}, "")
	via := must(url.Parse(valueOf(env, "http_proxy")))
	response := must((&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(via)}}).Get("http://a.test/")) //nolint:bodyclose // it is, through must
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Errorf("with the password: got %q", response.Status)
	}
}

func valueOf(env []string, name string) string {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return "unset"
}

func TestTheSandboxsOwnLoopbackComesFirst(t *testing.T) {
	own, nobody := site(t, "own"), fmt.Sprint("localhost:", scratch.Port(t))
	_, private := openProxy(t, link.Network{}, site(t, "host"))
	_, shared := openProxy(t, link.Network{Shared: new(link.Shared)}, site(t, "host"))
	for _, test := range []struct{ proxy, target, want string }{
		{private, own, "own /"},
		{private, nobody, "host /"},
		{shared, own, "host /"}, // that loopback is the host's, so the gate must judge
	} {
		if _, _, body := request(test.proxy, "GET http://"+test.target+"/"); body != test.want {
			t.Errorf("%+v: got %q", test, body)
		}
	}
}

func TestAForwardedPort(t *testing.T) {
	to := link.Destination{Host: "localhost", Port: scratch.Port(t)}
	gate, _ := openProxy(t, link.Network{Forward: []link.Destination{to}}, echoAtEnd(t))
	if got := exchange(must(net.Dial("tcp", fmt.Sprint("127.0.0.1:", to.Port))), "hello"); got != "hello" || gate.asked()[0].Destination != to {
		t.Errorf("got %q from %v", got, gate.asked())
	}
	if err := (&network{alive: t.Context()}).forward(to); err == nil || !strings.Contains(err.Error(), to.String()) {
		t.Errorf("a port that is taken: got %v", err)
	}
}

func TestProxyVariables(t *testing.T) {
	address := netip.MustParseAddrPort("127.0.0.1:3128")
	env := proxyVariables(address, link.Network{}, "-Xmx1g")
	for name, want := range map[string]string{
		"HTTPS_PROXY": "http://127.0.0.1:3128", "https_proxy": "http://127.0.0.1:3128", "socks_proxy": "socks5h://127.0.0.1:3128",
		"no_proxy": "localhost,127.0.0.1,::1", "JAVA_TOOL_OPTIONS": "-Xmx1g -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=3128 ",
	} {
		if got := valueOf(env, name); !strings.HasPrefix(got, want) {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if got := valueOf(proxyVariables(address, link.Network{ProxyLoopback: true}, ""), "NO_PROXY"); got != "" {
		t.Errorf("with all of the loopback allowed, NO_PROXY is %q", got)
	}
}

// FuzzProxy sends any bytes to a proxy whose password they do not hold.
func FuzzProxy(f *testing.F) {
	f.Add([]byte("CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\nProxy-Authorization: Basic YTpi\r\n\r\n"))
	f.Add([]byte("GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"))
	f.Add([]byte("\x05\x01\x02\x01\x01a\x01b\x05\x01\x00\x03\x06a.test\x01\xbb"))
	f.Add([]byte("\x05\x01\x00\x05\x01\x00\x03\x06a.test\x01\xbb"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var dialled atomic.Bool
		p := newProxy(func(context.Context, link.Dial) (net.Conn, error) {
			dialled.Store(true)
			return nil, io.EOF
		}, rand.Text())
		answers, conn := net.Pipe()
		go p.serve(relay.Buffered{Conn: conn, Reader: bytes.NewReader(data)})
		if _, _ = io.Copy(io.Discard, answers); dialled.Load() {
			t.Fatal("it dialled without the password")
		}
	})
}
