package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
)

var hellos = map[Protocol]http.HandlerFunc{Chat: hello, Responses: ok(responsesReply(responsesText)), Anthropic: ok(anthropicReply("end_turn", anthropicText))}

// richHistory has all that a server can object to.
func richHistory(p Protocol) []chat.Message {
	thoughtful := chat.Message{Role: chat.Assistant, Reasoning: "hm", Calls: []chat.Call{{ID: "call_0fypS1hVX", Name: "f", Args: "{}"}},
		Source: chat.Source{Model: "m", Protocol: string(p)}}
	if p != Chat {
		thoughtful.Source.Blocks = []json.RawMessage{[]byte(`{"signed":"hm"}`)}
	}
	return []chat.Message{
		thoughtful, {Role: chat.ToolRole, CallID: "call_0fypS1hVX", Images: []chat.Image{{MediaType: "image/png", Data: []byte("png")}}},
		{Role: chat.User, Text: "stop"}, {Role: chat.Assistant, Text: "Stopped."}, {Role: chat.User, Text: "one"}, {Role: chat.User, Text: "two"},
	}
}

var richBrief = chat.Brief{System: "Work.", Tools: []chat.Tool{
	{Name: "f", Parameters: []byte(`{"type":"object","properties":{}}`), Grammar: "start: /.*/"},
	{Name: "odd", Parameters: []byte(`{"oneOf":[{"properties":{"a":{"type":"string","pattern":"x","maxLength":9999}}},{"properties":{"b":{"const":"c"}}}]}`)},
}}

func refusal(message string) string { return fmt.Sprintf(`{"error":{"message":%q}}`, message) }

