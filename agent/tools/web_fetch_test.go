package tools_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
)

func TestWebFetch(t *testing.T) {
	mux := http.NewServeMux()
	site, other := httptest.NewServer(mux), httptest.NewServer(mux)
	defer site.Close()
	defer other.Close()
	page := func(path, kind, body string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			fmt.Fprint(w, body)
		})
	}
	page("/html", "text/html", `<nav>Menu</nav><script>run()</script><h1>Title</h1><a href="/next">on</a>`)
	page("/gbk", "text/html", "<meta charset=gbk>\xd6\xd0\xce\xc4")
	page("/json", "application/json", strings.Repeat(" ", 2000)+`{"a": "ü"}`)
	page("/zip", "application/zip", "PK\x03\x04\x00")
	page("/long", "text/plain", strings.Repeat("x", 6<<20))
	mux.Handle("/here", http.RedirectHandler("/html", http.StatusFound))
	mux.Handle("/there", http.RedirectHandler(other.URL+"/html", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))

	p := newProject(t, nil)
	for _, c := range []struct {
		args    args
		failure chat.Failure
		want    string
	}{
		{args{"url": site.URL + "/here"}, "", "/html ---\n# Title\n\n[on](" + site.URL + "/next)"},
		{args{"url": site.URL + "/gbk"}, "", "中文"},
		{args{"url": site.URL + "/json"}, "", `{"a": "ü"}`},
		{args{"url": site.URL + "/long"}, "", "set offset to 60000"},
		{args{"url": site.URL + "/long", "offset": 5<<20 - 1}, "", "---\nx\n[Only the first 5 MiB were fetched.]"},
		{args{"prompt": "Compare (" + site.URL + "/gbk) with " + site.URL + "/absent."}, "", "中文\n\nError: " + site.URL + "/absent: "},
		{args{"url": site.URL + "/zip"}, chat.Failed, "application/zip, not text"},
		{args{"url": site.URL + "/there"}, chat.Failed, "127.0.0.1 is not a public address"},
		{args{"url": site.URL + "/loop"}, chat.Failed, "more than 10 redirects"},
		{args{"url": "file:///README.md"}, chat.Failed, "not an http"},
		{args{"prompt": "no address"}, chat.BadArgs, "give a url"},
	} {
		if got := p.callWith(t.Context(), "web_fetch", c.args); got.Failure != c.failure || !strings.Contains(got.Text, c.want) {
			t.Errorf("%v: got %s %.300q, want %q", c.args, got.Failure, got.Text, c.want)
		}
	}
}
