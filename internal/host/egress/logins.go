package egress

// This file is where the gate reads requests: on the hosts that have a login, and no others.

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
)

// site is a host and port with the rules that logins have for it.
type site struct {
	rule
	claims      []login.Claim
	certificate *tls.Certificate
}

// desk serves the logins that are on. The gate's lock guards its lists.
type desk struct {
	authority *login.Authority
	logins    []*login.Login
	sites     []site
	proxy     login.Proxy
	// bare passes on what no login claims.
	bare       http.Handler
	transports []*http.Transport
}

// AddLogin turns a login on. The tools of the next guest trust the gate for its hosts.
// It fetches no credential, and the gate closes the login.
func (g *Gate) AddLogin(ctx context.Context, l *login.Login) (err error) {
	g.mu.Lock()
	if g.desk == nil {
		g.desk, err = g.newDesk()
	}
	var added []rule
	if err == nil {
		added, err = g.desk.add(l)
	}
	g.mu.Unlock()
	for _, r := range added {
		if err == nil && r.loopback() {
			err = g.forward(ctx, r)
		}
	}
	return err
}

func (g *Gate) newDesk() (*desk, error) {
	authority, err := login.NewAuthority()
	if err != nil {
		return nil, err
	}
	roots := sync.OnceValue(g.host().roots)
	signed, bare := g.newTransport(roots), g.newTransport(roots)
	return &desk{authority: authority, proxy: login.Proxy{Transport: signed, Record: g.recordUse}, transports: []*http.Transport{signed, bare},
		bare: relay.Forwarder(bare, func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "iflow: "+err.Error(), http.StatusBadGateway)
		})}, nil
}

// add changes nothing if it fails.
func (d *desk) add(l *login.Login) (added []rule, err error) {
	sites := slices.Clone(d.sites)
	for i := range l.Rules {
		p, err := parsePattern(hostPort(l.Rules[i].URL))
		if err != nil || p.wildcard {
			return nil, invalid(Entry{l.Rules[i].URL.Host, "the login " + l.Name}, cmp.Or(err, errors.New("a login is for one host")), "name a host such as api.corp.example")
		}
		at := slices.IndexFunc(sites, func(s site) bool { return s.matches(link.Destination{Host: p.host, Port: p.port}) })
		if at < 0 {
			s := site{rule: rule{p, "login " + l.Name, private}}
			if s.certificate, err = d.authority.Issue(p.host); err != nil {
				return nil, err
			}
			at, sites, added = len(sites), append(sites, s), append(added, s.rule)
		}
		sites[at].claims = append(slices.Clip(sites[at].claims), login.Claim{Login: l, Rule: &l.Rules[i]})
	}
	d.sites, d.logins = sites, append(d.logins, l)
	return added, nil
}

func (d *desk) close() {
	for _, transport := range d.transports {
		transport.CloseIdleConnections()
	}
	for _, l := range d.logins {
		if last := l.Close; last != nil {
			l.Close = nil
			last()
		}
	}
}

// Logins returns those that are on.
func (g *Gate) Logins() []*login.Login {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.desk == nil {
		return nil
	}
	return slices.Clone(g.desk.logins)
}

// Redact masks the logins' credentials in text.
func (g *Gate) Redact(text string) string {
	for _, l := range g.Logins() {
		text = l.Redact(text)
	}
	return text
}

func (g *Gate) site(to link.Destination) (site, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.desk.site(to)
}

func (d *desk) site(to link.Destination) (site, bool) {
	if d != nil {
		if i := slices.IndexFunc(d.sites, func(s site) bool { return s.matches(to) }); i >= 0 {
			return d.sites[i], true
		}
	}
	return site{}, false
}

func (d *desk) serves(to link.Destination) bool {
	_, found := d.site(to)
	return found
}

