package egress

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
)

// pattern is a set of destinations.
type pattern struct {
	// host is as [parseHost] returns it. With wildcard it stands for the names
	// beneath it, and if it is empty for every host.
	host     string
	wildcard bool
	port     uint16 // zero for any
}

func parsePattern(text string) (p pattern, err error) {
	if strings.Contains(text, "/") {
		return p, errors.New("a host is wanted, not a URL or a range")
	}
	host, port, err := net.SplitHostPort(text)
	if err == nil {
		if p.port, err = parsePort(port); err != nil {
			return p, err
		}
	} else if host = text; strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		host = text[1 : len(text)-1]
	}
	host, p.wildcard = strings.CutPrefix(host, "*.")
	if p.host, err = parseHost(host); err == nil && p.wildcard && literal(p.host).IsValid() {
		err = errors.New("an address takes no wildcard")
	}
	return p, err
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("a port is a number from 1 to 65535")
	}
	return uint16(port), nil
}

// parseHost returns the one spelling of a name or address, which is safe to put
// in a header, on a terminal or in a shell command.
func parseHost(text string) (string, error) {
	if addr := literal(text); addr.IsValid() && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > 63 || label[0] == '-' || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", errors.New("a name consists of ASCII letters, digits and hyphens, between dots")
		}
	}
	// Resolvers and proxies would take 127.1 or 0x7f000001 for an address.
	if last := labels[len(labels)-1]; strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return "", errors.New("an IPv4 address is four decimal numbers")
	}
	if len(name) > 253 {
		return "", errors.New("a name has at most 253 characters")
	}
	return name, nil
}

// literal returns the address that host spells, or the zero one for a name.
func literal(host string) netip.Addr {
	addr, _ := netip.ParseAddr(host)
	return addr
}

func isLocalhost(host string) bool {
	return host == "localhost" || slices.Contains(relay.Localhost(), literal(host))
}

// sameHost takes localhost, 127.0.0.1 and ::1 for one host, as people do.
func sameHost(a, b string) bool { return a == b || isLocalhost(a) && isLocalhost(b) }

func (p pattern) matches(to link.Destination) bool {
	switch {
	case p.port != 0 && p.port != to.Port:
		return false
	case p.wildcard:
		return p.host == "" || strings.HasSuffix(to.Host, "."+p.host)
	}
	return sameHost(p.host, to.Host)
}

func (p pattern) loopback() bool {
	return !p.wildcard && (p.host == "localhost" || literal(p.host).IsLoopback())
}

func (p pattern) String() string {
	host := p.host
	if p.wildcard {
		host = strings.TrimSuffix("*."+host, ".")
	}
	if p.port == 0 {
		return host
	}
	return link.Destination{Host: host, Port: p.port}.String()
}

// invalid returns the error for an entry that cannot be understood.
func invalid(entry Entry, cause error, next string) error {
	return hint.Errorf("%s: %q is %w: %w", entry.Source, entry.Value, ErrInvalid, cause).Try("%s", next)
}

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
