package model

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"iflow/internal/shared/hint"
)

var (
	// ErrAuth means that the server wants a key, or refused the one it got.
	ErrAuth = errors.New("the model server refused the key")
	// ErrTooLong means that the conversation does not fit the model's context.
	ErrTooLong = errors.New("the conversation is too long for the model")
	// ErrRefused means that the server takes the request in no form that the client knows.
	ErrRefused = errors.New("the model server refused the request")
	// ErrNoToolCalls means that the server is not set up to recognize tool calls.
	ErrNoToolCalls = errors.New("the model server cannot call tools")
	// ErrUnreachable means that no connection could be made.
	ErrUnreachable = errors.New("the model server cannot be reached")
)

// kind sorts failures by what can be done about them.
type kind int

const (
	refused kind = iota
	unauthorized
	tooLong
	outOfQuota
	notFound
	redirected
	untrusted
	unparsedCalls
	badCall
	oversized
	filtered
	busy
	unreachable
	stalled
	dropped
)

// fault is the failure of one attempt. Its message may come from the server,
// so it reaches the user only through [Client.describe].
type fault struct {
	kind       kind
	status     int // the HTTP status, or what the body gave in its place
	message    string
	said       string // the message with the error's type and code, in lower case
	retryAfter *time.Duration
}

func connectionFault(err error) *fault {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the wrapper quotes the whole URL
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &fault{kind: untrusted, message: err.Error()}
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return &fault{kind: notFound, message: err.Error()}
	}
	return &fault{kind: unreachable, message: err.Error()}
}

// failure is a request's last fault, put into words.
type failure struct {
	kind kind
	error
}

func (f *failure) Unwrap() error { return f.error }

func (f *failure) Is(target error) bool {
	return target == ErrAuth && f.kind == unauthorized || target == ErrTooLong && f.kind == tooLong ||
		target == ErrRefused && f.kind == refused ||
		target == ErrNoToolCalls && f.kind == unparsedCalls || target == ErrUnreachable && f.kind == unreachable
}

// giveUp is [Client.explain] for a request for a reply. If the model may be
// missing, it says which ones the server has.
func (c *Client) giveUp(ctx context.Context, f *fault, attempts int) error {
	if f.kind != notFound && (f.kind != refused || !mentions(f.said, "model")) {
		return c.explain(f, attempts)
	}
	models, err := c.listing(ctx)
	if _, found := models.find(c.config.Model); err != nil || found || len(models) == 0 {
		return c.explain(f, attempts)
	}
	const shown = 40
	names := models.names()
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more, which /model lists", len(names)-shown))
	}
	return &failure{notFound, hint.Errorf("%s", c.describe(f)).
		Try("the server does not list %q; set IFLOW_MODEL_NAME or pass -m with one of: %.4000s", c.config.Model, strings.Join(names, ", "))}
}

// explain returns an error that names the endpoint, the cause and the next step.
func (c *Client) explain(f *fault, attempts int) error {
	text := c.describe(f)
	if attempts > 1 {
		text += fmt.Sprintf(" (after %d attempts)", attempts)
	}
	return &failure{f.kind, hint.Or(errors.New(text), c.remedy(f.kind))}
}

// describe returns f as one line of bounded length, without the key.
func (c *Client) describe(f *fault) string {
	const maxLength = 2000
	text := "model server " + publicURL(c.endpoint) + ": "
	if f.status != 0 {
		text += strings.TrimSpace(fmt.Sprint(f.status, " ", http.StatusText(f.status))) + ": "
	}
	text = c.key.redact(text + f.message)
	text = strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ":")
	if len(text) > maxLength {
		text = strings.ToValidUTF8(text[:maxLength], "") + "…"
	}
	return text
}

func (c *Client) remedy(k kind) string {
	switch k {
	case unauthorized:
		if c.config.FetchKey != nil {
			return "check that apiKeyCommand prints a key for this server, with access to the model"
		}
		if c.config.APIKey == "" && len(c.config.Headers) == 0 {
			return "no key was sent; set IFLOW_API_KEY"
		}
		return "check that IFLOW_API_KEY, or the vendor's own variable, is a key for this server, with access to the model"
	case tooLong:
		return "shorten the input, or choose a model with a larger context in IFLOW_MODEL_NAME"
	case outOfQuota:
		return "the account's quota or credit is used up; add to it, or set another IFLOW_API_KEY"
	case notFound:
		return fmt.Sprintf("check IFLOW_BASE_URL, which usually ends in /v1, and that the server has the model %q (IFLOW_MODEL_NAME)", c.config.Model)
	case redirected:
		return "the key is sent only to the address that you named; if you trust the new one, put it in IFLOW_BASE_URL"
	case untrusted:
		return "check IFLOW_BASE_URL; a private certificate authority must be in the system's trust store"
	case unparsedCalls:
		return "enable the server's tool call parser: --enable-auto-tool-choice --tool-call-parser NAME for vLLM, --jinja for llama.cpp"
	case unreachable:
		return "check that the server is running, and that IFLOW_BASE_URL and any proxy are right"
	case busy, stalled, dropped:
		return "try again later, or choose another server in IFLOW_BASE_URL"
	case badCall:
		return "try again, or choose a stronger model in IFLOW_MODEL_NAME"
	case filtered:
		return "reword the request, or choose another model in IFLOW_MODEL_NAME"
	case oversized:
		return "the model may be repeating itself; try again, or choose another in IFLOW_MODEL_NAME"
	default:
		return fmt.Sprintf("those are the server's own words on a request in the %s protocol; modelProtocol, modelHeaders and modelExtraBody change what is sent", c.config.Protocol)
	}
}
