// Package model talks to a model server, in one of three protocols: chat
// completions, OpenAI Responses and Anthropic Messages. It runs on the host and
// is the only holder of the key.
//
// Servers that call themselves compatible differ in many details, so the package
// reads the loosest reply, and learns from each refusal what to send instead.
// [Client.Complete] is the place to begin. A protocol is a [codec], and all that
// servers are known to refuse is in [demands].
package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

// Config says which model to use and how to reach it.
type Config struct {
	// BaseURL is the endpoint, with or without the protocol's own last part.
	BaseURL string
	// Protocol, if empty, is the one that the endpoint's vendor prefers, or else [Chat].
	Protocol Protocol
	// APIKey may be empty, and then none is sent.
	APIKey string
	// FetchKey, if set, takes the place of APIKey. It is called before the first
	// request, and again whenever the server refuses what it gave.
	FetchKey func(context.Context) (string, error)
	Model    string
	// Effort is how hard the model should reason. Empty leaves that to the server.
	Effort string
	// Headers are added to each request. In a value, "{key}" stands for the key,
	// which is then sent in no other way.
	Headers map[string]string
	// Secrets are kept out of messages like the key, since a server may quote a header.
	Secrets []string
	// ExtraBody sets fields of each request. A null removes one.
	ExtraBody map[string]json.RawMessage
	// Facts are what the user has stated, which overrules the server and the catalogue.
	Facts Facts
	// Proxy overrides HTTPS_PROXY and HTTP_PROXY. NO_PROXY applies either way,
	// and loopback addresses are always reached directly.
	Proxy     string
	UserAgent string
	// StallTimeout is how long the server may be silent. Zero means five minutes.
	StallTimeout time.Duration
	// Throttle, if set, is shared with other clients of the same server.
	Throttle *Throttle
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
	// StaleReasoning reports that the server would not take the conversation's
	// earlier reasoning, which the caller should therefore drop.
	StaleReasoning bool

	// Attempts counts the HTTP requests made, and Cost is what they cost together,
	// in US dollars, if Priced says that that is known. All are set even with an error.
	Attempts int
	Cost     float64
	Priced   bool
}

// Client sends requests to one model. It is safe for concurrent use.
type Client struct {
	config Config
	codec  codec
	// base is the folder of the server's API, and endpoint is where replies come from.
	base, endpoint *url.URL
	http           *http.Client
	sleep          func(context.Context, time.Duration) error

	key     keyHolder
	encoder encoder

	mu       sync.Mutex
	facts    Facts
	dialect  dialect // what the server last accepted
	answered bool    // whether it has ever completed a reply
	counts   promptCounts
}

// New checks config and returns a client. It makes no connection.
func New(config Config) (*Client, error) {
	c := &Client{sleep: sleep}
	var err error
	if c.base, c.endpoint, config.Protocol, err = locate(config.BaseURL, config.Protocol); err != nil {
		return nil, err
	}
	c.codec = codecs[config.Protocol]
	if config.Model == "" {
		return nil, hint.Errorf("model: none is named").Try("set IFLOW_MODEL_NAME or pass -m")
	}
	if field := c.codec.historyField(); config.ExtraBody[field] != nil {
		return nil, hint.Errorf("modelExtraBody: %q is the conversation itself", field).Try("remove it")
	}
	c.key.fetch, c.key.others = config.FetchKey, slices.Clone(config.Secrets)
	if err := cmp.Or(c.key.set(config.APIKey), checkHeaders(config.Headers)); err != nil {
		return nil, err
	}
	if c.http, err = NewHTTPClient(config.Proxy); err != nil {
		return nil, err
	}
	config.StallTimeout = cmp.Or(config.StallTimeout, 5*time.Minute)
	listed, _ := lookUp(c.base.Hostname(), config.Model)
	c.config, c.facts = config, config.Facts.or(listed)
	return c, nil
}

// Name returns the model's.
func (c *Client) Name() string { return c.config.Model }

