package model

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"iflow/internal/shared/hint"
)

// publicURL returns u without the parts that can hold a secret.
func publicURL(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

const (
	dialTimeout      = 30 * time.Second
	handshakeTimeout = 30 * time.Second
)

// NewHTTPClient returns a client for requests that carry a credential. It uses
// proxy, or else the environment's, and follows no redirect to another server.
func NewHTTPClient(proxy string) (*http.Client, error) {
	proxies := httpproxy.FromEnvironment()
	if proxy != "" {
		if !strings.Contains(proxy, "://") {
			proxy = "http://" + proxy
		}
		// httpproxy would take an address that it cannot parse for no proxy.
		u, err := url.Parse(proxy)
		if err != nil || u.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
			return nil, hint.Errorf("proxy: not an http://, https:// or socks5:// address").Try("check --proxy")
		}
		proxies.HTTPProxy, proxies.HTTPSProxy = proxy, proxy
	}
	proxyFor := proxies.ProxyFunc()
	return &http.Client{
		CheckRedirect: checkRedirect,
		Transport: &http.Transport{
			Proxy:               func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
			TLSHandshakeTimeout: handshakeTimeout,
			IdleConnTimeout:     90 * time.Second,
		},
	}, nil
}

// checkRedirect keeps the key and the conversation at the server that the user
// named. Left alone, net/http hands the key to other ports and to subdomains.
func checkRedirect(req *http.Request, via []*http.Request) error {
	first := via[0]
	if req.URL.Scheme != first.URL.Scheme || req.URL.Host != first.URL.Host || req.Method != first.Method || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}
