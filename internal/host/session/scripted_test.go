package session

import (
	"bytes"
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"iflow/agent"
	"iflow/hack/scripted"
	"iflow/internal/host/model"
	"iflow/internal/shared/chat"
)

// overHTTP returns a session with a real client for server, and a real agent.
func overHTTP(t testing.TB, opts Options, server *scripted.Server) (*fixture, work) {
	t.Helper()
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	client, err := model.New(model.Config{BaseURL: listener.URL, Model: scripted.Model})
	if err != nil {
		t.Fatal(err)
	}
	opts.Model = client
	setting := chat.Setting{Dir: t.TempDir()}
	return newFixture(opts), func(ctx context.Context, host agent.Host, prompt string) error {
		a := agent.New(host, setting, os.Environ())
		defer a.Close()
		return a.Run(ctx, prompt)
	}
}

func TestEachRequestExtendsTheLast(t *testing.T) {
	server := scripted.New(
		scripted.Tool("write_file", `{"file_path":"a.txt","content":"hello"}`),
		scripted.Tool("read_file", `{"file_path":`),
		scripted.Tool("read_file", `{"file_path":"a.txt"}`).Expecting("not run"),
		scripted.Say("It says {{result}}."),
		scripted.Say("Still {{result}}."),
	)
	f, work := overHTTP(t, yolo, server)
	f.mustRun(t, "go", work)
	f.mustRun(t, "again, with a new agent", work)
	if got := eventsOf[Replied](f)[4].Text; got != "Still hello." {
		t.Errorf("the answer is %q", got)
	}
	requests := server.Requests()
	for i, r := range requests[1:] {
		if !bytes.HasPrefix(r.Body, bytes.TrimSuffix(requests[i].Body, []byte("]}\n"))) {
			t.Errorf("request %d does not begin with the one before", i+2)
		}
	}
}

func TestCompressedHistoryPassesAStrictServer(t *testing.T) {
	var steps []scripted.Step
	for i := range 20 {
		steps = append(steps, scripted.Tool("write_file", fmt.Sprintf(`{"file_path":"%d.txt","content":%q}`, i, filler(1000))))
	}
	server := scripted.New(append(steps, scripted.Say("done"))...)
	f, work := overHTTP(t, yolo, server)
	f.withContext(12_000)
	f.mustRun(t, "go", work)
	requests := server.Requests()
	if last := string(requests[len(requests)-1].Body); !strings.Contains(last, scripted.Summary) || f.Stats().AllTools().Calls != 20 {
		t.Errorf("%d calls, and the last request is %.200s", f.Stats().AllTools().Calls, last)
	}
}

// BenchmarkCall measures one shell call, from the model's reply to its next, in
// runs of several lengths. It includes the server but not the link.
func BenchmarkCall(b *testing.B) {
	for _, calls := range []int{50, 500} {
		b.Run(fmt.Sprint(calls), func(b *testing.B) {
			var steps []scripted.Step
			for i := range calls {
				steps = append(steps, scripted.Shell(fmt.Sprint("echo ", i)))
			}
			for b.Loop() {
				f, work := overHTTP(b, yolo, scripted.New(append(steps, scripted.Say("done"))...))
				f.mustRun(b, "go", work)
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*calls), "ms/call")
		})
	}
}
