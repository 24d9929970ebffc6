package model

import (
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"iflow/internal/shared/chat"
)

func TestText(t *testing.T) {
	const hi = `{"choices":[{"delta":{"content":"hi"}}]}`
	long := strings.Repeat("x", 1<<20)
	tests := []struct{ name, body, text, reasoning string }{
		{"reasoning_content", deltaOf(`"reasoning_content":"hm"`) + textOf("hi") + done, "hi", "hm"},
		{"reasoning", deltaOf(`"reasoning":"hm"`) + textOf("hi") + done, "hi", "hm"},
		{"both reasoning fields", deltaOf(`"reasoning":"hm","reasoning_content":"hm"`) + textOf("hi") + done, "hi", "hm"},
		{"leading think block", textOf("<thi") + textOf("nk>hm</th") + textOf("ink>\n\nhi") + done, "hi", ""},
		{"later think block", textOf("use <think>x</think>") + done, "use <think>x</think>", ""},
		{"nulls and blanks", deltaOf(`"role":"assistant"`) + deltaOf(`"content":null,"tool_calls":[]`) + textOf("a") + textOf(" ") + textOf("b") + done, "a b", ""},
		{"content in parts", deltaOf(`"content":[{"type":"text","text":"hi"}]`) + done, "hi", ""},
		{"no blank line after DONE", event(hi) + "data: [DONE]", "hi", ""},
		{"no DONE", event(hi) + finish("stop"), "hi", ""},
		{"keep-alives", ": ping\n\n" + event(hi) + ":\n\n" + done, "hi", ""},
		{"CRLF", strings.ReplaceAll(event(hi)+done, "\n", "\r\n"), "hi", ""},
		{"no space", "data:" + hi + "\n\ndata:[DONE]\n\n", "hi", ""},
		{"data on several lines", "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\n\n" + done, "hi", ""},
		{"huge line", textOf(long) + done, long, ""},
		{"not streamed", `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}`, "hi", ""},
		{"mentions the call tag", textOf("Qwen writes <tool_call> first.") + done, "Qwen writes <tool_call> first.", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			p := serve(t, ok(tt.body)).probe(t)
			m := p.mustSend(t).Message
			if m.Text != tt.text || p.shown != tt.text || m.Reasoning != tt.reasoning || m.Calls != nil {
				t.Errorf("text %.80q, shown %.80q, reasoning %q, calls %v", m.Text, p.shown, m.Reasoning, m.Calls)
			}
		})
	}
}

func TestTextIsShownBeforeTheReplyEnds(t *testing.T) {
	seen := make(chan struct{})
	p := serve(t, then(textOf("first"), func(w http.ResponseWriter, r *http.Request) {
		<-seen
		ok(done)(w, r)
	})).probe(t)
	res, err := p.Complete(t.Context(), Request{OnText: func(string) { close(seen) }})
	if err != nil || res.Message.Text != "first" {
		t.Errorf("got %+v, %v", res, err)
	}
}

func TestThinkFilterIgnoresHowTextIsSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for text, want := range map[string]string{" <think>a</b></think>\nx </think>": "x </think>", "<thin": "<thin", " <b>": " <b>"} {
		for range 100 {
			var f thinkFilter
			var got string
			for rest := text; rest != ""; {
				n := 1 + random.IntN(len(rest))
				got, rest = got+f.write(rest[:n]), rest[n:]
			}
			if got += f.flush(); got != want {
				t.Fatalf("%q became %q, want %q", text, got, want)
			}
		}
	}
}

