//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"iflow/hack/scripted"
)

func TestFetchPassesTheGateAtEveryRedirect(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	var visits atomic.Int32
	end := httptest.NewServer(http.HandlerFunc(func(res http.ResponseWriter, _ *http.Request) {
		visits.Add(1)
		fmt.Fprint(res, "<html><h1>Arrived</h1></html>")
	}))
	defer end.Close()
	start := httptest.NewServer(http.RedirectHandler(end.URL, http.StatusFound))
	defer start.Close()
	w.model(scripted.Tool("web_fetch", `{"prompt": "Summarize `+start.URL+`."}`), scripted.Say("{{result}}"))
	allow := func(s *httptest.Server) string { return "--allow-host=" + s.Listener.Addr().String() }

	w.run(allow(start), "-p", "go").exits(0).prints("403.*--allow-host " + end.Listener.Addr().String())
	if visits.Load() != 0 {
		t.Error("the redirect was followed to a host that is not allowed")
	}
	w.run(allow(start), allow(end), "-p", "go").exits(0).prints("^# Arrived")
	w.run("--sandbox=false", "-p", "go").exits(0).prints("fetching a page needs approval")
}

func TestSearchIsMadeByTheHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	service := httptest.NewServer(http.HandlerFunc(func(res http.ResponseWriter, req *http.Request) {
		fmt.Fprintf(res, `{"web": {"results": [{"title": %q, "description": %q}]}}`, req.FormValue("q"), req.Header.Get("X-Subscription-Token"))
	}))
	defer service.Close()
	search := []scripted.Step{scripted.Tool("google_web_search", `{"query": "a&b=c"}`), scripted.Say("{{result}}")}

	w.setenv("IFLOW_SEARCH_API_KEY=search-key-5b1e9d3c")
	model := w.model(search...)
	w.run("-p", "go").exits(0).prints("no tool named")
	wantAddons(t, model, "")

	w.setenv("IFLOW_SEARCH_PROVIDER=brave", "IFLOW_SEARCH_URL="+service.URL)
	model = w.model(search...)
	w.run("-p", "go").exits(0).prints(`^1. a&b=c\n\n\[redacted\]`)
	wantAddons(t, model, "web_search")

	w.setenv("IFLOW_EXCLUDE_TOOLS=WebSearchTool")
	model = w.model(search...)
	w.run("-p", "go").exits(0).prints("denied")
	wantAddons(t, model, "")
}
