package egress

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strings"

	"iflow/internal/link"
	"iflow/internal/link/relay"
)

// maxNotices bounds the ports that [Hooks.Listening] hears of.
const maxNotices = 32

func portRule(entry Entry) (rule, error) {
	port, err := parsePort(strings.TrimSpace(entry.Value))
	if err != nil {
		return rule{}, invalid(entry, err, "write the number alone, such as 5432")
	}
	return named(pattern{host: "localhost", port: port}, entry.Source), nil
}

// Forward makes a port of the host's loopback appear on the sandbox's.
func (g *Gate) Forward(ctx context.Context, entry Entry) error {
	r, err := portRule(entry)
	if err != nil {
		return err
	}
	return g.add(ctx, r)
}

func (g *Gate) forward(ctx context.Context, r rule) error {
	to := link.Destination{Host: r.host, Port: r.port}
	g.mu.Lock()
	guest, known, published := g.guest, slices.ContainsFunc(g.forwarded, r.matches), g.isPublished(r.port)
	g.mu.Unlock()
	switch {
	case known:
		return nil
	case published:
		return bothWays(r)
	case guest != nil && g.shared == nil:
		if err := guest.Forward(ctx, to); err != nil {
			return err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forwarded = append(g.forwarded, to)
	return nil
}

// Publish makes a port of the sandbox's loopback appear on the host's, and on
// no other interface.
func (g *Gate) Publish(_ context.Context, entry Entry) error {
	r, err := portRule(entry)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.isPublished(r.port):
		return nil
	case g.shared != nil: // it is there already
	case slices.ContainsFunc(g.forwarded, r.matches):
		return bothWays(r)
	default:
		if err := relay.Listen(g.alive, relay.Localhost(), r.port, func(client net.Conn) { g.carryIn(client, r.port) }); err != nil {
			return fmt.Errorf("%s: port %d cannot be published: %w\nhint: stop what uses it on the host, or choose another", entry.Source, r.port, err)
		}
	}
	g.published = append(g.published, r)
	return nil
}

// isPublished needs g.mu held.
func (g *Gate) isPublished(port uint16) bool {
	return slices.ContainsFunc(g.published, func(r rule) bool { return r.port == port })
}

func bothWays(r rule) error {
	return fmt.Errorf("%s: port %d is %w: it would be both forwarded and published\n"+
		"hint: forward it if the server runs on the host, and publish it if that runs in the sandbox", r.source, r.port, ErrInvalid)
}

func (g *Gate) carryIn(client net.Conn, port uint16) {
	defer client.Close()
	g.mu.Lock()
	guest := g.guest
	g.mu.Unlock()
	if guest == nil {
		return
	}
	if server, err := guest.DialPort(g.alive, port); err == nil {
		relay.Join(g.alive, client, server)
	}
}

// Listening implements [link.Gate].
func (g *Gate) Listening(port uint16) {
	g.mu.Lock()
	news := port != 0 && !g.noticed[port] && !g.isPublished(port) && len(g.noticed) < maxNotices
	if news {
		g.noticed[port] = true
	}
	g.mu.Unlock()
	if news && g.config.Listening != nil {
		g.config.Listening(port)
	}
}

// SharedPorts returns the ports that a sandbox on the host's loopback must be
// able to call, the proxy's first. Without Config.SharedLoopback there are none.
func (g *Gate) SharedPorts() []uint16 {
	if g.shared == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	ports := []uint16{g.shared.Port}
	for _, to := range g.forwarded {
		ports = append(ports, to.Port)
	}
	for _, r := range g.published {
		ports = append(ports, r.port)
	}
	return ports
}

// chooseShared finds a free port. Should it be taken before the guest listens,
// the guest fails to start.
func chooseShared() (*link.Shared, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("choosing a port for the sandbox's proxy: %w", err)
	}
	defer listener.Close()
	return &link.Shared{Port: listener.Addr().(*net.TCPAddr).AddrPort().Port(), Password: rand.Text()}, nil
}
