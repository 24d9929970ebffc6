package login

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/link/relay"
	"iflow/internal/shared/plain"
)

// Proxy passes requests on to their servers. It follows no redirect: the client does, and
// its next request is judged like any other.
type Proxy struct {
	// Transport must check the server's certificate, and undo the compression that it asks for.
	Transport http.RoundTripper
	// Record hears of each request once it has been answered. It is called concurrently.
	Record func(Use)
}

// Claim is a rule with its login.
type Claim struct {
	*Login
	*Rule
}

// Serve answers a request to the one host and port of some claims. Of those whose URL it lies
// beneath, the nearest that allows it gets it. If it lies beneath none, it goes to elsewhere,
// or if that is nil, is refused. Its URL must have the scheme by which it came.
func (p *Proxy) Serve(w http.ResponseWriter, r *http.Request, claims []Claim, elsewhere http.Handler) {
	path, err := normalize(r.URL.EscapedPath())
	covering := slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool {
		return err != nil || c.URL.Scheme != r.URL.Scheme || !c.covers(path) || c.Partial && !c.allows(r.Method, path)
	})
	if err == nil && len(covering) == 0 && elsewhere != nil && !holdsPlaceholder(r) {
		elsewhere.ServeHTTP(w, r)
		return
	}
	slices.SortStableFunc(covering, func(a, b Claim) int { return len(b.base()) - len(a.base()) })
	allowing := slices.IndexFunc(covering, func(c Claim) bool { return c.allows(r.Method, path) })
	if len(covering) == 0 {
		covering = claims
	}
	claim := covering[max(0, allowing)]

	use := Use{Login: claim.Name, Method: plain.Line(r.Method, 20),
		URL: plain.Line(r.URL.Scheme+"://"+claim.URL.Host+cmp.Or(path.escaped, r.URL.EscapedPath()), 500)}
	answer := &statusWriter{ResponseWriter: w}
	defer func() { // also if the answer is broken off
		use.Status = answer.status
		p.Record(use)
	}()
	if err == nil && allowing < 0 {
		err = fmt.Errorf("it allows only %s", describe(covering, claim.Login))
	}
	if err == nil {
		err = p.pass(answer, r, claim, path, &use)
	}
	if errors.Is(err, ErrUnsent) {
		use.Unsent = true
	} else if err != nil {
		use.Refusal = fmt.Errorf("the login %s refuses %s %s: %w", claim.Name, use.Method, use.URL, err)
		http.Error(answer, "iflow: "+plain.Text(use.Refusal.Error()), http.StatusForbidden)
	}
}

func describe(claims []Claim, of *Login) string {
	var rules []string
	for _, claim := range claims {
		if claim.Login == of {
			rules = append(rules, claim.String())
		}
	}
	return strings.Join(rules, ", ")
}

// overruling matches the headers and parameters with which a client could sign in as someone
// else, or have the server take another method, path or host than was judged.
var (
	overrulingHeader     = lazy.Regexp(`(?i)auth|api.?key|token|secret|cookie|password|method|forwarded|^x.(original|rewrite|host)|^sudo$`)
	overrulingParameters = []string{"_method", "key", "api_key", "apikey", "access_token", "private_token", "job_token", "oauth_token", "client_secret", "sudo"}
)

