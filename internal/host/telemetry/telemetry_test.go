package telemetry

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"iflow/internal/shared/paths"
)

// record starts a recorder, gives it something of each signal, and closes it.
func record(t *testing.T, opts Options) (warning string) {
	t.Helper()
	opts.Redact, opts.Warn = func(text string) string { return text }, func(text string) { warning += text }
	r, err := Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	r.Begin(Setup{Model: "m"})
	r.Prompt("hello")(nil)
	r.Close()
	return warning
}

type silence chan struct{}

// RoundTrip heeds no deadline.
func (s silence) RoundTrip(*http.Request) (*http.Response, error) {
	<-s
	return nil, io.EOF
}

func TestSilentCollectorCostsUnderASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		collector, start := make(silence), time.Now()
		defer close(collector)
		warning := record(t, Options{Endpoint: "collector.invalid", HTTP: true, Client: &http.Client{Transport: collector}})
		if took := time.Since(start); took >= time.Second || !strings.Contains(warning, "did not answer in time") {
			t.Errorf("it took %v, and said %q", took, warning)
		}
	})
}

// The server stands in for both of Google's, and the dialer reaches nothing else.
func TestGoogleGetsATokenAndTheProject(t *testing.T) {
	var got sync.Map
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"access_token": "granted", "expires_in": 3600}`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "gcp.project_id") && strings.Contains(string(body), "us-central1") {
			got.Store(r.Host+r.URL.Path, r.Header.Get("Authorization")+" "+r.Header.Get("X-Goog-User-Project")+r.Header.Get("Other-Key"))
		}
	}))
	defer server.Close()
	client := server.Client()
	transport := client.Transport.(*http.Transport)
	transport.TLSClientConfig.ServerName = "example.com"
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	credentials := filepath.Join(t.TempDir(), "credentials.json")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", credentials)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Other-Key=secret")
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "")
	opts := Options{GoogleProject: "mine", Endpoint: "https://collector.invalid", Client: client}

	eventually(t, "a word on the missing credentials", func() bool { return strings.Contains(record(t, opts), "credentials.json") })
	if err := os.WriteFile(credentials, []byte(`{"type": "authorized_user", "refresh_token": "r", "token_uri": "https://oauth.invalid/token"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	eventually(t, "an export", func() bool { return record(t, opts) == "" })
	for _, signal := range []string{"traces", "metrics", "logs"} {
		if headers, _ := got.Load("telemetry.googleapis.com/v1/" + signal); headers != "Bearer granted mine" {
			t.Errorf("the %s came with %q", signal, headers)
		}
	}
}

// eventually tries again, since on a busy machine Close may give up first.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for range 20 {
		if happened() {
			return
		}
	}
	t.Fatalf("there was never %s", what)
}

func TestFileIsNotReachedThroughTheAgentsLink(t *testing.T) {
	workspace, outside := paths.Real(t.TempDir()), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(workspace, "logs")); err != nil {
		t.Skip(err)
	}
	file := filepath.Join(workspace, "logs", "out")
	if _, err := Start(Options{File: file, Workspace: []string{workspace}}); err == nil || !strings.Contains(err.Error(), "lies in the workspace") {
		t.Errorf("the link gives %v", err)
	}
	eventually(t, "an export", func() bool { return record(t, Options{File: file}) == "" })
	text, _ := os.ReadFile(filepath.Join(outside, "out"))
	for _, want := range []string{`"Name":"prompt"`, "iflow_cli.user_prompt", "iflow_cli.session.count"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("the file lacks %s:\n%s", want, text)
		}
	}
}
