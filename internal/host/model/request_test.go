package model

import (
	"regexp"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
)

func TestRequestIsNarrow(t *testing.T) {
	s := serve(t, hello)
	_, err := s.probe(t).send(t.Context(), chat.Brief{System: "Work."},
		chat.Message{Role: chat.Assistant, Calls: []chat.Call{{ID: "a", Name: "f", Args: `{"x":`}, {ID: "b", Name: "f", Args: `{"x":1}`}}},
		chat.Message{Role: chat.ToolRole, CallID: "a", Images: []chat.Image{{MediaType: "image/png", Data: []byte("png")}}},
		chat.Message{Role: chat.ToolRole, CallID: "b", Text: "<ok>"},
	)
	want := received{"/v1/chat/completions", "Bearer " + testKey,
		`{"model":"m","stream":true,"stream_options":{"include_usage":true},"messages":[` +
			`{"role":"system","content":"Work."},{"role":"user","content":"go"},` +
			`{"role":"assistant","content":null,"tool_calls":[` +
			`{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}},` +
			`{"id":"b","type":"function","function":{"name":"f","arguments":"{\"x\":1}"}}]},` +
			`{"role":"tool","content":"","tool_call_id":"a"},{"role":"tool","content":"<ok>","tool_call_id":"b"},` +
			`{"role":"user","content":[{"type":"text","text":"From the result of call a:"},` +
			`{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}]}]}` + "\n"}
	if got := s.received()[0]; err != nil || got != want {
		t.Errorf("error %v\n got %+v\nwant %+v", err, got, want)
	}
}

func TestToolNamesFitAndComeBack(t *testing.T) {
	valid := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	for _, name := range []string{"read_file", "mcp_a.b:c", strings.Repeat("long", 30)} {
		s := serve(t, ok(callOf("", wireName(name), "{}")+done))
		res, err := s.probe(t).send(t.Context(), chat.Brief{Tools: []chat.Tool{{Name: name, Parameters: []byte("{}")}}})
		if err != nil || res.Message.Calls[0].Name != name || !valid.MatchString(wireName(name)) || !strings.Contains(s.received()[0].body, `"`+wireName(name)+`"`) {
			t.Errorf("%q went as %q and came back as %+v, %v", name, wireName(name), res.Message.Calls, err)
		}
	}
	if wireName("a.b") == wireName("a:b") || wireName("a_b") != "a_b" {
		t.Error("names clash, or a valid one changed")
	}
}

func TestReasoningAndSignaturesGoBack(t *testing.T) {
	echoed := []string{`"reasoning_content":"hm"`, `"reasoning_details":[{"data":"r"}]`, `"extra_content":{"vertex":{"thought_signature":"s"}}`}
	s := serve(t, ok(deltaOf(echoed[0])+deltaOf(echoed[1])+callOf(echoed[2]+",", "f", "{}")+done))
	p := s.probe(t)
	p.mustSend(t, p.mustSend(t).Message)
	for _, want := range echoed {
		if body := s.received()[1].body; !strings.Contains(body, want) {
			t.Errorf("%s lacks %s", body, want)
		}
	}
}
