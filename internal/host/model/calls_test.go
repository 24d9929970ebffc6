package model

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"iflow/internal/shared/chat"
)

func TestACallRunsOnce(t *testing.T) {
	const first, second, args = `"index":0,"id":"a",`, `"index":1,"id":"a",`, `{"x":{"y":1}}`
	for name, body := range map[string]string{
		"one id under two indexes":     callOf(first, "f", args) + callOf(second, "f", args),
		"the same, spaced otherwise":   callOf(first, "f", args) + callOf(second, "f", `{"x": {"y": 1}}`),
		"name and arguments apart":     callOf(first, "f", "") + callOf(second, "f", args),
		"the index changes midway":     callOf(first, "f", `{"x":`) + callOf(`"index":1,`, "", `{"y":1}}`),
		"the id changes midway":        callOf(first, "f", `{"x":`) + callOf(`"index":0,"id":"b",`, "", `{"y"`) + callOf(`"index":0,"id":"c",`, "", `:1}}`),
		"and the name is repeated":     callOf(first, "f", "") + callOf(`"index":0,"id":"b",`, "f", `{"x":{"y"`) + callOf(`"index":0,"id":"c",`, "f", `:1}}`),
		"repeated under another id":    callOf(first, "f", args) + callOf(`"index":0,"id":"b",`, "f", args),
		"repeated with neither":        callOf(`"id":"a",`, "f", args) + callOf("", "f", args),
		"pieces, and then the whole":   callOf(first, "f", `{"x":`) + callOf(first, "", `{"y":1}}`) + finish("tool_calls") + callOf(first, "f", args),
		"a placeholder comes first":    callOf(first, "f", "{}") + callOf(first, "", args),
		"each piece restates the rest": callOf(first, "f", `{"x`) + callOf(first, "", `{"x":{`) + callOf(first, "", args),
	} {
		if got := serve(t, ok(body+done)).probe(t).mustSend(t).Message.Calls; !cmp.Equal(got, []chat.Call{{ID: "a", Name: "f", Args: args}}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

// Tests, an edit and the tests again are three calls, however the server cuts and labels them.
func TestCallsSurviveAnySplit(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	test, edit := chat.Call{Name: "f", Args: `{"run":"` + strings.Repeat("t", 100) + `"}`}, chat.Call{Name: "g", Args: `{"a":{"a":{"a":1}}}`}
	want := []chat.Call{test, edit, test}
	for range 500 {
		var list callList
		indexes, ids, restates := random.IntN(3), random.IntN(3), random.IntN(4) == 0
		for i, call := range want {
			for at := 0; at < len(call.Args); {
				end := min(len(call.Args), at+1+random.IntN(30))
				d := callDelta{index: []*int{nil, new(0), new(i)}[indexes], args: call.Args[at:end]}
				if d.id = []string{"", string(rune('a' + i)), string(rune('a'+i)) + d.args}[ids]; at == 0 {
					d.name = call.Name
				}
				if restates {
					d.args = call.Args[:end]
				}
				list.add(d)
				at = end
			}
		}
		if diff := cmp.Diff(want, list.finish(nil), cmpopts.IgnoreFields(chat.Call{}, "ID")); diff != "" {
			t.Fatalf("indexes %d, ids %d, restating %t: %s", indexes, ids, restates, diff)
		}
	}
}

func TestCallsWrittenAsText(t *testing.T) {
	const function = "<function=f>\n<parameter=content>\n{\"a\": 1}\n</parameter>\n<parameter=list>\n[1]\n</parameter>\n</function>"
	for text, want := range map[string]string{
		function: `|f {"content":"{\"a\": 1}","list":[1]}`,
		"Now.\n<tool_call>\n" + function + "Done.":                                       `Now.|f {"content":"{\"a\": 1}","list":[1]}`,
		`<function=f>{"x":1}</function>`:                                                 `|f {"x":1}`,
		`Now. <tool_call>{"name":"f","arguments":{"x":"</tool_call>"}}</tool_call>`:      `Now.|f {"x":"</tool_call>"}`,
		`<tool_call>[{"name":"f","arguments":{"x":1}},{"name":"f","arguments":{"x":2}}]`: `|f {"x":1}|f {"x":2}`,
		`{"name":"f","parameters":{"x":1}}`:                                              `|f {"x":1}`,

		`{"name":"Ada","arguments":{}}`:        `{"name":"Ada","arguments":{}}`,
		"Like so:\n```\n" + function + "\n```": "Like so:\n```\n" + function + "\n```",
		"It writes `<function=f></function>`":  "It writes `<function=f></function>`",
	} {
		m := serve(t, ok(textOf(text)+finish("stop")+done)).probe(t).mustSend(t).Message
		got := m.Text
		for _, call := range m.Calls {
			got += "|" + call.Name + " " + call.Args
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestAFailedReplyIsTriedAgainAndNeverPasses(t *testing.T) {
	said := func(text, reason string) http.HandlerFunc { return ok(textOf(text) + finish(reason) + done) }
	for name, failure := range map[string]http.HandlerFunc{
		"network_error":         said("Now", "network_error"),
		"a malformed call":      said("Now", "function_call_filter: MALFORMED_FUNCTION_CALL"),
		"the same, passed on":   ok(event(`{"choices":[{"delta":{"content":"Now"},"finish_reason":"stop","native_finish_reason":"MALFORMED_FUNCTION_CALL"}]}`) + done),
		"a call that is absent": said("Now", "tool_calls"),
		"an unclosed function":  said("<function=f><parameter=x>1", "stop"),
		"Kimi's markup":         said("<|tool_calls_section_begin|><|tool_call_begin|>functions.f:0", "stop"),
		"Groq's slip":           answer(400, `{"error":{"message":"Failed to call a function.","code":"tool_use_failed"}}`),
		"Ollama's slip":         answer(500, refusal("error parsing tool call: raw='context length'")),
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, failure).probe(t).mustFail(t, "after 3 attempts")
			if got := serve(t, failure, hello).probe(t).mustSend(t).Message.Text; got != "hello" {
				t.Errorf("the retry gave %q", got)
			}
		})
	}
	for reason, warnings := range map[string]int{"bored": 1, "stop": 0} {
		p := serve(t, said("hi", reason)).probe(t)
		if p.mustSend(t); len(p.notices) != warnings {
			t.Errorf("%s: the notices are %q", reason, p.notices)
		}
	}
}

func TestReasoningWithoutAnOpeningTag(t *testing.T) {
	say := func(pieces ...string) http.HandlerFunc {
		var body string
		for _, piece := range pieces {
			body += textOf(piece)
		}
		return ok(body + done)
	}
	p := serve(t, say("hm.\n</think>\n\none"), say("hm", " hm</th", "ink>two"), say("th", "ree"), say("four")).probe(t)
	for i, want := range []string{"one", "two", "three", "four"} {
		p.shown = ""
		// Nothing gives the first away until it has been shown.
		if got := p.mustSend(t).Message.Text; got != want || i > 0 && p.shown != want {
			t.Errorf("got %q, shown as %q, want %q", got, p.shown, want)
		}
	}
	for _, text := range []string{"Strip `</think>` first.", "The tag </think> ends it."} {
		if got := serve(t, say(text)).probe(t).mustSend(t).Message.Text; got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}