// Each row is a refusal as a server words it, what the request had, and what it has then.
func TestDemands(t *testing.T) {
	const simple = `{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"string","enum":["c"]}}}`
	tests := []struct {
		demand, server   string
		protocol         Protocol
		status, times    int
		says             string
		lost, has, warns string
	}{
		{demand: "fewer tools", server: "OpenAI", says: refusal("Invalid 'tools': array too long. Expected an array with maximum length 1, but got an array with length 2 instead."),
			lost: `"odd"`, has: `"f"`, warns: "does not get odd"},
		{demand: "a simpler schema", server: "OpenAI", says: refusal("Invalid schema for function 'odd': schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."),
			lost: "oneOf", has: simple, warns: "simpler one for odd"},
		{demand: "a simpler schema", server: "Anthropic", protocol: Anthropic, says: refusal("tools.1.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"),
			lost: "oneOf", has: simple, warns: "simpler one for odd"},
		{demand: "a simpler schema", server: "Anthropic, twice", protocol: Anthropic, times: 2, says: refusal("tools.1.custom.input_schema: JSON schema is invalid"),
			lost: `"odd"`, has: `"f"`, warns: "does not get odd"},
		{demand: "a simpler schema", server: "Gemini", says: "[" + refusal(`Invalid JSON payload received. Unknown name "const" at 'tools[0].function_declarations[1].parameters': Cannot find field.`) + "]",
			lost: "const", has: simple, warns: "simpler one for odd"},
		{demand: "a simpler schema", server: "llama.cpp, a pattern", says: refusal("JSON schema conversion failed:\nPattern must start with '^' and end with '$'"), lost: "pattern", has: simple, warns: "odd"},
		{demand: "a simpler schema", server: "llama.cpp, a length", status: 500, says: refusal("Failed to initialize samplers: failed to parse grammar"), lost: "maxLength", has: simple, warns: "odd"},
		{demand: "no custom tools", server: "llama.cpp", protocol: Responses, says: refusal("'type' of tool must be 'function'"), lost: `"custom"`, has: `{"type":"function","name":"f"`},
		{demand: "no reasoning with tools", server: "OpenAI",
			says: refusal("Function tools with reasoning_effort are not supported for m in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'."),
			lost: `"high"`, has: `"reasoning_effort":"none"`, warns: "IFLOW_MODEL_PROTOCOL=responses"},
		{demand: "thinking on a budget", server: "Anthropic", protocol: Anthropic, says: refusal("adaptive thinking is not supported on this model"), lost: "adaptive", has: `"budget_tokens":12800`},
		{demand: "no thinking in a turn that began without", server: "Anthropic", protocol: Anthropic,
			says: refusal("messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`."), lost: `"thinking"`},
		{demand: "no word of thinking", server: "a gateway", protocol: Anthropic, says: refusal("thinking: Extra inputs are not permitted"), lost: `"thinking"`},
		{demand: "no reasoning summary", server: "OpenAI", protocol: Responses, says: refusal("Your organization must be verified to generate reasoning summaries."), lost: `"summary"`, has: `"effort":"high"`},
		{demand: "no effort", server: "OpenAI", says: refusal("Unsupported value: 'reasoning_effort' does not support 'high' with this model."), lost: "reasoning_effort", warns: "effort"},
		{demand: "a lower limit on output", server: "Anthropic", protocol: Anthropic,
			says: refusal("max_tokens: 25600 > 8192, which is the maximum allowed number of output tokens for m"), lost: "25600", has: `"max_tokens":8192`},
		{demand: "room for the output", server: "Anthropic", protocol: Anthropic,
			says: refusal("input length and `max_tokens` exceed context limit: 180000 + 25600 > 200000"), lost: "25600", has: `"max_tokens":16000`},
		{demand: "reasoning on every reply", server: "DeepSeek", says: refusal("The `reasoning_content` in the thinking mode must be passed back to the API."),
			lost: `"Stopped."}`, has: `"Stopped.","reasoning_content":""`},
		{demand: "reasoning that is not empty", server: "Kimi", times: 2, says: refusal("thinking is enabled but reasoning_content is missing in assistant tool call message at index 2"),
			lost: `"Stopped."}`, has: `"Stopped.","reasoning_content":" "`},
		{demand: "signed calls", server: "Gemini", says: refusal("Function call is missing a thought_signature in functionCall parts."), lost: `"{}"}}]`, has: "skip_thought_signature_validator"},
		{demand: "no encrypted reasoning", server: "vLLM", protocol: Responses, says: refusal("Encrypted content is not supported."), lost: "encrypted_content"},
		{demand: "no stale reasoning", server: "Anthropic", protocol: Anthropic, says: refusal("messages.1.content.0: Invalid `signature` in `thinking` block"), lost: "signed", has: `"adaptive"`},
		{demand: "no stale reasoning", server: "OpenAI, an item", protocol: Responses, status: 404,
			says: refusal("Item with id 'rs_1' not found. Items are not persisted when `store` is set to false."), lost: "signed", has: `"function_call"`},
		{demand: "no stale reasoning", server: "OpenAI, another account", protocol: Responses, says: refusal("The encrypted content gAAA could not be verified."), lost: "signed", has: "encrypted_content"},
		{demand: "no past reasoning", server: "Groq", says: refusal("'messages.2' : property 'reasoning_content' is unsupported"), lost: "reasoning_content"},
		{demand: "alternating roles", server: "Mistral", says: `{"object":"error","message":"Unexpected role 'user' after role 'tool'","type":"invalid_request_message_order","code":"3230"}`,
			lost: `"content":"one"`, has: `hVX"},{"role":"assistant","content":"I have the results."},{"role":"user"`},
		{demand: "alternating roles", server: "Mistral behind OpenRouter",
			says: `{"error":{"message":"Provider returned error","code":400,"metadata":{"raw":"{\"message\":\"conversation roles must alternate\"}"}}}`, lost: `"content":"one"`, has: `"one\n\ntwo"`},
		{demand: "short call ids", server: "Mistral", says: refusal("Tool call id was call_0fypS1hVX but must be a-z, A-Z, 0-9, with a length of 9."), lost: "call_0fyp"},
		{demand: "no images", server: "llama.cpp", status: 500, says: refusal("image input is not supported"), lost: "image_url", has: "An image is left out", warns: "images are left out"},
		{demand: "no cache hints", server: "a gateway", protocol: Anthropic, says: refusal("system.0.cache_control: Extra inputs are not permitted"), lost: "cache_control"},
		{demand: "no stream options", server: "several", says: refusal("unknown field stream_options"), lost: "stream_options"},
		{server: "words that are new", says: refusal("nein"), lost: "reasoning_content", has: "image_url"},
		{server: "words that are new, twice", times: 2, says: refusal("nein"), lost: "image_url", warns: "images are left out"},
	}
	covered := []string{"adaptive thinking", "no documents"} // by TestOlderClaudeThinksOnABudget and TestAPDFGoesToAServerThatTakesIt
	for _, tt := range tests {
		covered = append(covered, tt.demand)
		t.Run(tt.demand+"/"+tt.server, func(t *testing.T) {
			protocol, times := cmp.Or(tt.protocol, Chat), cmp.Or(tt.times, 1)
			refuse := answer(cmp.Or(tt.status, http.StatusBadRequest), tt.says)
			s := serve(t, append(slices.Repeat([]http.HandlerFunc{refuse}, times), hellos[protocol])...)
			p := newProbe(t, Config{BaseURL: s.URL, Protocol: protocol, Effort: "high"})
			var stale bool
			for i := range 2 {
				res, err := p.send(t.Context(), richBrief, richHistory(protocol)...)
				if err != nil || i == 0 && res.Attempts != times+1 {
					t.Fatalf("after %d attempts: %v", res.Attempts, err)
				}
				stale = stale || res.StaleReasoning
			}
			got := s.received()
			first, met, next := got[0].body, got[times].body, got[times+1].body
			if !strings.Contains(first, tt.lost) || strings.Contains(met, tt.lost) || !strings.Contains(met, tt.has) || !json.Valid([]byte(met)) {
				t.Errorf("want %s to give way to %s\nbefore: %s after: %s", tt.lost, tt.has, first, met)
			}
			if passing := stale || strings.Contains(tt.demand, "in a turn"); (next == met) == passing {
				t.Errorf("the change should last unless it is for one request, but the next is %s", next)
			}
			if notices := strings.Join(p.notices, "\n"); !strings.Contains(notices, tt.warns) || (tt.warns == "") != (notices == "") || len(p.waits) > 0 {
				t.Errorf("notices %q, want %q; waits %v", notices, tt.warns, p.waits)
			}

			// A server that goes on refusing is not asked for ever, and is quoted.
			p = newProbe(t, Config{BaseURL: serve(t, refuse).URL, Protocol: protocol, Effort: "high"})
			if res, err := p.send(t.Context(), richBrief, richHistory(protocol)...); err == nil || res.Attempts > maxAttempts+3 {
				t.Errorf("after %d attempts: %v", res.Attempts, err)
			}
		})
	}
	for _, d := range demands {
		if !slices.Contains(covered, d.name) {
			t.Errorf("no test has the demand for %s", d.name)
		}
	}
}

