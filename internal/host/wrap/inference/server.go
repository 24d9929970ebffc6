// Package inference is a vendor's service as a wrapped agent has it: an address on the
// loopback, and a token that is good for this run and for inference alone. The host judges
// each request, counts its cost, and adds the user's key. [Listen] is the place to begin.
package inference

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"iflow/internal/host/egress/login"
	"iflow/internal/host/model"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link/relay"
	"iflow/internal/shared/plain"
)

// FetchFlag is the flag behind [Options.MayFetch].
const FetchFlag = "allow-vendor-fetch"

const (
	// maxBody is as much as any of the vendors takes.
	maxBody = 50 << 20
	// maxUnderWay bounds the requests that are served at once. The others wait.
	maxUnderWay = 16
)

// Options describe a server. All but MayFetch are required, and the functions are called concurrently.
type Options struct {
	Vendors   []Vendor
	Transport http.RoundTripper
	// MayFetch lets a request have the vendor reach other servers.
	MayFetch bool
	// Admit precedes each request that has a model write. It returns the model's price or
	// nil, or else why the request is refused.
	Admit func(ctx context.Context, to Vendor, model string) (*model.Price, error)
	// Count follows each that was admitted, before the agent has the end of its answer.
	Count func(spent model.Response, answered bool, latency time.Duration)
	// Refused hears why a request has not been passed on, and Failed why the vendor has not taken it,
	// which may be [model.ErrAuth].
	Refused, Failed func(error)
}

// Server serves one run.
type Server struct {
	// Port is on the host's loopback, where Token keeps other users out.
	Port  uint16
	Token string

	opts     Options
	http     *http.Server
	underWay *semaphore.Weighted
	closing  sync.Once
}

// Listen starts a server. The caller must close it. The error for a key that no header
// could carry is [login.ErrUnusable].
func Listen(ctx context.Context, opts Options) (*Server, error) {
	s := &Server{Token: "iflow-run-" + rand.Text(), opts: opts, underWay: semaphore.NewWeighted(maxUnderWay)}
	vendors := map[string]served{}
	for _, vendor := range opts.Vendors {
		l := s.login(vendor)
		if err := l.Check(ctx); err != nil {
			return nil, err
		}
		v := served{base: vendor.URL}
		for i := range l.Rules {
			v.claims = append(v.claims, login.Claim{Login: l, Rule: &l.Rules[i]})
		}
		vendors[vendor.API.Name] = v
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("a port for the agent's requests: %w", err)
	}
	s.Port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	s.http = &http.Server{ErrorLog: relay.Silent, ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, vendors) })}
	go func() { _ = s.http.Serve(listener) }() // until it is closed
	return s, nil
}

// served is a vendor as the proxy knows it.
type served struct {
	base   *url.URL
	claims []login.Claim
}

// URL returns what stands, in the sandbox, for the URL of the vendor with an API.
func (s *Server) URL(api API) string { return fmt.Sprintf("http://127.0.0.1:%d/%s", s.Port, api.Name) }

// Close breaks off the requests that are under way, and waits until they are counted.
// A second call is harmless.
func (s *Server) Close() {
	s.closing.Do(func() {
		s.http.Close()
		_ = s.underWay.Acquire(context.Background(), maxUnderWay) // only a context makes it fail
	})
}

// login has a rule for each of a vendor's endpoints.
func (s *Server) login(v Vendor) *login.Login {
	l, credential := &login.Login{Name: v.KeyVariable}, v.credential()
	for _, e := range v.API.endpoints {
		l.Rules = append(l.Rules, login.Rule{URL: v.URL, Routes: []login.Route{e.route()}, Credential: credential,
			Handle: func(w http.ResponseWriter, r *http.Request, pass http.Handler) error {
				return s.judge(w, r, pass, v, e)
			}})
	}
	return l
}

// serve moves a request of the agent's onto its vendor's URL.
func (s *Server) serve(w http.ResponseWriter, r *http.Request, vendors map[string]served) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	v, known := vendors[name]
	if r.Method == http.MethodHead { // an agent's way to warm its connection up
		return
	}
	err := s.checkToken(r.Header)
	if err == nil && !known {
		err = errors.New("it is for no vendor whose key is set")
	}
	if err != nil {
		err = fmt.Errorf("%s %s is refused: %w", plain.Line(r.Method, 20), plain.Line(r.URL.EscapedPath(), 200), err)
		s.opts.Refused(err)
		http.Error(w, "iflow: "+err.Error(), http.StatusForbidden)
		return
	}
	if s.underWay.Acquire(r.Context(), 1) != nil {
		return
	}
	defer s.underWay.Release(1)

	r = r.Clone(r.Context())
	r.URL = &url.URL{Scheme: v.base.Scheme, Host: v.base.Host, RawQuery: r.URL.RawQuery, RawPath: strings.TrimSuffix(v.base.EscapedPath(), "/") + "/" + rest}
	r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // both parts have been parsed
	proxy := login.Proxy{Transport: s.opts.Transport, Record: s.record}
	proxy.Serve(w, r, v.claims, nil)
}

