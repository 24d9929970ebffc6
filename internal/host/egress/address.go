package egress

import (
	"net"
	"net/netip"
	"slices"
	"strings"
)

// scope is how close to the user an address is. A rule reaches up to a scope.
type scope int

const (
	public scope = iota
	// private is the host itself and the networks that it is on.
	private
	// linkLocal is apart because clouds hand out credentials there.
	linkLocal
)

func (s scope) String() string { return [...]string{"public", "private", "link-local"}[s] }

// reserved lists what netip takes for global unicast and is not on the internet.
// 198.18.0.0/15 is left out: VPN clients give its addresses to public names.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),      // this network
	netip.MustParsePrefix("100.64.0.0/10"),  // carrier-grade NAT, and overlay networks
	netip.MustParsePrefix("192.0.0.0/24"),   // protocol assignments
	netip.MustParsePrefix("240.0.0.0/4"),    // future use
	netip.MustParsePrefix("::/64"),          // older ways to embed IPv4
	netip.MustParsePrefix("64:ff9b:1::/48"), // local NAT64
	netip.MustParsePrefix("2001::/32"),      // Teredo
	netip.MustParsePrefix("fec0::/10"),      // site-local
}

var (
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

// scopeOf judges an address. own lists those of the host's interfaces.
func scopeOf(addr netip.Addr, own []net.Addr) scope {
	addr = addr.Unmap().WithZone("")
	bytes := addr.As16()
	switch {
	case addr.IsLinkLocalUnicast():
		return linkLocal
	case !addr.IsGlobalUnicast(), addr.IsPrivate(),
		slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) }),
		slices.ContainsFunc(own, func(a net.Addr) bool { n, ok := a.(*net.IPNet); return ok && n.IP.Equal(bytes[:]) }):
		return private
	case nat64.Contains(addr):
		return scopeOf(netip.AddrFrom4([4]byte(bytes[12:])), own)
	case sixToFour.Contains(addr):
		return scopeOf(netip.AddrFrom4([4]byte(bytes[2:])), own)
	}
	return public
}

// apparentScope is what a person would expect of a host from its spelling.
func apparentScope(host string) scope {
	if addr := literal(host); addr.IsValid() {
		return scopeOf(addr, nil)
	}
	local := func(suffix string) bool { return strings.HasSuffix(host, suffix) }
	if !strings.Contains(host, ".") || slices.ContainsFunc([]string{".localhost", ".local", ".internal", ".lan", ".home.arpa"}, local) {
		return private
	}
	return public
}
