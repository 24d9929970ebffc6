// Package model talks to an OpenAI-compatible chat completions endpoint. It
// runs on the host and is the only holder of the key.
//
// Servers that call themselves compatible differ in many details, so the
// package writes the narrowest request and reads the loosest reply.
// [Client.Complete] is the place to begin.
package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode"

	"iflow/internal/chat"
)

// Config says which model to use and how to reach it.
type Config struct {
	// BaseURL is the endpoint, with or without "/chat/completions".
	BaseURL string
	// APIKey is the bearer token. Without one, no Authorization header is sent.
	APIKey string
	Model  string
	// Proxy overrides HTTPS_PROXY and HTTP_PROXY. NO_PROXY applies either way,
	// and loopback addresses are always reached directly.
	Proxy     string
	UserAgent string
	// StallTimeout is how long the server may be silent. Zero means five minutes.
	StallTimeout time.Duration
}

// Request is a conversation for the model to continue.
type Request struct {
	Brief    chat.Brief
	Messages []chat.Message
	// OnText, if set, receives the answer as it arrives.
	OnText func(string)
	// OnReasoning, if set, receives the reasoning likewise, that of failed attempts too.
	OnReasoning func(string)
	// OnNotice, if set, receives what the user should know, such as a retry.
	OnNotice func(string)
}

// Response is the model's complete reply.
type Response struct {
	// Message may be empty. Its calls have distinct, non-empty ids.
	Message chat.Message
	Usage   Usage
	// Truncated reports that the reply ran into the server's output limit.
	// Its calls are then withheld, and LostCalls says how many there were.
	Truncated bool
	LostCalls int
	// Attempts counts the HTTP requests made. It is set even with an error.
	Attempts int
}

// Client sends requests to one model. It is safe for concurrent use.
type Client struct {
	config   Config
	endpoint *url.URL
	http     *http.Client
	sleep    func(context.Context, time.Duration) error

	encoder       encoder
	warnTruncated sync.Once

	mu       sync.Mutex
	dialect  dialect // what the server last accepted
	answered bool    // whether it has ever completed a reply
}

// New checks config and returns a client. It makes no connection.
func New(config Config) (*Client, error) {
	endpoint, err := parseEndpoint(config.BaseURL)
	if err != nil {
		return nil, err
	}
	if config.Model == "" {
		return nil, errors.New("model: none is named\nhint: set IFLOW_MODEL_NAME or pass -m")
	}
	config.APIKey = strings.TrimSpace(config.APIKey)
	if strings.ContainsFunc(config.APIKey, unicode.IsControl) {
		return nil, errors.New("API key: it has a line break or control character in it\nhint: check IFLOW_API_KEY")
	}
	config.StallTimeout = cmp.Or(config.StallTimeout, 5*time.Minute)
	client, err := NewHTTPClient(config.Proxy)
	if err != nil {
		return nil, err
	}
	return &Client{config: config, endpoint: endpoint, http: client, sleep: sleep}, nil
}

// Complete streams the model's next reply, and retries failures that may pass.
// It returns calls only from a reply that arrived whole. The callbacks of req
// run on the caller's goroutine.
//
// A failure matches [ErrAuth], [ErrTooLong] or [ErrNoToolCalls] where one applies.
// If ctx ends, the error is ctx.Err().
func (c *Client) Complete(ctx context.Context, req Request) (Response, error) {
	notice := orDiscard(req.OnNotice)
	display := display{show: orDiscard(req.OnText)}
	d, answered := c.learned()
	retries := newRetries(answered)

	for attempt := 1; ; attempt++ {
		display.rewind()
		res, f := c.attempt(ctx, req, d, display.write)
		res.Attempts = attempt
		if f == nil {
			c.learn(d)
			c.account(req, &res, notice)
			return res, nil
		}
		if ctx.Err() != nil {
			return res, ctx.Err()
		}
		if next, change := d.adapt(f); next != d {
			if d = next; change != "" {
				notice(change)
			}
			continue
		}
		wait, ok := retries.next(f)
		if !ok {
			return res, c.explain(f, attempt)
		}
		notice(fmt.Sprintf("%s; trying again in %s", c.describe(f), wait.Round(100*time.Millisecond)))
		if err := c.sleep(ctx, wait); err != nil {
			return res, err
		}
	}
}

// attempt makes one HTTP request.
func (c *Client) attempt(ctx context.Context, req Request, d dialect, show func(string)) (Response, *fault) {
	body, err := c.encoder.encode(c.config.Model, req, d)
	if err != nil {
		return Response{}, &fault{kind: refused, message: "cannot encode the request: " + err.Error()}
	}
	ctx, watch := newWatchdog(ctx, c.config.StallTimeout)
	defer watch.stop()

	resp, err := c.send(ctx, http.MethodPost, body)
	if err != nil {
		return Response{}, watch.blame(connectionFault(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return Response{}, statusFault(resp)
	}

	r := reply{show: show, think: thinkFilter{overhear: req.OnReasoning}}
	if f := r.read(watch.reader(resp.Body), watch.progress); f != nil {
		return Response{}, watch.blame(f)
	}
	// Only a body that was read to its end leaves the connection fit for reuse.
	watch.windDown()
	_, _ = io.Copy(io.Discard, resp.Body)
	return r.response(req.Brief.Tools)
}

func (c *Client) send(ctx context.Context, method string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream, application/json")
	req.Header.Set("User-Agent", cmp.Or(c.config.UserAgent, "iflow"))
	if c.config.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+c.config.APIKey)
	}
	// This lets net/http resend at once when the server has closed a kept
	// connection. Being nil, the header is not sent.
	req.Header["Idempotency-Key"] = nil
	return c.http.Do(req)
}

func (c *Client) learned() (d dialect, answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dialect, c.answered
}

func (c *Client) learn(d dialect) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dialect, c.answered = d, true
}

func orDiscard(f func(string)) func(string) {
	if f == nil {
		return func(string) {}
	}
	return f
}
