package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"iflow/internal/shared/chat"
)

const (
	responsesText      = `{"type":"message","id":"msg_1","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"hello"}]}`
	responsesReasoning = `{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"<sealed>"}`
	responsesCall      = `{"type":"function_call","id":"fc_1","call_id":"a","name":"f","arguments":"{\"x\":1}"}`
	responsesPatch     = `{"type":"custom_tool_call","id":"ct_1","call_id":"b","name":"g","input":"one\ntwo"}`
)

func responsesReply(items ...string) (body string) {
	for _, item := range items {
		body += event(`{"type":"response.output_item.added","item":{"type":"reasoning"}}`) + event(`{"type":"response.output_item.done","item":`+item+`}`)
	}
	return body + event(`{"type":"response.completed","response":{"status":"completed","error":null,"output":[`+strings.Join(items, ",")+`],"usage":`+
		`{"input_tokens":100,"input_tokens_details":{"cached_tokens":60,"cache_write_tokens":30},"output_tokens":20,"output_tokens_details":{"reasoning_tokens":5}}}}`)
}

// A streamed block is its start and its deltas.
var (
	anthropicText     = []string{`{"type":"text","text":""}`, `{"type":"text_delta","text":"hel"}`, `{"type":"text_delta","text":"lo"}`}
	anthropicThought  = []string{`{"type":"thinking","thinking":""}`, `{"type":"thinking_delta","thinking":"hm"}`, `{"type":"signature_delta","signature":"<s>"}`}
	anthropicUnspoken = []string{`{"type":"thinking","thinking":""}`, `{"type":"signature_delta","signature":"t"}`}
	anthropicRedacted = []string{`{"type":"redacted_thinking","data":"r"}`}
	anthropicCall     = []string{`{"type":"tool_use","id":"a","name":"f","input":{}}`, `{"partial_json":"{\"x\""}`, `{"partial_json":":1}"}`}
)

