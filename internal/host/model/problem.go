package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Statuses of iFlow's own service, which it reports in the body.
const (
	statusKeyInvalid  = 434
	statusKeyBlocked  = 438
	statusRateLimited = 449
)

// problem is a server's account of an error, in any of the shapes in use.
type problem struct {
	Error   json.RawMessage `json:"error"` // a string, or another problem
	Message loose           `json:"message"`
	Msg     loose           `json:"msg"`
	Detail  loose           `json:"detail"`
	Type    loose           `json:"type"`
	Code    loose           `json:"code"`
	Status  loose           `json:"status"`
	Param   loose           `json:"param"`
	// Metadata is where OpenRouter puts what the provider behind it has said.
	Metadata json.RawMessage `json:"metadata"`
}

// loose is a field that should be a string. Null is empty, and any other value
// is kept as its JSON.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = loose(data)
	return nil
}

// parseProblem makes what it can of an error body.
func parseProblem(body []byte) problem {
	var (
		p    problem
		list []problem
		text string
	)
	switch {
	case json.Unmarshal(body, &p) == nil:
	case json.Unmarshal(body, &list) == nil && len(list) > 0:
		p = list[0]
	case json.Unmarshal(body, &text) == nil:
		return problem{Message: loose(text)}
	default:
		return problem{Message: loose(pageTitle(body))}
	}
	if p.wrapsError() {
		inner := parseProblem(p.Error)
		p.Message, p.Param = cmp.Or(p.Message, inner.Message), cmp.Or(inner.Param, p.Param)
		p.Type, p.Code, p.Status = cmp.Or(inner.Type, p.Type), cmp.Or(inner.Code, p.Code), cmp.Or(inner.Status, p.Status)
	}
	p.Message = cmp.Or(p.Message, p.Msg, p.Detail, loose(body))
	var behind struct{ Raw loose }
	if json.Unmarshal(p.Metadata, &behind) == nil && behind.Raw != "" {
		inner := parseProblem([]byte(behind.Raw))
		p.Message, p.Type, p.Param = p.Message+": "+inner.Message, inner.Type+" "+inner.Code, inner.Param
	}
	return p
}

// pageTitle returns the title of an HTML page, and any other body whole.
func pageTitle(body []byte) []byte {
	_, rest, ok := bytes.Cut(body, []byte("<title>"))
	if !ok {
		return body
	}
	title, _, _ := bytes.Cut(rest, []byte("</title>"))
	return title
}

func (p problem) wrapsError() bool {
	return !slices.Contains([]string{"", "null", "false", `""`, "{}"}, string(p.Error))
}

// isError reports whether p is one, whatever the HTTP status.
func (p problem) isError() bool { return p.wrapsError() || p.status() != 0 }

// complains reports whether p has words that are an error, if there is nothing else to it.
func (p problem) complains() bool {
	return p.Message+p.Msg+p.Detail != "" && p.Status != "0" && p.Status != "200"
}

// status returns the HTTP-like error status that p gives, or 0.
func (p problem) status() int {
	for _, field := range []loose{p.Status, p.Code} {
		if n, err := strconv.Atoi(string(field)); err == nil && n >= 400 && n < 600 {
			return n
		}
	}
	return 0
}

const maxErrorBody = 64 << 10

// statusFault reads a response whose status is not 200.
func statusFault(resp *http.Response) *fault {
	if to, err := resp.Location(); err == nil && resp.StatusCode < 400 {
		return &fault{kind: redirected, status: resp.StatusCode, message: "to " + publicURL(to)}
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status is enough to go on
	f := bodyFault(resp.StatusCode, body)
	f.retryAfter = retryAfter(resp.Header)
	return f
}

// bodyFault reads an error body. The status is 0 if it came under HTTP 200.
func bodyFault(status int, body []byte) *fault {
	p := parseProblem(body[:min(len(body), maxErrorBody)])
	status = cmp.Or(status, p.status())
	said := strings.ToLower(string(p.Type + " " + p.Code + " " + p.Param + " " + p.Message))
	return &fault{kind: classify(status, said), status: status, message: string(p.Message), said: said}
}

// classify goes by the server's words too, since statuses are not used alike.
func classify(status int, said string) kind {
	switch {
	// These quote the model, whose words must not be taken for the server's.
	case mentions(said, "tool_use_failed", "error parsing tool call", "failed to parse tool call"):
		return badCall
	case status == http.StatusPaymentRequired,
		mentions(said, "billing_error", "insufficient_quota", "insufficient_user_quota", "insufficient balance", "credit balance", "quota exhausted"):
		return outOfQuota
	case status == http.StatusTooManyRequests, status == statusRateLimited:
		return busy
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == statusKeyInvalid, status == statusKeyBlocked,
		mentions(said, "invalid_api_key", "invalid api key", "incorrect api key", "api key not valid", "pass a valid api key", "authentication_error"):
		return unauthorized
	case status == http.StatusRequestEntityTooLarge,
		mentions(said, "context_length", "context length", "context size", "context window", "prompt is too long", "input is too long",
			"maximum number of tokens", "maximum model length", "maximum prompt length", "range of input length", "model token limit",
			"prompt too long", "prompt exceeds max length", "context limit", "context_overflow", "exceed_context_size", "request_too_large",
			"reduce the length of the messages", "prompt token count", "input token count", "total tokens exceeds", "too large for model"):
		return tooLong
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status == http.StatusNotImplemented:
		return notFound
	case status == http.StatusRequestTimeout, status >= 500,
		status == 0 && mentions(said, "overloaded", "server_error", "api_error", "slow_down", "rate_limit", "rate limit", "try again"):
		return busy
	default:
		return refused
	}
}

func mentions(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
