package egress

import (
	"context"
	"net"

	"iflow/internal/shared/link"
)

// ForwardOwn makes a server of iflow's own, at a port of 127.0.0.1, appear in the guests that are
// yet to be prepared. That server judges and reports what it is sent, so the gate does neither.
func (g *Gate) ForwardOwn(port uint16) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.own = link.Destination{Host: "127.0.0.1", Port: port}
	g.forwarded = append(g.forwarded, g.own)
}

// dialOwn connects to that server, if it is the destination.
func (g *Gate) dialOwn(ctx context.Context, to link.Destination) (conn net.Conn, own bool, err error) {
	g.mu.Lock()
	own = to == g.own && to.Port != 0
	g.mu.Unlock()
	if own {
		conn, err = g.machine.dial(ctx, to.String())
	}
	return conn, own, err
}
