// Package login adds a credential, on the host, to the requests that may have it. The
// sandbox holds at most the [Placeholder].
//
// A [Login] has rules, and each [Rule] says which requests get which [Credential].
// [Proxy.Serve] judges one request and passes it on. An [Authority] lets the gate read
// the requests that come over TLS.
package login

import (
	"errors"
	"net/http"
	"net/url"

	"iflow/internal/shared/link"
)

// ErrUnusable marks a login whose credential cannot be had.
var ErrUnusable = errors.New("cannot be used")

// Placeholder stands for a credential in the sandbox, for programs that send nothing
// without one. It opens nothing, and is never passed on.
const Placeholder = "iflow-login-placeholder"

// Login is what one name turns on.
type Login struct {
	Name  string
	Rules []Rule
	// Notes tell the user what it lets the sandbox do, beyond what the rules show.
	Notes []string
	// Env and Files make the sandbox's tools use it. They hold no credential.
	Env   []string
	Files []link.File
	// Close, if set, is called at the end of the run.
	Close func()
}

// Reach says what the login lets a sandbox do, a line for each thing.
func (l *Login) Reach() (lines []string) {
	for _, rule := range l.Rules {
		if !rule.Noted {
			lines = append(lines, rule.String())
		}
	}
	return append(lines, l.Notes...)
}

// Rule decides on all requests at and beneath a URL.
type Rule struct {
	// URL has a scheme, a host, and perhaps a port and a path.
	URL *url.URL
	// Routes are the requests that may pass. All others are refused.
	Routes []Route
	// Partial says that the rule decides only on those, and leaves the others alone.
	Partial bool
	// Noted says that the login's notes tell what the rule allows, where its routes would mislead.
	Noted bool
	// Credential may be nil, and then they pass without one.
	Credential *Credential
	// Handle, if set, gets each request that a route allows, with its path normalized. It
	// either answers that itself, hands it to pass, or returns why it is refused. See also [ErrUnsent].
	Handle func(w http.ResponseWriter, r *http.Request, pass http.Handler) error
}

// ErrUnsent is no refusal. [Rule.Handle] returns it when it has answered a request that it
// was to carry out itself, and has not got that to the server.
var ErrUnsent = errors.New("the request was not sent")

// Route is a set of requests.
type Route struct {
	Methods []string
	// Path follows that of the rule's URL, and is empty or begins with a slash. In it, "*"
	// stands for any part of one segment, and "**" for any number of segments.
	Path string
}

// Reads is the route of all requests that only fetch.
var Reads = Route{[]string{http.MethodGet, http.MethodHead}, "/**"}

// Use is one request that a login has passed on or refused.
type Use struct {
	Login, Method string
	// URL has no query, since that may hold a key.
	URL string
	// Status is that of the answer.
	Status int
	// Unsent is set if it was to be passed on, and no connection to the server was made for it, or at [ErrUnsent].
	Unsent bool
	// Refusal says which rule has refused it, and Failure why the server or the
	// credential has failed. Either may carry a hint.
	Refusal, Failure error
}