func TestOlderClaudeThinksOnABudget(t *testing.T) {
	for name, want := range map[string]string{"claude-haiku-4-5": "enabled", "claude-sonnet-4-20250514": "enabled", "claude-opus-4-6": "adaptive", "claude-opus-5-5": "adaptive"} {
		s := serve(t, answer(400, refusal(`"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive"`)), hellos[Anthropic])
		_, err := newProbe(t, Config{BaseURL: s.URL, Protocol: Anthropic, Model: name}).send(t.Context(), testBrief)
		if got := s.received(); !strings.Contains(got[0].body, `"type":"`+want) || want == "enabled" && (err != nil || !strings.Contains(got[1].body, "adaptive")) {
			t.Errorf("%s: %v, %+v", name, err, got)
		}
	}
}

func TestAnUnknownRefusalIsQuoted(t *testing.T) {
	p := serve(t, answer(400, `{"error":{"message":"Provider returned error","metadata":{"raw":"the moon is wrong"}}}`)).probe(t)
	if p.mustFail(t, "the moon is wrong"); !errors.Is(p.err, ErrRefused) || strings.Contains(p.err.Error(), "IFLOW_MODEL_NAME") {
		t.Errorf("got %v, which should not blame the model's name", p.err)
	}
}

func TestOverflowInAnyWords(t *testing.T) {
	for _, words := range []string{
		"Prompt too long", "Prompt exceeds max length", "prompt is too long: 9 tokens > 8 maximum", "Input is too long for requested model",
		"Your input exceeds the context window of this model", "The input token count (9) exceeds the maximum", "This model's maximum prompt length is 8",
		"Please reduce the length of the messages", "prompt token count of 9 exceeds the limit of 8", "request (9 tokens) exceeds the available context size",
		"context window exceeds limit", "Your request exceeded model token limit: 8", "total tokens exceeds the model's max of 8",
	} {
		if _, err := serve(t, answer(400, refusal(words))).probe(t).send(t.Context(), testBrief); !errors.Is(err, ErrTooLong) {
			t.Errorf("%s: got %v", words, err)
		}
	}
	if _, err := serve(t, answer(429, refusal("too many tokens in the context window this minute"))).probe(t).send(t.Context(), testBrief); errors.Is(err, ErrTooLong) {
		t.Errorf("a rate limit gave %v", err)
	}
}

