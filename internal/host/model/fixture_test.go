package model

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"iflow/internal/shared/chat"
)

const testKey = "sk-test-0123456789"

// server is a loopback server that gives its answers in order, and then
// repeats the last.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	requests []received
	// pages answer the questions about the server.
	pages *http.ServeMux
}

type received struct {
	url, authorization, body string
}

func serve(t *testing.T, answers ...http.HandlerFunc) *server {
	t.Helper()
	s := &server{pages: http.NewServeMux()}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			s.pages.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		answer := answers[min(len(s.requests), len(answers)-1)]
		s.requests = append(s.requests, received{r.RequestURI, r.Header.Get("Authorization"), string(body)})
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) received() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// probe is a client that never sleeps, reaches only loopback addresses and
// notes what comes of its requests.
type probe struct {
	*Client
	shown   string
	notices []string
	waits   []time.Duration
	err     error // what mustFail got
}

func newProbe(t *testing.T, config Config) *probe {
	t.Helper()
	config.Model = cmp.Or(config.Model, "m")
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	p := &probe{Client: client}
	client.sleep = func(_ context.Context, d time.Duration) error {
		p.waits = append(p.waits, d)
		return nil
	}
	client.http.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
			return nil, fmt.Errorf("the test does not dial %s", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return p
}

func (s *server) probe(t *testing.T) *probe {
	t.Helper()
	return newProbe(t, Config{BaseURL: s.URL + "/v1", APIKey: testKey})
}

var testBrief = chat.Brief{System: "Work.", Tools: []chat.Tool{{Name: "f", Parameters: []byte("{}")}}}

func (p *probe) send(ctx context.Context, brief chat.Brief, messages ...chat.Message) (Response, error) {
	return p.Complete(ctx, Request{
		Brief:    brief,
		Messages: append([]chat.Message{{Role: chat.User, Text: "go"}}, messages...),
		OnText:   func(s string) { p.shown += s },
		OnNotice: func(s string) { p.notices = append(p.notices, s) },
	})
}

func (p *probe) mustSend(t *testing.T, messages ...chat.Message) Response {
	t.Helper()
	res, err := p.send(t.Context(), testBrief, messages...)
	if err != nil {
		t.Fatal(err)
	}
	return res
}

func (p *probe) mustFail(t *testing.T, want string) {
	t.Helper()
	res, err := p.send(t.Context(), testBrief)
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "\nhint: ") || len(res.Message.Calls) > 0 {
		t.Fatalf("got %+v and error %v, want an error with %q and a hint", res, err, want)
	}
	p.err = err
}

func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func ok(body string) http.HandlerFunc { return answer(http.StatusOK, body) }

// then sends body at once, and goes on with rest.
func then(body string, rest http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, body)
		w.(http.Flusher).Flush()
		rest(w, r)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

const done = "data: [DONE]\n\n"

func event(data string) string { return "data: " + data + "\n\n" }

func deltaOf(fields string) string { return event(`{"choices":[{"delta":{` + fields + `}}]}`) }

func textOf(s string) string { return deltaOf(fmt.Sprintf(`"content":%q`, s)) }

// callOf returns a delta of one call. Its fields end in a comma if there are any.
func callOf(fields, name, args string) string {
	return deltaOf(fmt.Sprintf(`"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]`, fields, name, args))
}

func finish(reason string) string {
	return event(`{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`)
}

var hello = ok(textOf("hello") + finish("stop") + done)