// pass takes a request that a route allows, and returns why it is refused after all, if so.
func (p *Proxy) pass(w http.ResponseWriter, r *http.Request, claim Claim, path path, use *Use) error {
	if r.Header.Get("Upgrade") != "" && !strings.EqualFold(r.Header.Get("Upgrade"), "h2c") { // which is only an offer
		return errors.New("it cannot judge what is sent over a WebSocket")
	}
	for _, parameter := range strings.FieldsFunc(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		name, _, _ := strings.Cut(parameter, "=")
		if name, _ = url.QueryUnescape(name); slices.Contains(overrulingParameters, strings.ToLower(name)) {
			return fmt.Errorf("the parameter %s could take the place of its credential or its rule", name)
		}
	}
	var connected atomic.Bool // which includes the TLS handshake
	r = r.Clone(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	r.URL = &url.URL{Scheme: claim.URL.Scheme, Host: claim.URL.Host, RawPath: path.escaped, RawQuery: r.URL.RawQuery}
	r.URL.Path, _ = url.PathUnescape(path.escaped) // each segment has been
	r.Host, r.Trailer = "", nil
	for name := range r.Header {
		if overrulingHeader().MatchString(name) || name == "Upgrade" || name == "Connection" || name == "Http2-Settings" {
			delete(r.Header, name)
		}
	}
	if claim.Credential != nil {
		secret, _ := claim.Credential.Get(r.Context()) // the transport meets the same error
		r.Header.Del(secret.header)
	}
	if holdsPlaceholder(r) {
		return hint.Errorf("its placeholder would reach the server").Try("leave the token out of the request, since the host adds it")
	}

	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			// The answer must be readable here, to be masked.
			if r.Out.URL.RawQuery = r.In.URL.RawQuery; strings.Contains(r.In.Header.Get("Accept-Encoding"), "gzip") {
				r.Out.Header.Del("Accept-Encoding")
			} else {
				r.Out.Header.Set("Accept-Encoding", "identity")
			}
		},
		Transport: signing{p.Transport, claim, use}, FlushInterval: -1, ErrorLog: relay.Silent,
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if use.Unsent = !connected.Load(); r.Context().Err() == nil {
				use.Failure = fmt.Errorf("the login %s: %s", claim.Name, claim.Redact(err.Error()))
				http.Error(w, "iflow: "+plain.Text(use.Failure.Error()), http.StatusBadGateway)
			}
		},
	}
	if claim.Handle != nil {
		return claim.Handle(w, r, forward)
	}
	forward.ServeHTTP(w, r)
	return nil
}

func holdsPlaceholder(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	texts := []string{r.URL.Path, r.URL.RawQuery, user, password}
	for _, values := range r.Header {
		texts = append(texts, values...)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, Placeholder) })
}

// SetBody gives a request a body that has been read whole. It is sent as it is, and not copied again.
func SetBody(r *http.Request, body []byte) {
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
}

// signing adds the credential to a request, and takes it out of the answer.
type signing struct {
	next  http.RoundTripper
	claim Claim
	use   *Use
}

// maxReplay is the size of the largest body that is sent again with a renewed credential.
const maxReplay = 1 << 20

func (s signing) RoundTrip(r *http.Request) (*http.Response, error) {
	credential := s.claim.Credential
	if credential == nil {
		return s.next.RoundTrip(r)
	}
	secret, err := credential.Get(r.Context())
	if err != nil {
		return nil, err
	}
	replayable := r.Body == nil || 0 <= r.ContentLength && r.ContentLength <= maxReplay
	if r.Body != nil && r.GetBody == nil && replayable {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		r = r.Clone(r.Context())
		SetBody(r, body)
	}
	send := func(secret Secret) (*http.Response, error) {
		signed := r.Clone(r.Context())
		if signed.Header.Set(secret.header, secret.value); r.Body != nil && r.GetBody != nil {
			signed.Body, _ = r.GetBody() // it is in memory
		}
		return s.next.RoundTrip(signed)
	}

	response, err := send(secret)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		renewed, failed := credential.other(r.Context(), secret)
		if failed == nil && renewed.value != secret.value && replayable {
			response.Body.Close()
			response, err = send(renewed)
		}
		if err == nil && response.StatusCode == http.StatusUnauthorized {
			s.use.Failure = hint.Or(fmt.Errorf("%s has refused the login %s: %w", s.claim.URL.Host, s.claim.Name,
				cmp.Or(failed, fmt.Errorf("what comes from %s is wrong or has expired", credential.Source))), credential.Remedy)
		}
	}
	if err != nil {
		return nil, err
	}
	return withoutSecrets(response, credential.secretParts()), nil
}

// withoutSecrets is for servers that quote a request, or trade its credential for a cookie.
func withoutSecrets(response *http.Response, secrets []string) *http.Response {
	response.Header.Del("Set-Cookie")
	for _, values := range response.Header {
		for i := range values {
			values[i] = mask(values[i], secrets)
		}
	}
	masked := *response // the transport fills in the trailers of the original
	masked.Body, masked.Trailer = &masking{ReadCloser: response.Body, secrets: secrets}, nil
	return &masked
}

// statusWriter notes the status of an answer.
type statusWriter struct {
	http.ResponseWriter
	status int
}

// WriteHeader drops early hints, whose headers are not masked.
func (w *statusWriter) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.status = status
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *statusWriter) Write(p []byte) (int, error) {
	w.status = cmp.Or(w.status, http.StatusOK)
	return w.ResponseWriter.Write(p)
}

// Unwrap lets an [http.ResponseController] flush.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
