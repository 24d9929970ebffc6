package headless

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"iflow/internal/host/model"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/chat"
)

// escape is in every piece of text that the model or the sandbox controls.
const escape = "\x1b]0;title\a"

var (
	good   = chat.Call{ID: "a" + escape, Name: "read_file", Args: `{"file_path": "a"}`}
	broken = chat.Call{ID: "b", Name: "fly" + escape, Args: `{"to":` + escape}
	events = []session.Event{
		session.Started{SessionID: "id", Model: "m"},
		session.Prompted{Text: "go"},
		session.Said{Text: "Looking."},
		session.Replied{Text: "Looking."},
		session.ToolStarted{Call: good, Subject: "a" + escape},
		session.ToolFinished{Call: good, Result: chat.Result{Text: "<one>" + escape}},
		session.ToolStarted{Call: broken},
		session.ToolFinished{Call: broken, Result: chat.Result{Text: "No such\ntool." + escape, Failure: chat.UnknownTool}},
		session.Compressed{Before: 9, After: 3},
		session.Notice{Text: "slow" + escape},
		session.Said{Text: "It is " + escape},
		session.Said{Text: "one."},
		session.Replied{Text: "It is " + escape + "one."},
	}
	stats = session.Stats{
		Duration: time.Second, Requests: 3, FailedRequests: 1, Latency: 70 * time.Millisecond,
		Usage: model.Usage{Prompt: 100, Cached: 60, Completion: 20, Reasoning: 5},
		Cost:  0.0125, LinesAdded: 4, LinesRemoved: 2,
		Tools: map[string]session.ToolStats{
			good.Name:   {Calls: 1, Allowed: 1, Duration: 8 * time.Millisecond},
			broken.Name: {Calls: 1, Failed: 1},
		},
	}
	timestamp = regexp.MustCompile(`,"timestamp":"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"`)
)

// render returns the output with json compacted, and T for each timestamp.
func render(t *testing.T, name string, events []session.Event, stats session.Stats, failure *Failure) (stdout, stderr string) {
	t.Helper()
	format, err := ParseFormat(name)
	if err != nil {
		t.Fatal(err)
	}
	var out, errOut, compact bytes.Buffer
	p := New(format, &out, &errOut)
	for _, e := range events {
		p.Show(e)
	}
	if err := p.Finish(task.Outcome{Stats: stats}, failure); err != nil {
		t.Fatal(err)
	}
	if format == JSON && json.Compact(&compact, out.Bytes()) == nil {
		out = compact
	}
	return timestamp.ReplaceAllString(out.String(), ",T"), errOut.String()
}

func TestFormats(t *testing.T) {
	const (
		warning  = "iflow: warning: slow\niflow: model: 100 tokens in (60 cached), 20 out, $0.0125\n"
		none     = `{"accept":0,"reject":0,"modify":0,"auto_accept":0}`
		accepted = `{"accept":0,"reject":0,"modify":0,"auto_accept":1}`
		tokens   = `"total_tokens":120,"input_tokens":100,"output_tokens":20,"cached":60,"input":40`
	)
	tests := []struct{ format, stdout, stderr string }{
		{"text", "Looking.\nIt is one.\n",
			"> read_file a\n> fly\n! fly: No such tool.\ncompressed the history from about 9 tokens to 3\n" + warning},
		{"json", `{"session_id":"id","response":"It is one.","stats":{"models":{"m":{` +
			`"api":{"totalRequests":3,"totalErrors":1,"totalLatencyMs":70},` +
			`"tokens":{"input":40,"prompt":100,"candidates":15,"total":120,"cached":60,"thoughts":5,"tool":0},"roles":{}}},` +
			`"tools":{"totalCalls":2,"totalSuccess":1,"totalFail":1,"totalDurationMs":8,"totalDecisions":` + accepted + `,"byName":{` +
			`"fly":{"count":1,"success":0,"fail":1,"durationMs":0,"decisions":` + none + `},` +
			`"read_file":{"count":1,"success":1,"fail":0,"durationMs":8,"decisions":` + accepted + `}}},` +
			`"files":{"totalLinesAdded":4,"totalLinesRemoved":2},"cost":0.0125},"warnings":["slow"]}`, warning},
		{"stream-json", `{"type":"init",T,"session_id":"id","model":"m"}
{"type":"message",T,"role":"user","content":"go"}
{"type":"message",T,"role":"assistant","content":"Looking.","delta":true}
{"type":"tool_use",T,"tool_name":"read_file","tool_id":"a","parameters":{"file_path":"a"}}
{"type":"tool_result",T,"tool_id":"a","status":"success","output":"<one>"}
{"type":"tool_use",T,"tool_name":"fly","tool_id":"b","parameters":{}}
{"type":"tool_result",T,"tool_id":"b","status":"error","output":"No such\ntool.","error":{"type":"tool_not_registered","message":"No such\ntool."}}
{"type":"error",T,"severity":"warning","message":"slow"}
{"type":"message",T,"role":"assistant","content":"It is ","delta":true}
{"type":"message",T,"role":"assistant","content":"one.","delta":true}
{"type":"result",T,"status":"success","stats":{` + tokens + `,"duration_ms":1000,"tool_calls":2,"models":{"m":{` + tokens + `}},"cost":0.0125}}` + "\n", warning},
	}
	for _, tt := range tests {
		stdout, stderr := render(t, tt.format, events, stats, nil)
		if diff := cmp.Diff([]string{tt.stdout, tt.stderr}, []string{stdout, stderr}); diff != "" {
			t.Errorf("%s: %s", tt.format, diff)
		}
	}
}

func TestFailureBeforeAnySession(t *testing.T) {
	const failure = `"error":{"type":"Auth","message":"no key","code":41}`
	for format, want := range map[string]string{
		"text": "",
		"json": "{" + failure + "}",
		"stream-json": `{"type":"result",T,"status":"error",` + failure + `,"stats":{"total_tokens":0,"input_tokens":0,` +
			`"output_tokens":0,"cached":0,"input":0,"duration_ms":0,"tool_calls":0,"models":{}}}` + "\n",
	} {
		stdout, stderr := render(t, format, nil, session.Stats{}, &Failure{"Auth", "no key" + escape, 41})
		if stdout != want || stderr != "iflow: no key\n" {
			t.Errorf("%s: stdout %q, stderr %q", format, stdout, stderr)
		}
	}
}

func TestTextStreamsAndAWarningLeavesItWhole(t *testing.T) {
	var stdout, stderr strings.Builder
	p := New(Text, &stdout, &stderr)
	p.Show(session.Said{Text: "Hal"})
	p.Warn("retrying")
	p.Show(session.Said{Text: "f"})
	if stdout.String() != "Half" || stderr.String() != "\niflow: warning: retrying\n" {
		t.Errorf("stdout %q, stderr %q", &stdout, &stderr)
	}
}

func TestLostOutputIsAnError(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	for _, format := range []Format{Text, JSON, StreamJSON} {
		p := New(format, w, io.Discard)
		p.Show(session.Said{Text: "hi"})
		if err := p.Finish(task.Outcome{}, nil); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", formatNames[format], err)
		}
	}
}

func TestUnknownFormat(t *testing.T) {
	if _, err := ParseFormat("xml"); err == nil || !strings.Contains(err.Error(), "stream-json") {
		t.Errorf("got %v", err)
	}
}