func TestAMissingModelIsAnsweredWithTheList(t *testing.T) {
	for listed, want := range map[string]string{"other": "one of: another, other", "m": "IFLOW_BASE_URL"} {
		s := serve(t, answer(404, refusal("not found")))
		s.pages.Handle("/v1/models", ok(`{"data":[{"id":"models/`+listed+`"},{"id":"another"}]}`))
		s.probe(t).mustFail(t, want)
	}
}

func TestSimplify(t *testing.T) {
	for schema, want := range map[string]string{
		`{}`: `{"type":"object","properties":{}}`,
		`{"properties":{"a":{"type":["null","integer"],"minimum":1},"b":{"type":"array"},"c":true},"required":["a","gone"]}`: `{"type":"object","properties":` +
			`{"a":{"type":"integer"},"b":{"type":"array","items":{"type":"string"}},"c":{"type":"string"}},"required":["a"]}`,
		`{"$ref":"#/$defs/T","$defs":{"T":{"properties":{"a":{"anyOf":[{"type":"null"},{"type":"number"}],"description":"d"}},"required":["a"]}}}`: `{"type":"object",` +
			`"properties":{"a":{"type":"number","description":"d"}},"required":["a"]}`,
	} {
		if got := simplify([]byte(schema), schemaSimple); string(got) != want {
			t.Errorf("%s\n got %s\nwant %s", schema, got, want)
		}
	}
	const endless = `{"$ref":"#/$defs/T","$defs":{"T":{"allOf":[{"$ref":"#/$defs/T"},{"$ref":"#/$defs/T"}],"properties":{"a":{"$ref":"#/$defs/T"}}}}}`
	if got := simplify([]byte(endless), schemaSimple); !json.Valid(got) || len(got) > 64<<10 {
		t.Errorf("a schema that refers to itself gave %d bytes", len(got))
	}
}

func TestAPDFGoesToAServerThatTakesIt(t *testing.T) {
	message := chat.Message{Role: chat.User, Text: "read", Images: []chat.Image{{MediaType: chat.PDF, Data: []byte("%PDF")}, {MediaType: "image/png", Data: []byte("png")}}}
	for protocol, want := range map[Protocol]string{
		Chat:      `{"type":"file","file":{"filename":"document.pdf","file_data":"data:application/pdf;base64,JVBERg=="}}`,
		Responses: `{"type":"input_file","filename":"document.pdf","file_data":"data:application/pdf;base64,JVBERg=="}`,
		Anthropic: `{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"JVBERg=="}}`,
	} {
		for _, says := range []string{"This model does not support PDF input.", "nein"} {
			s := serve(t, answer(http.StatusBadRequest, refusal(says)), hellos[protocol])
			p := newProbe(t, Config{BaseURL: s.URL, Protocol: protocol})
			if _, err := p.send(t.Context(), chat.Brief{}, chat.Message{Role: chat.Assistant, Text: "Which?"}, message); err != nil {
				t.Fatal(err)
			}
			first, second := s.received()[0].body, s.received()[1].body
			if !strings.Contains(first, want) || strings.Contains(second, "JVBERg") || !strings.Contains(second, "pdftotext") || !strings.Contains(second, "cG5n") || len(p.notices) != 1 {
				t.Errorf("%s, after %q:\n%s\n%s\n%q", protocol, says, first, second, p.notices)
			}
		}
	}
}
