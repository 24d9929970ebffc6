package web

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"

	"golang.org/x/net/http/httpproxy"
)

// route returns the client for one page and its redirects.
func (c *Client) route(first *url.URL) *http.Client {
	return &http.Client{
		Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
			transport, err := c.transport(first, req.URL)
			if err != nil {
				return nil, err
			}
			return transport.RoundTrip(req)
		}),
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return fmt.Errorf("more than %d redirects", maxRedirects)
			}
			return nil
		},
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// transport says how one request travels. Without a sandbox there is no gate, so
// a private address is reached only if the call itself spelled it out.
func (c *Client) transport(first, next *url.URL) (*http.Transport, error) {
	t := &http.Transport{DisableKeepAlives: true}
	proxies := httpproxy.Config{HTTPProxy: c.variable("HTTP_PROXY"), HTTPSProxy: c.variable("HTTPS_PROXY"), NoProxy: c.variable("NO_PROXY")}
	if c.sandboxed {
		gate, err := url.Parse(proxies.HTTPSProxy)
		if err != nil || gate.Host == "" {
			return nil, errors.New("the sandbox has no network")
		}
		t.Proxy = http.ProxyURL(gate)
		return t, nil
	}

	literal, err := netip.ParseAddr(next.Hostname())
	named := next.Host == first.Host && (err == nil || next.Hostname() == "localhost")
	if literal.IsValid() {
		if err := admit(literal, named); err != nil {
			return nil, err
		}
	}
	proxy, err := proxies.ProxyFunc()(next)
	if proxy != nil || err != nil {
		t.Proxy = http.ProxyURL(proxy)
		return t, err
	}
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		to, _ := netip.ParseAddrPort(address) // an invalid one is not admitted
		return admit(to.Addr(), named)
	}}
	t.DialContext = dialer.DialContext
	return t, nil
}

// admit never lets a link-local address through, where clouds keep credentials.
func admit(addr netip.Addr, named bool) error {
	addr = addr.Unmap()
	private := addr.IsPrivate() || addr.IsLoopback() || netip.MustParsePrefix("100.64.0.0/10").Contains(addr)
	if private && named || !private && addr.IsGlobalUnicast() {
		return nil
	}
	return fmt.Errorf("%s is not a public address", addr)
}

func (c *Client) variable(name string) (value string) {
	for _, entry := range c.env {
		if key, v, _ := strings.Cut(entry, "="); strings.EqualFold(key, name) && v != "" {
			value = v
		}
	}
	return value
}
