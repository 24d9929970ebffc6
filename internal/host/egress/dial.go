package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
	"iflow/internal/shared/words"
)

const (
	dialTimeout = 30 * time.Second
	// headStart is how long one address may take before the next is tried too.
	headStart = 250 * time.Millisecond
	// glanceTimeout bounds the look-up of a name that a proxy will resolve again.
	glanceTimeout = 2 * time.Second
)

// Dial implements [link.Gate]. No name is looked up before a rule allows it, because
// the look-up would itself carry data out.
func (g *Gate) Dial(ctx context.Context, request link.Dial) (conn net.Conn, err error) {
	if conn, own, err := g.dialOwn(ctx, request.Destination); own {
		return conn, err
	}
	host, err := parseHost(request.Host)
	if err == nil && request.Port == 0 {
		err = errors.New("there is no port 0")
	}
	if err != nil {
		refusal := &link.Refusal{Destination: fmt.Sprintf("%+.80q", request.Destination), Reason: err.Error()}
		g.record(decision{Destination: refusal.Destination}, refusal)
		return nil, refusal
	}
	request.Host = host
	if s, found := g.site(request.Destination); found {
		return g.intercept(request.Destination, s), nil
	}
	d := decision{Destination: request.String()}
	r, err := g.judge(ctx, request.Destination)
	if err == nil {
		conn, err = g.connect(ctx, request, r, &d)
	}
	g.record(d, err)
	if ctx.Err() == nil {
		g.tellFailure(request.Destination, err)
	}
	return conn, err
}

// tellFailure says why an allowed connection has failed, since many programs keep the proxy's answer to themselves.
func (g *Gate) tellFailure(to link.Destination, err error) {
	_, refused := errors.AsType[*link.Refusal](err)
	if err == nil || refused || g.config.Failed == nil || to.Host == "localhost" || literal(to.Host).IsLoopback() || !g.ledger.firstFailure(to.String()) {
		return
	}
	g.config.Failed(hint.Errorf("%s is allowed, but your machine cannot reach it: %w", to, err).Try("check its name and your own connection, or name your proxy with --proxy"))
}

func (g *Gate) record(d decision, err error) {
	refusal, _ := errors.AsType[*link.Refusal](err)
	if first := g.ledger.record(d, refusal, err); first && refusal != nil && g.config.Refused != nil {
		g.config.Refused(refusal)
	}
}

// judge returns the rule that allows a destination, or a [*link.Refusal].
func (g *Gate) judge(ctx context.Context, to link.Destination) (rule, error) {
	r, matched := g.match(to)
	apparent := apparentScope(to.Host)
	if matched && r.reach >= apparent {
		return r, nil
	}
	if g.config.Offer != nil && presetOf(to) == "" { // the presets' hosts serve anyone
		if name := g.config.Offer(to); name != "" {
			return r, &link.Refusal{Destination: to.String(), Reason: "your login for it is not on", Remedy: words.Join([]string{"--login", name})}
		}
	}
	switch r, granted := g.ask(ctx, to); {
	case granted:
		return r, nil
	case matched:
		return r, refuse(to, fmt.Sprintf("a %s destination must be named exactly", apparent), proposal(to).String())
	default:
		return r, refuse(to, "it is not an allowed host", cmp.Or(presetOf(to), proposal(to).String()))
	}
}

// connect reaches a destination that r allows, and notes in d how.
func (g *Gate) connect(ctx context.Context, request link.Dial, r rule, d *decision) (net.Conn, error) {
	to := request.Destination
	d.Rule, d.Source = r.String(), r.source
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if proxy := g.upstream.proxyFor(to, request.HTTP); proxy != nil {
		d.Proxy = proxy.Host
		if err := g.glance(ctx, to, r); err != nil {
			return nil, err
		}
		if request.HTTP {
			return g.pinnedHTTP(to), nil
		}
		return g.tunnel(ctx, proxy, to)
	}
	addrs, err := g.resolve(ctx, to, r)
	if err != nil {
		return nil, err
	}
	conn, err := g.dialFirst(ctx, addrs, to.Port)
	if err == nil {
		d.Address = conn.RemoteAddr().String()
	}
	return conn, err
}

func refuse(to link.Destination, reason, allow string) error {
	return &link.Refusal{Destination: to.String(), Reason: reason, Remedy: words.Join([]string{"--allow-host", allow})}
}

// resolve returns the addresses of a destination that r reaches. Only they are
// dialled, so a name cannot change its meaning after it has been judged.
func (g *Gate) resolve(ctx context.Context, to link.Destination, r rule) (allowed []netip.Addr, err error) {
	addrs := []netip.Addr{literal(to.Host)}
	if to.Host == "localhost" || strings.HasSuffix(to.Host, ".localhost") {
		addrs = relay.Localhost()
	} else if !addrs[0].IsValid() {
		if addrs, err = g.machine.lookup(ctx, to.Host); err != nil {
			return nil, err
		}
	}
	var own []net.Addr
	if r.reach == public {
		if own, err = g.machine.addresses(); err != nil {
			return nil, fmt.Errorf("listing the host's own addresses: %w", err)
		}
	}
	err = fmt.Errorf("%s has no address", to.Host)
	for _, addr := range addrs {
		found := scopeOf(addr, own)
		if found <= r.reach {
			allowed = append(allowed, addr.Unmap())
			continue
		}
		exact := to
		if found == linkLocal {
			exact.Host = addr.Unmap().WithZone("").String()
		}
		err = refuse(to, fmt.Sprintf("it leads to a %s address, which must be named exactly", found), exact.String())
	}
	if len(allowed) == 0 {
		return nil, err
	}
	return allowed, nil
}

// glance refuses what the host can tell is private. That is the best it can do
// behind a proxy, where public names often do not resolve at all.
func (g *Gate) glance(ctx context.Context, to link.Destination, r rule) error {
	if r.reach > public {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	_, err := g.resolve(ctx, to, r)
	if refusal, ok := errors.AsType[*link.Refusal](err); ok {
		return refusal
	}
	return nil
}

// dialFirst returns the first connection to be made, so that a dead IPv6 route
// costs little.
func (g *Gate) dialFirst(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	connected, failed, returned := make(chan net.Conn), make(chan error, len(addrs)), make(chan struct{})
	defer close(returned)
	try := func(addr netip.Addr) {
		conn, err := g.machine.dial(ctx, netip.AddrPortFrom(addr, port).String())
		if err != nil {
			failed <- err
			return
		}
		select {
		case connected <- conn:
		case <-returned:
			conn.Close()
		}
	}

	var first error
	for started, failures := 0, 0; failures < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go try(addrs[started])
			started, next = started+1, time.After(headStart)
		}
		select {
		case conn := <-connected:
			return conn, nil
		case err := <-failed:
			first, failures = cmp.Or(first, err), failures+1
		case <-next:
		}
	}
	return nil, first
}
