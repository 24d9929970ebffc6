// Package web fetches pages as text.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxPageBytes = 5 << 20
	maxRedirects = 10
	// timeout leaves a person the time to allow a host.
	timeout = time.Minute
)

// Client fetches pages. Its methods may be called concurrently.
type Client struct {
	env       []string
	sandboxed bool
}

// New returns a client that uses the proxy that env names. In a sandbox that is
// the way to the host's gate, which so judges every redirect as it does the
// first request.
func New(env []string, sandboxed bool) *Client { return &Client{env, sandboxed} }

// Page is what an address led to.
type Page struct {
	// URL is the address after all redirects.
	URL  string
	Text string
}

// Fetch gets one page.
func (c *Client) Fetch(ctx context.Context, address string) (Page, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return Page{}, errors.New("not an http:// or https:// address")
	}
	req.Header.Set("User-Agent", "iflow")
	req.Header.Set("Accept", "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5")

	res, err := c.route(req.URL).Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if failed.URL == req.URL.String() {
			return Page{}, failed.Err
		}
		return Page{}, fmt.Errorf("at %s: %w", failed.URL, failed.Err)
	} else if err != nil {
		return Page{}, err
	}
	defer res.Body.Close()
	if res.StatusCode >= http.StatusMultipleChoices {
		return Page{}, fmt.Errorf("%s answered %s", res.Request.URL.Host, res.Status)
	}

	body, err := io.ReadAll(io.LimitReader(res.Body, maxPageBytes+1))
	if err != nil {
		return Page{}, err
	}
	text, err := asText(ctx, body[:min(len(body), maxPageBytes)], res.Header.Get("Content-Type"), res.Request.URL)
	if len(body) > maxPageBytes {
		text += fmt.Sprintf("\n[Only the first %d MiB were fetched.]", maxPageBytes>>20)
	}
	return Page{res.Request.URL.Redacted(), strings.TrimSpace(text)}, err
}