func anthropicReply(reason string, blocks ...[]string) string {
	body := event(`{"type":"message_start","message":{"content":[],"usage":{"input_tokens":10,"cache_read_input_tokens":60,"cache_creation_input_tokens":30,"output_tokens":1}}}`)
	for i, block := range blocks {
		body += event(fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, i, block[0])) + "event: ping\n" + event(`{"type":"ping"}`)
		for _, delta := range block[1:] {
			body += event(fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s}`, i, delta))
		}
	}
	return body + event(`{"type":"message_delta","delta":{"stop_reason":"`+reason+`"},"usage":{"output_tokens":20,"output_tokens_details":{"thinking_tokens":5}}}`) +
		event(`{"type":"message_stop"}`)
}

var twoTools = chat.Brief{System: "Work.", Tools: []chat.Tool{{Name: "f", Parameters: []byte("{}")}, {Name: "g", Parameters: []byte("{}"), Grammar: "start: /.*/"}}}

// answered returns a reply, as it comes back from a transcript, with results for its calls.
func answered(t *testing.T, reply chat.Message) []chat.Message {
	t.Helper()
	messages := make([]chat.Message, 1)
	if err := json.Unmarshal(marshal(reply), &messages[0]); err != nil {
		t.Fatal(err)
	}
	for _, call := range reply.Calls {
		messages = append(messages, chat.Message{Role: chat.ToolRole, CallID: call.ID, Text: "ok"})
	}
	return messages
}

func TestAReplyGoesBackAsItCame(t *testing.T) {
	const mark = `,"cache_control":{"type":"ephemeral"}`
	tests := map[Protocol]struct {
		reply, url, request string
		calls               []chat.Call
	}{
		Responses: {responsesReply(responsesReasoning, responsesText, responsesCall, responsesPatch), "/v1/responses",
			`{"model":"m","stream":true,"store":false,"include":["reasoning.encrypted_content"],"reasoning":{"effort":"high","summary":"auto"},` +
				`"prompt_cache_key":"KEY","instructions":"Work.","tools":[{"type":"function","name":"f","description":"","parameters":{},"strict":false},` +
				`{"type":"custom","name":"g","description":"","format":{"type":"grammar","syntax":"lark","definition":"start: /.*/"}}],` +
				`"input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"go"}]},` +
				responsesReasoning + "," + responsesText + "," + responsesCall + "," + responsesPatch + "," +
				`{"type":"function_call_output","call_id":"a","output":"ok"},{"type":"custom_tool_call_output","call_id":"b","output":"ok"}]}`,
			[]chat.Call{{ID: "a", Name: "f", Args: `{"x":1}`}, {ID: "b", Name: "g", Args: `{"input":"one\ntwo"}`}}},
		Anthropic: {anthropicReply("tool_use", anthropicThought, anthropicText, anthropicUnspoken, anthropicRedacted, anthropicCall), "/v1/messages",
			`{"model":"m","stream":true,"max_tokens":25600,"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":"high"},` +
				`"tools":[{"name":"f","description":"","input_schema":{}},{"name":"g","description":"","input_schema":{}}],` +
				`"system":[{"type":"text","text":"Work."` + mark + `}],"messages":[{"role":"user","content":[{"type":"text","text":"go"` + mark + `}]},` +
				`{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"<s>"},{"type":"text","text":"hello"},` +
				`{"type":"thinking","thinking":"","signature":"t"},{"type":"redacted_thinking","data":"r"},{"type":"tool_use","id":"a","name":"f","input":{"x":1}}]},` +
				`{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"ok"}]` + mark + `}]}]}`,
			[]chat.Call{{ID: "a", Name: "f", Args: `{"x":1}`}}},
	}
	for protocol, tt := range tests {
		t.Run(string(protocol), func(t *testing.T) {
			s := serve(t, ok(tt.reply))
			p := newProbe(t, Config{BaseURL: s.URL + "/v1", Protocol: protocol, Effort: "high"})
			res, err := p.send(t.Context(), twoTools)
			m, usage := res.Message, Usage{Prompt: 100, Cached: 60, CacheWritten: 30, Completion: 20, Reasoning: 5}
			if err != nil || m.Text != "hello" || p.shown != "hello" || m.Reasoning != "hm" || !cmp.Equal(m.Calls, tt.calls) || res.Usage != usage {
				t.Fatalf("got %+v, shown %q, %v", res, p.shown, err)
			}
			if _, err := p.send(t.Context(), twoTools, answered(t, m)...); err != nil {
				t.Fatal(err)
			}
			var first struct {
				Key string `json:"prompt_cache_key"`
			}
			_ = json.Unmarshal([]byte(s.received()[0].body), &first)
			if diff := cmp.Diff(received{tt.url, "", strings.Replace(tt.request, "KEY", first.Key, 1) + "\n"}, s.received()[1], cmp.AllowUnexported(received{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestReasoningGoesOnlyToItsMaker(t *testing.T) {
	replies := map[Protocol]string{
		Chat:      deltaOf(`"reasoning":"hm","reasoning_details":[{"data":"hm"}]`) + textOf("<think>hm</think>hello") + callOf(`"id":"bash:0","extra_content":{"s":"hm"},`, "f", `{"x":1}`) + done,
		Responses: responsesReply(responsesReasoning, responsesText, responsesCall),
		Anthropic: anthropicReply("tool_use", anthropicThought, anthropicText, anthropicCall),
	}
	for from, reply := range replies {
		history := answered(t, newProbe(t, Config{BaseURL: serve(t, ok(reply)).URL, Protocol: from}).mustSend(t).Message)
		for to := range replies {
			for _, name := range []string{"m", "other"} {
				s := serve(t, hellos[to])
				newProbe(t, Config{BaseURL: s.URL, Protocol: to, Model: name}).mustSend(t, history...)
				body := s.received()[0].body
				if strings.Contains(body, "hm") != (from == to && name == "m") || !strings.Contains(body, "hello") || !strings.Contains(body, `"ok"`) ||
					to != Chat && strings.Contains(body, "bash:0") {
					t.Errorf("from %s to %s of %s: %s", from, to, name, body)
				}
			}
		}
	}
}

func TestChatReasoningKeepsItsField(t *testing.T) {
	for _, reply := range []string{`"reasoning":"hm"`, `"reasoning_content":"hm"`, `"reasoning_content":"hm","reasoning":"hm"`} {
		s := serve(t, ok(deltaOf(reply)+textOf("<think>a</think>\nhi")+done))
		p := s.probe(t)
		p.mustSend(t, answered(t, p.mustSend(t).Message)...)
		if body := s.received()[1].body; !strings.Contains(body, `"content":"<think>a</think>\nhi",`+reply+"}") {
			t.Errorf("%s went back as %s", reply, body)
		}
	}
}

func TestReasoningDetailsAreMerged(t *testing.T) {
	piece := func(fields string) string { return deltaOf(`"reasoning_details":[{` + fields + `}]`) }
	const text = `"type":"reasoning.text","index":0,`
	body := piece(text+`"text":"a","signature":""`) + piece(text+`"text":"b"`) + piece(text+`"signature":"s"`) + piece(text+`"signature":null`) +
		piece(`"type":"reasoning.encrypted","index":0,"data":"x"`) + piece(`"type":"reasoning.encrypted","index":0,"data":"y"`) + piece(`"type":"reasoning.text","index":1,"text":"c"`)
	const want = `[{"index":0,"signature":"s","text":"ab","type":"reasoning.text"},{"data":"x","index":0,"type":"reasoning.encrypted"},` +
		`{"data":"y","index":0,"type":"reasoning.encrypted"},{"index":1,"text":"c","type":"reasoning.text"}]`
	if got := serve(t, ok(body+textOf("hi")+done)).probe(t).mustSend(t).Message.ReasoningDetails; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestFailuresInEachProtocol(t *testing.T) {
	failed := func(code string) string {
		return event(`{"type":"response.failed","response":{"status":"failed","error":{"code":"` + code + `","message":"nope"}}}`)
	}
	tests := []struct {
		protocol   Protocol
		body, says string
		attempts   int
	}{
		{Responses, failed("server_error"), "nope", maxAttempts},
		{Responses, failed("insufficient_quota"), "used up", 1},
		{Responses, failed("context_length_exceeded"), "shorten", 1},
		{Responses, event(`{"type":"error","code":"server_is_overloaded","message":"nope"}`), "nope", maxAttempts},
		{Responses, event(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`), "content filter", 1},
		{Responses, event(`{"type":"response.output_item.done","item":` + responsesCall + `}`), "ended before", fewAttempts},
		{Anthropic, event(`{"type":"message_start"}`) + "event: error\n" + event(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), "Overloaded", maxAttempts},
		{Anthropic, anthropicReply("refusal", anthropicText), "content filter", 1},
		{Anthropic, anthropicReply("tool_use", anthropicText), "sent no call", fewAttempts},
		{Anthropic, anthropicReply("model_context_window_exceeded", anthropicCall), "shorten", 1},
		{Anthropic, strings.Split(anthropicReply("tool_use", anthropicCall), `data: {"type":"message_delta"`)[0], "ended before", fewAttempts},
		{Anthropic, `{"hello":1}`, "not a chat completion", 1},
	}
	for _, tt := range tests {
		s := serve(t, ok(tt.body))
		if newProbe(t, Config{BaseURL: s.URL, Protocol: tt.protocol}).mustFail(t, tt.says); len(s.received()) != tt.attempts {
			t.Errorf("%s: %d attempts, want %d", tt.body, len(s.received()), tt.attempts)
		}
	}
}

func TestBlocksThatCannotGoBackAreDropped(t *testing.T) {
	for name, tt := range map[string]struct {
		protocol Protocol
		body     string
		calls    int
	}{
		"a call that was cut off":     {Anthropic, anthropicReply("max_tokens", anthropicThought, anthropicText, anthropicCall[:2]), 0},
		"a call that came twice":      {Responses, responsesReply(responsesCall, responsesCall), 1},
		"reasoning that led nowhere":  {Responses, responsesReply(responsesText, responsesReasoning), 0},
		"reasoning that is not there": {Responses, responsesReply(`{"type":"reasoning","id":"rs_1","summary":[]}`, responsesCall), 1},
	} {
		m := newProbe(t, Config{BaseURL: serve(t, ok(tt.body)).URL, Protocol: tt.protocol}).mustSend(t).Message
		if m.Source.Blocks != nil || len(m.Calls) != tt.calls {
			t.Errorf("%s: got %+v", name, m)
		}
	}
}

func TestRepliesThatAreNotStreamed(t *testing.T) {
	for protocol, body := range map[Protocol]string{
		Responses: `{"object":"response","status":"completed","error":null,"output":[` + responsesText + "," + responsesCall + `]}`,
		Anthropic: `{"type":"message","content":[{"type":"text","text":"hello"},{"type":"tool_use","id":"a","name":"f","input":{"x":1}}],"stop_reason":"tool_use"}`,
	} {
		m := newProbe(t, Config{BaseURL: serve(t, ok(body)).URL, Protocol: protocol}).mustSend(t).Message
		if m.Text != "hello" || !cmp.Equal(m.Calls, []chat.Call{{ID: "a", Name: "f", Args: `{"x":1}`}}) {
			t.Errorf("%s: got %+v", protocol, m)
		}
	}
}

func TestTheEndpointSelectsItsProtocol(t *testing.T) {
	for given, want := range map[string]string{
		"https://api.openai.com/v1":                      "https://api.openai.com/v1/responses",
		"https://api.openai.com/v1/chat/completions":     "https://api.openai.com/v1/responses",
		"https://api.openai.com/v1 chat":                 "https://api.openai.com/v1/chat/completions",
		"https://api.anthropic.com":                      "https://api.anthropic.com/v1/messages",
		"https://api.anthropic.com/v1/":                  "https://api.anthropic.com/v1/messages",
		"https://api.openai.com.example/v1":              "https://api.openai.com.example/v1/chat/completions",
		"https://a.example/anthropic?x=1 anthropic":      "https://a.example/anthropic/v1/messages?x=1",
		"https://a.example/m:streamRawPredict anthropic": "https://a.example/m:streamRawPredict",
	} {
		address, protocol, _ := strings.Cut(given, " ")
		if _, endpoint, _, err := locate(address, Protocol(protocol)); err != nil || endpoint.String() != want {
			t.Errorf("%s led to %v, %v", given, endpoint, err)
		}
	}
}

func TestHeadersAndExtraBody(t *testing.T) {
	var got http.Header
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { got = r.Header; hellos[Anthropic](w, r) })
	config := Config{BaseURL: s.URL, Protocol: Anthropic, APIKey: testKey, Headers: map[string]string{"x-team": "a"},
		ExtraBody: map[string]json.RawMessage{"model": []byte("null"), "top_k": []byte("3")}}
	newProbe(t, config).mustSend(t)
	if body := s.received()[0].body; got.Get("X-Api-Key") != testKey || got.Get("X-Team") != "a" || strings.Contains(body, `"model"`) || !strings.Contains(body, `"top_k":3`) {
		t.Errorf("got %v, %s", got, body)
	}
	config.Headers["authorization"] = "Bearer {key}"
	if newProbe(t, config).mustSend(t); got.Get("X-Api-Key") != "" || got.Get("Authorization") != "Bearer "+testKey || got.Get("Anthropic-Version") == "" {
		t.Errorf("got %v", got)
	}
	for _, bad := range []Config{{Headers: map[string]string{"a": "b\r\nc: d"}}, {ExtraBody: map[string]json.RawMessage{"messages": []byte("[]")}}} {
		bad.BaseURL, bad.Model = s.URL, "m"
		if _, err := New(bad); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestAnExpiredKeyIsFetchedAgain(t *testing.T) {
	fetched := 0
	expired := answer(http.StatusUnauthorized, refusal("token-2 has expired"))
	s := serve(t, hello, hello, expired, hello, expired)
	p := newProbe(t, Config{BaseURL: s.URL, FetchKey: func(context.Context) (string, error) { fetched++; return fmt.Sprint("token-", fetched, "\n"), nil }})
	for range 3 {
		p.mustSend(t)
	}
	p.mustFail(t, "apiKeyCommand")
	var sent []string
	for _, r := range s.received() {
		sent = append(sent, strings.TrimPrefix(r.authorization, "Bearer token-"))
	}
	if strings.Join(sent, "") != "111223" || !errors.Is(p.err, ErrAuth) || strings.Contains(p.err.Error(), "token-") {
		t.Errorf("the keys were %q, and the error %v", sent, p.err)
	}
}

func FuzzReply(f *testing.F) {
	f.Add(responsesReply(responsesReasoning, responsesText, responsesCall))
	f.Add(anthropicReply("tool_use", anthropicThought, anthropicCall))
	f.Add(textOf("a</think><tool_call><function=f><parameter=x>1</parameter></function>") + callOf(`"index":0,`, "f", "{}{") + done)
	f.Fuzz(func(t *testing.T, body string) {
		for protocol, c := range codecs {
			r := &reply{show: func(string) {}}
			if r.read(c.decoder(r), strings.NewReader(body), func() {}) != nil {
				continue
			}
			res, _ := r.response(testBrief.Tools, func(string) {})
			res.Message.Role, res.Message.Source.Model, res.Message.Source.Protocol = chat.Assistant, "m", string(protocol)
			next, err := new(encoder).encode(c, outgoing{Config: &Config{Model: "m", Protocol: protocol}, messages: answered(t, res.Message)})
			if err != nil || !json.Valid(next) {
				t.Errorf("%s: the next request is %s, %v", protocol, next, err)
			}
		}
	})
}