// Complete streams the model's next reply, and retries failures that may pass.
// It returns calls only from a reply that arrived whole. The callbacks of req
// run on the caller's goroutine.
//
// A failure matches [ErrAuth], [ErrTooLong], [ErrRefused] or [ErrNoToolCalls] where
// one applies. If ctx ends, the error is ctx.Err().
func (c *Client) Complete(ctx context.Context, req Request) (res Response, err error) {
	req.OnNotice = orDiscard(req.OnNotice)
	display := display{show: orDiscard(req.OnText)}
	c.mu.Lock()
	talk, retries, price := newNegotiation(c, req), newRetries(c.answered), c.facts.Price
	c.mu.Unlock()
	var bill bill
	defer func() { res.Attempts, res.Cost, res.Priced = bill.attempts, bill.cost, price != nil || bill.stated }()

	if err := talk.begin(); err != nil {
		return res, err
	}
	throttle := c.config.Throttle
	for renewed, replies := false, throttle.count(0); ; {
		if err := throttle.wait(ctx); err != nil {
			return res, err
		}
		key, err := c.key.get(ctx)
		if err != nil {
			return res, err
		}
		display.rewind()
		r := &reply{show: display.write, think: newThinkFilter(req.OnReasoning, talk.dialect.opensThinking)}
		f := c.attempt(ctx, key, talk.body, r)
		if f == nil {
			res, f = r.response(req.Brief.Tools, req.OnNotice)
		}
		if f == nil {
			throttle.count(1)
			c.accept(talk, r, &res)
			bill.add(res.Usage, r.cost, price)
			return res, nil
		}
		bill.add(r.usage, r.cost, price)
		switch {
		case ctx.Err() != nil:
			return res, ctx.Err()
		case f.kind == unauthorized && !renewed && c.key.expire(key):
			renewed = true
			continue
		case talk.concede(f):
			continue
		}
		// While others get their replies, a limit on the rate only means that it is not our turn.
		if now := throttle.count(0); f.limitsRate() && now > replies {
			retries, replies = newRetries(true), now
		}
		wait, ok := retries.next(f)
		if !ok {
			return res, c.giveUp(ctx, f, bill.attempts)
		} else if f.limitsRate() {
			throttle.hold(wait)
		}
		req.OnNotice(fmt.Sprintf("%s; trying again in %s", c.describe(f), wait.Round(100*time.Millisecond)))
		if err := c.sleep(ctx, wait); err != nil {
			return res, err
		}
	}
}

// attempt makes one HTTP request, and reads the answer into r.
func (c *Client) attempt(ctx context.Context, key string, body []byte, r *reply) *fault {
	ctx, watch := newWatchdog(ctx, c.config.StallTimeout)
	defer watch.stop()
	resp, err := c.send(ctx, key, c.endpoint, body)
	if err != nil {
		return watch.blame(connectionFault(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return statusFault(resp)
	}
	if f := r.read(c.codec.decoder(r), watch.reader(resp.Body), watch.progress); f != nil {
		return watch.blame(f)
	}
	// Only a body that was read to its end leaves the connection fit for reuse.
	watch.windDown()
	_, _ = io.Copy(io.Discard, resp.Body)
	return nil
}

// accept completes a response, and keeps what it has shown about the server.
func (c *Client) accept(talk *negotiation, r *reply, res *Response) {
	res.Message.Source.Model, res.Message.Source.Protocol = c.config.Model, string(c.config.Protocol)
	res.StaleReasoning = talk.dialect.staleReasoning
	talk.dialect.opensThinking = r.think.unopened

	c.mu.Lock()
	c.dialect, c.answered = talk.dialect.lasting(), true
	warning := c.counts.check(talk.req, res.Usage.Prompt)
	c.mu.Unlock()

	res.Usage.estimate(talk.req, res.Message)
	for _, notice := range append(talk.notices(), warning) {
		if notice != "" {
			talk.req.OnNotice(notice)
		}
	}
}

// send posts body, or without one gets the address.
func (c *Client) send(ctx context.Context, key string, to *url.URL, body []byte) (*http.Response, error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream, application/json")
	req.Header.Set("User-Agent", cmp.Or(c.config.UserAgent, "iflow"))
	c.addHeaders(req.Header, key)
	// This lets net/http resend at once when the server has closed a kept
	// connection. Being nil, the header is not sent.
	req.Header["Idempotency-Key"] = nil
	return c.http.Do(req)
}

func orDiscard(f func(string)) func(string) {
	if f == nil {
		return func(string) {}
	}
	return f
}
