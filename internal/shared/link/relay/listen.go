package relay

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"
)

// Localhost returns the addresses that the name "localhost" stands for.
func Localhost() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}

// Listen serves a port on each of addrs, until ctx ends. Only the first has to
// succeed, since many systems lack IPv6.
func Listen(ctx context.Context, addrs []netip.Addr, port uint16, handle func(net.Conn)) error {
	for i, addr := range addrs {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, port)))
		if err == nil {
			go Accept(ctx, listener, handle)
		} else if i == 0 {
			return err
		}
	}
	return nil
}

// Accept hands each connection to handle, on a goroutine of its own. When ctx
// ends it closes the listener and returns.
func Accept(ctx context.Context, listener net.Listener, handle func(net.Conn)) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			go handle(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors, which passes
			time.Sleep(50 * time.Millisecond)
		}
	}
}
