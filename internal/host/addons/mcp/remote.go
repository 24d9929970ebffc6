package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

// Transport is a way to speak the protocol over HTTP.
type Transport string

// The transports. Either tries the first, then the second.
const (
	Streamable Transport = "http"
	SSE        Transport = "sse"
	Either     Transport = ""
)

// ErrUnauthorized means that a server wants other credentials.
var ErrUnauthorized = errors.New("it refuses the credentials")

// ErrForgotten means that a server no longer knows the session, and so has not carried a request out.
var ErrForgotten = sdk.ErrSessionMissing

// Remote is a server at an address.
type Remote struct {
	URL       string
	Transport Transport
	Header    http.Header
	Client    *http.Client
	// TokenFile is where [Remote.SignIn] keeps what it gets.
	TokenFile string
}

// Dial connects to a remote server.
func Dial(ctx context.Context, r Remote, opts Options) (*Client, error) {
	b, err := r.bearer()
	if err != nil {
		return nil, err
	}
	if b.tokens, err = r.savedTokens(ctx); err != nil {
		return nil, err
	}
	client := &http.Client{Transport: b}
	if r.Transport == SSE {
		return connect(ctx, &sdk.SSEClientTransport{Endpoint: r.URL, HTTPClient: client}, handshakeVersion, opts, b.explain)
	}
	c, err := connect(ctx, &sdk.StreamableClientTransport{Endpoint: r.URL, HTTPClient: client}, "", opts, b.explain)
	if err != nil && r.Transport == Either && ctx.Err() == nil && !errors.Is(err, ErrUnauthorized) {
		r.Transport = SSE
		if c, sseErr := Dial(ctx, r, opts); sseErr == nil {
			return c, nil
		} else if errors.Is(sseErr, ErrUnauthorized) {
			return nil, sseErr
		}
	}
	return c, err
}

// bearer adds the credentials to requests, and sends none elsewhere than to the
// server, whatever a redirect or an SSE endpoint says.
type bearer struct {
	Remote
	server  *url.URL
	tokens  oauth2.TokenSource // nil unless the user has signed in
	refused atomic.Bool
}

func (r Remote) bearer() (*bearer, error) {
	server, err := url.Parse(r.URL)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, errors.New("its url is not an http:// or https:// address")
	}
	return &bearer{Remote: r, server: server}, nil
}

func (b *bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != b.server.Scheme || req.URL.Host != b.server.Host {
		return nil, fmt.Errorf("it points to another server, %s", req.URL.Host)
	}
	req = req.Clone(req.Context())
	for name, values := range b.Header {
		req.Header[name] = values
	}
	if b.tokens != nil {
		token, err := b.tokens.Token()
		if err != nil {
			_, expired := errors.AsType[*oauth2.RetrieveError](err)
			b.refused.Store(expired || errors.Is(err, ErrUnauthorized))
			return nil, err
		}
		token.SetAuthHeader(req)
	}
	res, err := b.Client.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	b.refused.Store(res.StatusCode == http.StatusUnauthorized)
	// That ends the session whatever the body says, but the SDK would take an error there for the call's own.
	if res.StatusCode == http.StatusNotFound && req.Header.Get("Mcp-Session-Id") != "" {
		res.Body.Close()
		res.Body = http.NoBody
	}
	// The SDK bounds each event of a stream.
	if res.StatusCode != http.StatusOK || !strings.HasPrefix(res.Header.Get("Content-Type"), "text/event-stream") {
		res.Body = http.MaxBytesReader(nil, res.Body, maxMessageBytes)
	}
	return res, nil
}

// explain leaves the address out, since a token may be part of it.
func (b *bearer) explain(err error) error {
	if b.refused.Load() {
		return ErrUnauthorized
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	if secret := b.server.RawQuery; secret != "" && strings.Contains(err.Error(), secret) {
		return errors.New(strings.ReplaceAll(err.Error(), secret, "…"))
	}
	return err
}
