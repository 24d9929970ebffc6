package guest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
)

// network is what the sandbox's commands have in place of one: a proxy and
// forwarded ports on the loopback, which lead to the host's gate.
type network struct {
	link.Network
	gate gate
	// alive ends all listeners and connections.
	alive context.Context
	// own holds the ports that the guest itself listens on.
	own sync.Map
}

// gate is the part of [link.Host] that the network needs.
type gate interface {
	Dial(ctx context.Context, dial link.Dial) (net.Conn, error)
	Listening(ctx context.Context, port uint16) error
}

// open starts to listen, and returns the proxy's address.
func (n *network) open() (netip.AddrPort, error) {
	// These come first, so that the proxy cannot happen to take one of their ports.
	for _, to := range n.Forward {
		if err := n.forward(to); err != nil {
			return netip.AddrPort{}, err
		}
	}
	var shared link.Shared
	if n.Shared != nil {
		shared = *n.Shared
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(shared.Port)})
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("the sandbox's proxy: %w", err)
	}
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	n.own.Store(address.Port(), true)
	go relay.Accept(n.alive, listener, newProxy(n.dial, shared.Password).serve)
	return address, nil
}

// forward makes a port of the host's loopback appear at the same place on ours.
func (n *network) forward(to link.Destination) error {
	n.own.Store(to.Port, true)
	err := relay.Listen(n.alive, loopback(to.Host), to.Port, func(client net.Conn) {
		target, err := n.gate.Dial(n.alive, link.Dial{Destination: to})
		if err != nil {
			client.Close()
			return
		}
		relay.Join(n.alive, client, target)
	})
	if errors.Is(err, os.ErrPermission) {
		err = hint.Errorf("%w", err).Try("this sandbox cannot listen below port 1024; move the service to a higher one")
	}
	if err != nil {
		return fmt.Errorf("forwarding %s: %w", to, err)
	}
	return nil
}

// dial connects for the proxy. The sandbox's own servers come before the host's.
func (n *network) dial(ctx context.Context, dial link.Dial) (net.Conn, error) {
	if n.Shared == nil {
		if conn, err := dialAny(ctx, loopback(dial.Host), dial.Port); err == nil {
			return conn, nil
		}
	}
	return n.gate.Dial(ctx, dial)
}

// loopback returns the loopback addresses that host stands for, if any. The
// guest resolves no other name, so it never needs the C library's resolver.
func loopback(host string) []netip.Addr {
	addr, _ := netip.ParseAddr(host)
	switch {
	case host == "localhost" || slices.Contains(relay.Localhost(), addr):
		return relay.Localhost()
	case addr.IsLoopback():
		return []netip.Addr{addr}
	}
	return nil
}

func dialAny(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	for _, addr := range addrs {
		if conn, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(addr, port)); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("nothing listens on port %d in the sandbox", port)
}

// watch tells the host of each port that starts to listen. The kernel has no
// event for that, so it looks after each nudge, ever less often for about half
// a minute, and then costs nothing until the next.
func (n *network) watch(nudges <-chan struct{}, listening func() []uint16) {
	// A look takes milliseconds, since the kernel goes through every socket it has.
	const firstPause, lastPause = 500 * time.Millisecond, 15 * time.Second

	told := map[uint16]bool{}
	var pause time.Duration
	var again <-chan time.Time
	for {
		select {
		case <-n.alive.Done():
			return
		case <-nudges:
			if again == nil || pause > firstPause {
				pause, again = firstPause, time.After(firstPause)
			}
		case <-again:
			for _, port := range listening() {
				if _, own := n.own.Load(port); !own && !told[port] {
					told[port] = n.gate.Listening(n.alive, port) == nil
				}
			}
			if again, pause = nil, pause*3/2; pause <= lastPause {
				again = time.After(pause)
			}
		}
	}
}

// proxyVariables returns the environment that sends tools to the proxy.
// javaOptions is the present value of JAVA_TOOL_OPTIONS.
func proxyVariables(address netip.AddrPort, network link.Network, javaOptions string) []string {
	web := url.URL{Scheme: "http", Host: address.String()}
	if network.Shared != nil {
		web.User = url.UserPassword("iflow", network.Shared.Password)
	}
	socks := web
	socks.Scheme = "socks5h"
	direct, javaDirect := "localhost,127.0.0.1,::1", "localhost|127.0.0.1|[::1]"
	if network.ProxyLoopback {
		direct, javaDirect = "", ""
	}

	env := []string{
		"NODE_USE_ENV_PROXY=1",
		"YARN_HTTP_PROXY=" + web.String(),
		"YARN_HTTPS_PROXY=" + web.String(),
		"CARGO_HTTP_PROXY=" + web.String(),
		"JAVA_TOOL_OPTIONS=" + strings.TrimSpace(javaOptions+javaProperties(web, javaDirect)),
	}
	for _, v := range []struct{ name, value string }{
		{"HTTP_PROXY", web.String()},
		{"HTTPS_PROXY", web.String()},
		// Not SOCKS: a client without it, such as Python's httpx, would fail at its start.
		{"ALL_PROXY", web.String()},
		{"SOCKS_PROXY", socks.String()},
		{"NO_PROXY", direct},
	} {
		env = append(env, v.name+"="+v.value, strings.ToLower(v.name)+"="+v.value)
	}
	return env
}

func javaProperties(proxy url.URL, direct string) string {
	var options strings.Builder
	for _, scheme := range []string{"http", "https"} {
		fmt.Fprintf(&options, " -D%[1]s.proxyHost=%[2]s -D%[1]s.proxyPort=%[3]s", scheme, proxy.Hostname(), proxy.Port())
		if password, ok := proxy.User.Password(); ok {
			fmt.Fprintf(&options, " -D%[1]s.proxyUser=%[2]s -D%[1]s.proxyPassword=%[3]s", scheme, proxy.User.Username(), password)
		}
	}
	// Since version 3.9, Maven has to be told to look at the others.
	fmt.Fprintf(&options, " -Dhttp.nonProxyHosts=%s -Daether.connector.http.useSystemProperties=true", direct)
	return options.String()
}
