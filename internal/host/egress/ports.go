package egress

import (
	"context"
	"net"
	"slices"
	"strings"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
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
	guest, shared := g.guest, g.shared != nil
	known, published := slices.ContainsFunc(g.forwarded, r.matches), g.isPublished(r.port)
	g.mu.Unlock()
	switch {
	case known:
		return nil
	case published:
		return bothWays(r)
	case guest != nil && !shared:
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
	case slices.ContainsFunc(g.forwarded, r.matches):
		return bothWays(r)
	case g.guest != nil:
		if err := g.listen(r); err != nil {
			return err
		}
	}
	g.published = append(g.published, r)
	return nil
}

// listen needs g.mu held.
func (g *Gate) listen(r rule) error {
	if g.listening[r.port] || g.shared != nil {
		return nil
	}
	if err := relay.Listen(g.alive, relay.Localhost(), r.port, func(client net.Conn) { g.carryIn(client, r.port) }); err != nil {
		return hint.Errorf("%s: port %d cannot be published: %w", r.source, r.port, err).Try("stop what uses it on the host, or choose another")
	}
	g.listening[r.port] = true
	return nil
}

// isPublished needs g.mu held.
func (g *Gate) isPublished(port uint16) bool {
	return slices.ContainsFunc(g.published, func(r rule) bool { return r.port == port })
}

func bothWays(r rule) error {
	return hint.Errorf("%s: port %d is %w: it would be both forwarded and published", r.source, r.port, ErrInvalid).
		Try("forward it if the server runs on the host, and publish it if that runs in the sandbox")
}

func (g *Gate) carryIn(client net.Conn, port uint16) {
	defer client.Close()
	g.mu.Lock()
	guest := g.guest
	g.mu.Unlock()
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

// Ports returns the forwarded and the published ports, which a sandbox on the
// host's own loopback must be able to call.
func (g *Gate) Ports() (ports []uint16) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, to := range g.forwarded {
		if !g.desk.serves(to) { // those are reached through the gate alone
			ports = append(ports, to.Port)
		}
	}
	for _, r := range g.published {
		ports = append(ports, r.port)
	}
	return ports
}