func TestCalls(t *testing.T) {
	two := []chat.Call{{ID: "a", Name: "f", Args: `{"x":1}`}, {ID: "b", Name: "g", Args: `{"y":2}`}}
	const a, b = `"index":0,"id":"a",`, `"index":1,"id":"b",`
	tests := []struct {
		name, body string
		want       []chat.Call
	}{
		{"interleaved", callOf(a, "f", `{"x"`) + callOf(b, "g", `{"y"`) + callOf(`"index":0,`, "", `:1}`) + callOf(`"index":1,`, "", `:2}`), two},
		{"no index", callOf(`"id":"a",`, "f", `{"x"`) + callOf(`"id":"b",`, "g", `{"y"`) + callOf("", "", `:2}`) + callOf(`"id":"a",`, "", `:1}`), two},
		{"index always 0", callOf(a, "f", `{"x":1}`) + callOf(`"index":0,"id":"b",`, "g", `{"y"`) + callOf(`"index":0,`, "", `:2}`), two},
		{"empty id and repeated name", callOf(a, "f", `{"x"`) + callOf(`"index":0,"id":"",`, "f", `:`) + callOf(`"index":0,"id":null,`, "", `1}`), two[:1]},
		{"finish reason stop", callOf(a, "f", `{"x":1}`) + finish("stop"), two[:1]},
		{"arguments as an object", deltaOf(`"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"x":1}}}]`), two[:1]},
		{"no arguments", callOf(a, "f", ""), []chat.Call{{ID: "a", Name: "f", Args: "{}"}}},
		{"broken arguments are not mended", callOf(a, "f", `{"x":`), []chat.Call{{ID: "a", Name: "f", Args: `{"x":`}}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if diff := cmp.Diff(tt.want, serve(t, ok(tt.body+done)).probe(t).mustSend(t).Message.Calls); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestCallsGetDistinctIDs(t *testing.T) {
	for _, body := range []string{
		callOf("", "f", `{"x":1}`) + callOf("", "f", `{"x":2}`),
		callOf(`"index":0,"id":"a",`, "f", `{"x":1}`) + callOf(`"index":1,"id":"a",`, "f", `{"x":2}`),
		callOf(`"index":0,"id":"a",`, "f", `{"x":1}`) + callOf(`"index":0,`, "", `{"x":2}`),
		callOf(`"index":0,"id":"a",`, "f", "{}") + callOf(`"index":1,"id":"b",`, "f", "{}"),
	} {
		calls := serve(t, ok(body+done)).probe(t).mustSend(t).Message.Calls
		if len(calls) != 2 || calls[0].ID == "" || calls[1].ID == "" || calls[0].ID == calls[1].ID {
			t.Errorf("got %+v", calls)
		}
	}
}

func TestOutputLimitWithholdsCalls(t *testing.T) {
	res := serve(t, ok(textOf("hi")+callOf("", "f", "{}")+finish("length")+done)).probe(t).mustSend(t)
	if !res.Truncated || res.LostCalls != 1 || res.Message.Calls != nil || res.Message.Text != "hi" {
		t.Errorf("got %+v", res)
	}
}

func TestDroppedStreamYieldsNoCall(t *testing.T) {
	body := callOf(`"index":0,"id":"a",`, "f", `{"x":1}`) + callOf(`"index":1,"id":"b",`, "f", `{"y"`) + callOf(`"index":1,`, "", `:2}`) + finish("tool_calls")
	whole := len(strings.TrimSpace(body))
	for cut := range len(body) + 1 {
		r := &reply{show: func(string) {}}
		if f := r.read(chatDecoder{r}, strings.NewReader(body[:cut]), func() {}); (f == nil) != (cut >= whole) {
			t.Fatalf("after %d of %d bytes, the fault is %+v", cut, whole, f)
		}
	}

	dropped := then(body[:len(body)/2], hangUp)
	serve(t, dropped).probe(t).mustFail(t, "after 3 attempts")
	if calls := serve(t, dropped, ok(body)).probe(t).mustSend(t).Message.Calls; len(calls) != 2 || calls[1].Args != `{"y":2}` {
		t.Errorf("the retry gave %+v", calls)
	}
}

func TestUsage(t *testing.T) {
	usage := func(fields string) string { return event(`{"choices":[],"usage":{` + fields + `}}`) }
	const counts = `"prompt_tokens":100,"completion_tokens":20`
	tests := []struct {
		name, tail string
		want       Usage
	}{
		{"after the finish", usage(counts + `,"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":5}`), Usage{Prompt: 100, Cached: 60, Completion: 20, Reasoning: 5}},
		{"repeated", usage(`"prompt_tokens":100,"completion_tokens":1`) + usage(counts), Usage{Prompt: 100, Completion: 20}},
		{"cache hits", usage(counts + `,"prompt_cache_hit_tokens":7`), Usage{Prompt: 100, Cached: 7, Completion: 20}},
		{"thoughts in the total alone", usage(counts + `,"total_tokens":150`), Usage{Prompt: 100, Completion: 50, Reasoning: 30}},
		{"absent", "", Usage{Prompt: 6, Completion: 6}},
	}
	for _, tt := range tests {
		if got := serve(t, ok(textOf("12345678")+finish("stop")+tt.tail+done)).probe(t).mustSend(t).Usage; got != tt.want {
			t.Errorf("%s: got %+v, want %+v", tt.name, got, tt.want)
		}
	}
}

func TestWarnsOnceOfATruncatedPrompt(t *testing.T) {
	for read, want := range map[string]int{"2048": 1, "9000": 0} {
		p := serve(t, ok(textOf("hi")+event(`{"usage":{"prompt_tokens":`+read+`}}`)+done)).probe(t)
		for range 2 {
			p.mustSend(t, chat.Message{Role: chat.User, Text: strings.Repeat("word", 10_000)})
		}
		if len(p.notices) != want {
			t.Errorf("with %s tokens read, the notices are %q", read, p.notices)
		}
	}
}

func TestEndlessStreamIsCutOff(t *testing.T) {
	block := strings.Repeat("x", 64<<10)
	for name, piece := range map[string]string{
		"text":        textOf(block),
		"reasoning":   deltaOf(`"reasoning":"` + block + `"`),
		"arguments":   callOf(`"index":0,`, "", block),
		"calls":       callOf("", "f", "{}"),
		"one line":    block,
		"keep-alives": ":" + block + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, func(w http.ResponseWriter, _ *http.Request) {
				for err := error(nil); err == nil; {
					_, err = io.WriteString(w, piece)
				}
			}).probe(t).mustFail(t, "larger than")
		})
	}
}
