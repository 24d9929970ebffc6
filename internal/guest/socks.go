package guest

import (
	"context"
	"errors"
	"net"

	"github.com/armon/go-socks5"

	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
)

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
