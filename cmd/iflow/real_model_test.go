//go:build linux && slow

package main

// These tests need the server of hack/model:
//
//	hack/model install && hack/model start && eval "$(hack/model env)"
//	go test -tags slow ./cmd/iflow -run SlowRealModel

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var record = flag.Bool("record", false, "Save the real model's replies in internal/host/model/testdata/recorded.")

// traffic is the posts that have passed to the real server, and its replies.
type traffic struct {
	mu      sync.Mutex
	paths   []string
	replies [][]byte
}

// realModel points iflow at the real server, through a proxy that takes notes.
func (w *world) realModel() *traffic {
	base, err := url.Parse(os.Getenv("IFLOW_TEST_MODEL_URL"))
	if err != nil || base.Host == "" {
		skipMissing(w.t, "a real model; see hack/model")
	}
	seen := new(traffic)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: base.Scheme, Host: base.Host})
	proxy.ModifyResponse = func(res *http.Response) error {
		if res.Request.Method != http.MethodPost {
			return nil
		}
		defer res.Body.Close()
		body, err := io.ReadAll(res.Body)
		res.Body = io.NopCloser(bytes.NewReader(body))
		seen.mu.Lock()
		defer seen.mu.Unlock()
		seen.paths, seen.replies = append(seen.paths, res.Request.URL.Path), append(seen.replies, body)
		return err
	}
	server := httptest.NewServer(proxy)
	w.t.Cleanup(server.Close)
	w.setenv("IFLOW_BASE_URL="+server.URL+base.Path, "IFLOW_MODEL_NAME=SmolLM2-1.7B-Instruct")
	return seen
}

// The model can learn the word only from the result of its own call.
func TestSlowRealModelOverEachProtocol(t *testing.T) {
	const word = "marmalade"
	w := newWorld(t, local) // one for all, so that the server can keep the prompt
	w.write("word.txt", "The word is "+word+".\n")
	for protocol, path := range map[string]string{"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"} {
		t.Run(protocol, func(t *testing.T) {
			w.t = t
			seen := w.realModel()
			w.setenv("IFLOW_MODEL_PROTOCOL=" + protocol)
			r := w.run("--yolo", "--max-turns", "4", "-o", "json", "-p", "Read the file word.txt, and tell me what the word is.").exits(0)
			var doc struct {
				Response string
				Stats    struct {
					Models map[string]struct{ Tokens struct{ Prompt int } }
					Tools  struct{ TotalSuccess int }
				}
			}
			must(t, json.Unmarshal([]byte(r.stdout), &doc))
			r.check(doc.Stats.Tools.TotalSuccess > 0 && strings.Contains(doc.Response, word), "want a call, and then the word")
			for _, got := range seen.paths {
				r.check(got == path, "a request went to %s", got)
			}
			// Each request holds the first, so their mean is a bound on it.
			mean := doc.Stats.Models["SmolLM2-1.7B-Instruct"].Tokens.Prompt / len(seen.replies)
			r.check(mean > 0 && mean <= 1500, "by the server's count a request has %d tokens, want at most 1,500", mean)
			if *record {
				dir := filepath.Join("..", "..", "internal", "host", "model", "testdata", "recorded")
				must(t, os.MkdirAll(dir, 0o755))
				for i, reply := range seen.replies {
					must(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.sse", protocol, i+1)), reply, 0o644))
				}
			}
		})
	}
}
