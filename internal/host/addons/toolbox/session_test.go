package toolbox

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"iflow/internal/host/config"
	"iflow/internal/host/notice"
)

// reaching returns a started toolbox whose one server is remote.
func reaching(t *testing.T, server http.Handler, warn func(string)) *Toolbox {
	remote := httptest.NewServer(server)
	t.Cleanup(remote.Close)
	cfg, err := config.Load(config.Options{Dir: t.TempDir(), Environ: []string{"HOME=" + t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	cfg.Addons.MCPServers = map[string]config.MCPServer{"s": {HTTPURL: remote.URL}}
	box := New(Options{Config: cfg, Notices: notice.New(cfg.Redact, warn)})
	t.Cleanup(box.Close)
	box.Start(nil)
	return box
}

func TestACallOutlivesTheServersRestart(t *testing.T) {
	var runs atomic.Int32
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	server.AddTool(&sdk.Tool{Name: "count", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprint(runs.Add(1))}}}, nil
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	var latest, forgotten atomic.Value
	box := reaching(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get("Mcp-Session-Id")
		if latest.Store(id); id != forgotten.Load() {
			handler.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"Session not found"}}`)
	}), func(text string) { t.Errorf("warned: %s", text) })
	for _, want := range []string{"1", "2", "3"} {
		if got, err := box.Addons(t.Context())[0].Run(t.Context(), json.RawMessage("{}")); err != nil || got.Text != want {
			t.Fatalf("got %q, want %s; %v", got.Text, want, err)
		}
		if latest.Load() == "" {
			t.Fatal("the server keeps no session")
		}
		forgotten.Store(latest.Load())
	}
}

func TestTheUserHearsOfAListThatIsCut(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "long"}, nil)
	for i := range 1001 {
		server.AddPrompt(&sdk.Prompt{Name: fmt.Sprint("p", i)}, nil)
	}
	var warned []string
	box := reaching(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil), func(text string) { warned = append(warned, text) })
	if box.Describe(t.Context(), false); len(warned) != 1 || warned[0] != "MCP server s: it has more than 1000 prompts, and the rest are left out" {
		t.Errorf("got %q", warned)
	}
}
