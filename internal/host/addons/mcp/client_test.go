package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

var options = Options{Timeout: time.Minute}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newServer(tools ...string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{PageSize: 2})
	for _, name := range tools {
		addTool(server, name, func(context.Context) *sdk.CallToolResult { return &sdk.CallToolResult{} })
	}
	return server
}

func addTool(server *sdk.Server, name string, run func(context.Context) *sdk.CallToolResult) {
	server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return run(ctx), nil })
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

func overStdio(t *testing.T, server *sdk.Server) *Client {
	run := func(ctx context.Context, stdin io.Reader, stdout, _ io.Writer) (int, error) {
		return 0, server.Run(ctx, &sdk.IOTransport{Reader: stdin.(io.ReadCloser), Writer: unclosed{stdout}})
	}
	return must(Start(t.Context(), run, func(line string) { t.Errorf("noise: %s", line) }, options))
}

func handlerOf(server *sdk.Server) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func remoteAt(t *testing.T, address string) Remote {
	return Remote{URL: address, Client: &http.Client{Transport: &http.Transport{}}, TokenFile: t.TempDir() + "/token.json"}
}

func toolNames(t *testing.T, c *Client) (names string) {
	for _, tool := range must(c.Tools(t.Context())) {
		names += tool.Name
	}
	return names
}

func TestListsArePagedAndChange(t *testing.T) {
	server := newServer("a", "b", "c", "d", "e")
	c := overStdio(t, server)
	if got := toolNames(t, c); got != "abcde" {
		t.Fatalf("tools: %s", got)
	}
	server.RemoveTools("b")
	for deadline := time.Now().Add(time.Minute); toolNames(t, c) != "acde"; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the change was not noticed")
		}
	}
}

func TestPagesShareOneLimit(t *testing.T) {
	server := newServer()
	for i := range 17 {
		server.AddTool(&sdk.Tool{Name: fmt.Sprint("t", i), Description: strings.Repeat("x", 1<<20), InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	}
	if _, err := overStdio(t, server).Tools(t.Context()); err == nil || !strings.Contains(err.Error(), "list takes more than 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestALongListIsCutWithAWarning(t *testing.T) {
	for count, want := range map[int]string{maxListed: "", maxListed + 1: "it has more than 1000 prompts, and the rest are left out"} {
		server := sdk.NewServer(&sdk.Implementation{Name: "long"}, nil)
		for i := range count {
			server.AddPrompt(&sdk.Prompt{Name: fmt.Sprint("p", i)}, nil)
		}
		c, warned := overStdio(t, server), ""
		c.warn = func(text string) { warned += text }
		if got := len(must(c.Prompts(t.Context()))); got != maxListed || warned != want {
			t.Errorf("of %d, got %d and the warning %q", count, got, warned)
		}
	}
}

func TestCancellingReachesTheServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server, stopped := newServer("quick"), make(chan struct{})
	addTool(server, "slow", func(ctx context.Context) *sdk.CallToolResult {
		cancel()
		<-ctx.Done()
		close(stopped)
		return &sdk.CallToolResult{}
	})
	c := overStdio(t, server)
	if _, err := c.Call(ctx, "slow", json.RawMessage("{}")); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	<-stopped
	if _, err := c.Call(t.Context(), "quick", json.RawMessage("{}")); err != nil {
		t.Errorf("the next call: %v", err)
	}
}

func TestOversizedMessage(t *testing.T) {
	for size, want := range map[int]string{1 << 20: "<nil>", maxMessageBytes: "more than 16 MiB"} {
		server := newServer()
		addTool(server, "big", func(context.Context) *sdk.CallToolResult {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: strings.Repeat("x", size)}}}
		})
		if _, err := overStdio(t, server).Call(t.Context(), "big", json.RawMessage("{}")); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%d bytes: got %v, want %s", size, err, want)
		}
	}
}

func TestImagesAreJudgedByTheirBytes(t *testing.T) {
	var out rendering
	out.add(&sdk.ImageContent{MIMEType: "image/jpeg", Data: []byte("\x89PNG\r\n\x1a\n")})
	out.add(&sdk.ImageContent{MIMEType: "image/png", Data: []byte{0, 1}})
	got := out.result()
	if len(got.Images) != 1 || got.Images[0].MediaType != "image/png" || got.Text != "[Image 1]\n[2 bytes of image/png are left out.]" {
		t.Errorf("got %+v", got)
	}
}

func TestPromptArguments(t *testing.T) {
	p := Prompt{arguments: []*sdk.PromptArgument{{Name: "a", Required: true}, {Name: "b"}}}
	for words, want := range map[string]map[string]string{
		"1": {"a": "1"}, "1 2 3": {"a": "1", "b": "2 3"}, "--a=1 2": {"a": "1", "b": "2"}, "--b=2": nil, "--a=1 --b=2 3": nil,
	} {
		if got, err := p.bind(strings.Fields(words)); !maps.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %v, %v", words, got, err)
		}
	}
}

func TestHeadersStayWithTheirServer(t *testing.T) {
	var visits atomic.Int32
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	mux := http.NewServeMux()
	mux.Handle("/mcp", handlerOf(newServer("a")))
	mux.Handle("/moved", http.RedirectHandler("/mcp", http.StatusTemporaryRedirect))
	mux.Handle("/away", http.RedirectHandler(other, http.StatusTemporaryRedirect))
	address := serve(t, mux)

	if got := toolNames(t, must(Dial(t.Context(), remoteAt(t, address+"/moved"), options))); got != "a" {
		t.Errorf("after a redirect within the server: %q", got)
	}
	_, err := Dial(t.Context(), remoteAt(t, address+"/away?token=hunter2"), options)
	if text := fmt.Sprint(err); visits.Load() != 0 || !strings.Contains(text, "another server") || strings.Contains(text, "hunter2") {
		t.Errorf("%d requests went elsewhere: %v", visits.Load(), err)
	}
}

func TestStructuredContentIsGivenOnce(t *testing.T) {
	for _, c := range [][3]string{
		{"Found 2 rows.", `{"rows":[1,2]}`, "Found 2 rows.\n" + `{"rows":[1,2]}`},
		{`{"a": 1, "b": 2}`, `{"b":2,"a":1}`, `{"a": 1, "b": 2}`},
		{"some text", `{"result":"some text"}`, "some text"},
	} {
		server := newServer()
		addTool(server, "a", func(context.Context) *sdk.CallToolResult {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: c[0]}}, StructuredContent: json.RawMessage(c[1])}
		})
		if got := must(overStdio(t, server).Call(t.Context(), "a", nil)).Text; got != c[2] {
			t.Errorf("got %q, want %q", got, c[2])
		}
	}
}