// intercept returns a connection on which the gate itself answers for a destination.
func (g *Gate) intercept(to link.Destination, s site) net.Conn {
	const tlsHandshake = 0x16 // the first byte of one
	near, far := net.Pipe()
	go func() {
		reader := bufio.NewReader(far)
		conn, scheme := net.Conn(relay.Buffered{Conn: far, Reader: reader}), "http"
		first, err := reader.Peek(1)
		if err == nil && first[0] == tlsHandshake {
			secure := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{*s.certificate}})
			if conn, scheme, err = secure, "https", secure.HandshakeContext(g.alive); err != nil && g.alive.Err() == nil {
				g.tell(Distrust(to.String()))
			}
		}
		if err != nil {
			far.Close()
			return
		}
		relay.ServeHTTP(conn, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Whatever host the request names, it is for the destination that was dialled.
			r.URL.Scheme, r.URL.Host, r.Host = scheme, authorityOf(scheme, to), ""
			g.serve(w, r, to)
		}))
	}()
	return near
}

// Distrust explains why a program has refused the gate's certificate for something.
func Distrust(what string) error {
	return hint.Errorf("a program in the sandbox does not trust the certificate that the gate shows for %s, where it adds a login", what).
		Try("have it trust the authorities in the file $SSL_CERT_FILE, in place of a list of its own")
}

func authorityOf(scheme string, to link.Destination) string {
	if defaultPort(scheme) == fmt.Sprint(to.Port) && !literal(to.Host).Is6() {
		return to.Host
	}
	return to.String()
}

// serve lets a request that no login claims through without one, if its host is allowed as any other.
func (g *Gate) serve(w http.ResponseWriter, r *http.Request, to link.Destination) {
	s, _ := g.site(to)
	g.desk.proxy.Serve(w, r, s.claims, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, refusal := g.judge(r.Context(), to); refusal == nil {
			g.desk.bare.ServeHTTP(w, r)
		} else {
			g.record(decision{Destination: to.String()}, refusal)
			g.desk.proxy.Serve(w, r, s.claims, nil)
		}
	}))
}

// newTransport reaches the real servers of the sites, as any connection would.
func (g *Gate) newTransport(roots func() *x509.CertPool) *http.Transport {
	dial := func(ctx context.Context, address string, plainHTTP bool) (net.Conn, link.Destination, error) {
		p, err := parsePattern(address)
		to := link.Destination{Host: p.host, Port: p.port}
		s, known := g.site(to)
		if err != nil || !known {
			return nil, to, fmt.Errorf("%q has no login", address)
		}
		d := decision{Destination: to.String()}
		conn, err := g.connect(ctx, link.Dial{Destination: to, HTTP: plainHTTP}, s.rule, &d)
		g.record(d, err)
		return conn, to, err
	}
	return &http.Transport{
		MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, _, err := dial(ctx, address, true)
			return conn, err
		},
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, to, err := dial(ctx, address, false)
			if err != nil {
				return nil, err
			}
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			secure := tls.Client(conn, &tls.Config{ServerName: to.Host, RootCAs: roots()})
			if err = secure.HandshakeContext(ctx); err == nil {
				return secure, nil
			}
			conn.Close()
			if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
				err = hint.Errorf("%s: %w", to, err).Try("if that authority is your own, name its file in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS")
			}
			return nil, err
		},
	}
}

func (g *Gate) recordUse(use login.Use) {
	if first := g.ledger.recordUse(use); first && use.Refusal != nil {
		g.tell(use.Refusal)
	} else if use.Failure != nil {
		g.tell(use.Failure)
	}
}

func (g *Gate) tell(err error) {
	if g.config.Tell != nil {
		g.config.Tell(err.Error())
	}
}

// Serves reports whether a login has a rule for a destination.
func Serves(l *login.Login, to link.Destination) bool {
	return slices.ContainsFunc(l.Rules, func(r login.Rule) bool { return destinationOf(r.URL).matches(to) })
}

// destinationOf matches nothing if the URL's host is not valid.
func destinationOf(u *url.URL) pattern {
	p, _ := parsePattern(hostPort(u))
	return pattern{host: p.host, port: p.port}
}

// HasReached reports whether the sandbox has been connected to one of a login's hosts.
func (g *Gate) HasReached(l *login.Login) bool {
	return slices.ContainsFunc(g.Summary().Reached, func(t Tally) bool {
		p, _ := parsePattern(t.Destination) // it has been allowed
		return Serves(l, link.Destination{Host: p.host, Port: p.port})
	})
}
