package websearch

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestProviders(t *testing.T) {
	const flat = `{"results": [{"title": "T", "url": "U", "content": "a & b"}]}`
	for provider, c := range map[Provider]struct{ request, reply string }{
		SearXNG: {"GET format=json&q=x%26y=z", flat},
		Tavily:  {`POST Bearer key{"query":"x\u0026y=z","max_results":10}`, flat},
		Brave:   {"GET count=10&q=x%26y=z&text_decorations=falsekey", `{"web": {"results": [{"title": "T", "url": "U", "description": "a &amp; b"}]}}`},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			got := r.Method + " " + strings.ReplaceAll(r.URL.RawQuery, "%3D", "=") + r.Header.Get("Authorization") + r.Header.Get("X-Subscription-Token") + string(body)
			if got != c.request {
				w.WriteHeader(http.StatusForbidden)
			}
			fmt.Fprint(w, c.reply)
		}))
		defer server.Close()
		service, err := New(provider, server.URL, "key")
		if err != nil {
			t.Fatal(err)
		}
		if got, err := service.Search(t.Context(), server.Client(), "x&y=z"); got != "1. T\nU\na & b" {
			t.Errorf("%s: got %q, %v", provider, got, err)
		}
		if _, err := service.Search(t.Context(), server.Client(), "other"); !strings.Contains(fmt.Sprint(err), "403 Forbidden\nhint: ") {
			t.Errorf("%s, refusing: %v", provider, err)
		}
	}
}

func TestKeyGoesOnlyToItsService(t *testing.T) {
	for _, c := range []struct {
		provider           Provider
		address, key, want string
	}{
		{"", "", "sk-other", "none"},
		{"", "", "tvly-1", "api.tavily.com"},
		{"", "http://localhost", "tvly-1", "set searchProvider"},
		{Brave, "", "", "needs a key"},
		{SearXNG, "", "", "needs an http"},
	} {
		got := "none"
		if service, err := New(c.provider, c.address, c.key); err != nil {
			got = err.Error()
		} else if service != nil {
			got = service.endpoint.Host
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
