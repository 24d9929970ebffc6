package egress

import (
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"

	"iflow/hack/scratch"
	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
)

func TestLoopbackDestinationsAreForwarded(t *testing.T) {
	g := new(world).gate(t, Config{Allow: given("127.0.0.1:8080", "localhost:8080", "127.0.0.2:8080", "a.test:8080"), Forward: given("5432")})
	want := []link.Destination{destination("127.0.0.1:8080"), destination("127.0.0.2:8080"), destination("localhost:5432")}
	if network := g.Prepare(link.Setup{}, "/home", 0).Network; !slices.Equal(network.Forward, want) || network.ProxyLoopback || network.Shared != nil {
		t.Errorf("got %+v", network)
	}
	if try(g, "localhost:5432") != "ok" || try(g, "localhost:5433") == "ok" {
		t.Error("want the forwarded port allowed, and no other")
	}

	guest := new(fakeGuest)
	must(0, errors.Join(g.Attach(t.Context(), guest), g.Forward(t.Context(), Entry{"6379", "flag"}), g.Allow(t.Context(), Entry{"localhost", "flag"})))
	if !slices.Equal(guest.forwarded, []link.Destination{destination("localhost:6379")}) {
		t.Errorf("the running guest was told of %v", guest.forwarded)
	}
	if network := g.Prepare(link.Setup{}, "/home", 0).Network; len(network.Forward) != 4 || !network.ProxyLoopback {
		t.Errorf("the next guest is told %+v", network)
	}
}

func greeter(t *testing.T, greeting string) *fakeGuest {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go relay.Accept(t.Context(), listener, func(conn net.Conn) {
		defer conn.Close()
		_, _ = io.WriteString(conn, greeting)
	})
	return &fakeGuest{server: listener.Addr().String()}
}

func TestAPublishedPortOutlivesItsGuest(t *testing.T) {
	port := fmt.Sprint(scratch.Port(t))
	g := new(world).gate(t, Config{Publish: given(port, port)})
	for _, name := range []string{"first", "second"} {
		must(0, g.Attach(t.Context(), greeter(t, name)))
		conn := must(net.Dial("tcp", "127.0.0.1:"+port))
		if got := string(must(io.ReadAll(conn))); got != name {
			t.Errorf("got %q, want %q", got, name)
		}
		conn.Close()
	}
	if runtime.GOOS == "linux" { // where this fails beside a listener on all interfaces
		must(net.Listen("tcp", "127.0.0.2:"+port)).Close()
	}

	rival := new(world).gate(t, Config{Publish: given(port)})
	if err := rival.Attach(t.Context(), new(fakeGuest)); err == nil || !strings.Contains(err.Error(), "port "+port+" cannot be published") {
		t.Errorf("a port that is taken: got %v", err)
	}
	if err := g.Forward(t.Context(), Entry{port, "flag"}); !errors.Is(err, ErrInvalid) {
		t.Errorf("forwarding it too: got %v", err)
	}
}

func TestASharedLoopbackRelaysNothing(t *testing.T) {
	port := scratch.Port(t)
	g := new(world).gate(t, Config{Forward: given("5432"), Publish: given(fmt.Sprint(port))})
	network := g.Prepare(link.Setup{}, "/home", 3128).Network
	if network.Forward != nil || network.Shared.Port != 3128 || len(network.Shared.Password) < 20 || !slices.Equal(g.Ports(), []uint16{5432, port}) {
		t.Errorf("got %+v and the ports %v", network, g.Ports())
	}
	must(0, g.Attach(t.Context(), new(fakeGuest)))
	must(net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))).Close() // as the sandbox's server will
}

func TestNoticesOfPortsAreBounded(t *testing.T) {
	var told []uint16
	g := new(world).gate(t, Config{Publish: given("2"), Hooks: Hooks{Listening: func(port uint16) { told = append(told, port) }}})
	for i := range uint16(1000) {
		g.Listening(i / 2)
	}
	if len(told) != maxNotices || !slices.Equal(told[:3], []uint16{1, 3, 4}) {
		t.Errorf("got %v", told)
	}
}

func TestExplain(t *testing.T) {
	g := new(world).gate(t, Config{
		Allow: given("a.test:443", "*.b.test"), Forward: given("5432"), Publish: given("3000"),
		Env: []string{"all_proxy=socks5://me:secret@proxy.test:1080"},
	})
	g.AllowPublic("setting")
	want := []Passage{
		{Named, "a.test:443", "flag"}, {Public, "*.b.test", "flag"}, {Forwarded, "localhost:5432", "flag"}, {Public, "*", "setting"},
		{Published, "localhost:3000", "flag"}, {Upstream, "socks5://proxy.test:1080", "all_proxy"},
	}
	if got := g.Explain(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
