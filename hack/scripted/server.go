package scripted

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Request is a request that the server received.
type Request struct {
	Time          time.Time
	Authorization string
	Body          []byte
}

// Server answers chat completion requests, under any base path, from a script.
// It picks the step by the assistant messages in the request, so one server
// can serve many runs, also at once.
type Server struct {
	steps []Step

	mu       sync.Mutex
	latest   conversation
	lastBody []byte
	log      []entry
}

// entry is a request without the start of its body, which it shares with the
// request before it. Whole bodies would take quadratic space.
type entry struct {
	Request
	shared int
}

// New returns a server that replies with steps, in order.
func New(steps ...Step) *Server {
	return &Server{steps: steps}
}

// Requests returns the requests so far, refused ones included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := make([]Request, len(s.log))
	var body []byte
	for i, e := range s.log {
		body = slices.Concat(body[:e.shared], e.Body)
		requests[i] = e.Request
		requests[i].Body = body
	}
	return requests
}

// ServeHTTP streams the next step, or refuses the request with status 400.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrival := time.Now()
	if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/models") {
		fmt.Fprintf(w, `{"object":"list","data":[{"id":%q}]}`, Model)
		return
	}
	if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/chat/completions") {
		http.NotFound(w, r)
		return
	}
	var body bytes.Buffer
	body.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	if _, err := io.Copy(&body, r.Body); err != nil {
		refuse(w, err)
		return
	}
	c, err := s.receive(Request{arrival, r.Header.Get("Authorization"), body.Bytes()})
	if err != nil {
		refuse(w, err)
		return
	}
	step, err := s.next(c)
	if err != nil {
		refuse(w, err)
		return
	}
	stream(w, c, step)
}

// receive logs a request and returns its conversation.
func (s *Server) receive(r Request) (conversation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := entry{Request: r}
	if prefix := s.latest.prefix; bytes.HasPrefix(r.Body, prefix) && bytes.HasPrefix(s.lastBody, prefix) {
		e.shared = len(prefix)
	}
	e.Body = bytes.Clone(r.Body[e.shared:])
	s.log, s.lastBody = append(s.log, e), r.Body

	c, err := s.latest.read(r.Body)
	if err == nil {
		s.latest = c
	}
	return c, err
}

func (s *Server) next(c conversation) (Step, error) {
	if c.tools == 0 {
		return Say(Summary), nil
	}
	if c.step >= len(s.steps) {
		return Step{}, fmt.Errorf("the script has ended: there is no step %d", c.step+1)
	}
	step := s.steps[c.step]
	if step.Expect != "" {
		results := strings.Join(c.results, "\n")
		ok, err := regexp.MatchString(step.Expect, results)
		if err != nil {
			return Step{}, fmt.Errorf("step %d: %w", c.step+1, err)
		}
		if !ok {
			return Step{}, fmt.Errorf("step %d expects results that match `%s`, but got: %s", c.step+1, step.Expect, results)
		}
	}
	var latest string
	if len(c.results) > 0 {
		latest = c.results[len(c.results)-1]
	}
	step.Text = strings.ReplaceAll(step.Text, "{{result}}", latest)
	return step, nil
}

func refuse(w http.ResponseWriter, err error) {
	message, _ := json.Marshal("scripted: " + err.Error()) // a string always encodes
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(w, `{"error":{"type":"invalid_request_error","message":%s}}`, message)
}