func (s *Server) record(use login.Use) {
	switch {
	case use.Refusal != nil:
		s.opts.Refused(use.Refusal)
	case use.Status == http.StatusUnauthorized:
		s.opts.Failed(hint.Errorf("%w in %s: %s", model.ErrAuth, use.Login, use.URL).Try("check the key, and that it is for this server"))
	case use.Failure != nil:
		s.opts.Failed(use.Failure)
	}
}

// checkToken asks for the run's token, and for no other key beside it.
func (s *Server) checkToken(h http.Header) error {
	keys := slices.Concat(h.Values("Authorization"), h.Values("X-Api-Key"), h.Values("X-Goog-Api-Key"), h.Values("Api-Key"))
	foreign := func(key string) bool {
		return subtle.ConstantTimeCompare([]byte(strings.TrimPrefix(key, "Bearer ")), []byte(s.Token)) == 0
	}
	switch {
	case len(keys) == 0:
		return errors.New("it lacks this run's token")
	case slices.ContainsFunc(keys, foreign):
		return hint.Errorf("it has a key of the sandbox's own, and only this run's token is good here").
			Try("take the key out of the agent's settings in the project, and set it on the host")
	}
	return nil
}

// judge gets the requests for an endpoint, and returns why one is refused.
func (s *Server) judge(w http.ResponseWriter, r *http.Request, pass http.Handler, v Vendor, e endpoint) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	asked, err := readRequest(body)
	if err != nil {
		return err
	}
	if name, named := e.modelIn(r.URL.Path); named {
		asked.checkModel(name)
		asked.model = name
	}
	if asked.wayOut != "" && !s.opts.MayFetch {
		return hint.Errorf("%s could have the vendor reach another server, past the sandbox's gate", asked.wayOut).
			Try("to allow that, run iflow wrap with --%s", FetchFlag)
	}

	// The vendor must read the bytes as they were read here.
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return !passedHeader().MatchString(name) })
	r.Header.Set("Content-Type", "application/json")
	login.SetBody(r, body)
	if e.protocol == "" {
		pass.ServeHTTP(w, r)
		return nil
	}
	price, err := s.opts.Admit(r.Context(), v, asked.model)
	if err != nil {
		return err
	}
	answer := &countedAnswer{ResponseWriter: w, receipt: model.Receipt{Protocol: e.protocol, Sent: len(body), Price: price}}
	defer s.count(answer, time.Now()) // also if it is broken off, which is a panic
	pass.ServeHTTP(answer, r)
	return nil
}

// readBody refuses a request that has more to it than plain JSON.
func readBody(r *http.Request) ([]byte, error) {
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, errors.New("its query is malformed")
	}
	for name := range parameters {
		if !slices.Contains(passedParameters, name) {
			return nil, fmt.Errorf("the parameter %+.80q is not one for inference", name)
		}
	}
	if encoding := r.Header.Get("Content-Encoding"); cmp.Or(encoding, "identity") != "identity" {
		return nil, hint.Errorf("its body is compressed with %+.20q, so it cannot be judged", encoding).Try("turn the agent's compression of requests off")
	}
	var body bytes.Buffer
	body.Grow(int(min(max(r.ContentLength, 0), maxBody)) + bytes.MinRead)
	if _, err := body.ReadFrom(io.LimitReader(r.Body, maxBody+1)); err != nil {
		return nil, fmt.Errorf("its body cannot be read: %w", err)
	}
	if body.Len() > maxBody {
		return nil, fmt.Errorf("its body is over the limit of %d MiB", maxBody>>20)
	}
	return body.Bytes(), nil
}

// count takes a request that the agent has left before any answer for one that the vendor has worked on.
func (s *Server) count(answer *countedAnswer, began time.Time) {
	if answer.status >= http.StatusMultipleChoices {
		s.opts.Count(model.Response{}, false, time.Since(began))
	} else {
		s.opts.Count(answer.receipt.Total(), true, time.Since(began))
	}
}

// countedAnswer shows an answer to a receipt as it passes.
type countedAnswer struct {
	http.ResponseWriter
	receipt model.Receipt
	status  int
}

// WriteHeader leaves the length out, so that the answer ends only once it is counted.
func (a *countedAnswer) WriteHeader(status int) {
	a.status = status
	a.Header().Del("Content-Length")
	a.ResponseWriter.WriteHeader(status)
}

func (a *countedAnswer) Write(p []byte) (int, error) {
	return io.MultiWriter(&a.receipt, a.ResponseWriter).Write(p)
}

// Unwrap lets an [http.ResponseController] flush.
func (a *countedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }
