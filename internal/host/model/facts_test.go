package model

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"iflow/internal/shared/chat"
)

func (p *probe) mustDescribe(t *testing.T) Facts {
	t.Helper()
	facts, err := p.Describe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return facts
}

func TestFactsFromTheServer(t *testing.T) {
	list := func(fields string) string { return `{"data":[{"id":"other"},{` + fields + `}]}` }
	for name, tt := range map[string]struct {
		pages map[string]string
		want  Facts
	}{
		"nothing":   {nil, Facts{}},
		"vLLM":      {map[string]string{"/v1/models": list(`"id":"m","max_model_len":8192`)}, Facts{Context: 8192}},
		"Anthropic": {map[string]string{"/v1/models": list(`"id":"m","max_input_tokens":9000,"max_tokens":500`)}, Facts{Context: 9000, Output: 500}},
		"OpenRouter": {map[string]string{"/v1/models": list(`"id":"m","context_length":7,"pricing":{"prompt":"0.000003","completion":"0.000015","input_cache_read":"0.0000003"}`)},
			Facts{Context: 7, Price: &Price{3, 15, 0.3, 0}}},
		"a router's price": {map[string]string{"/v1/models": list(`"id":"m","context_length":"x","pricing":{"prompt":"-1","completion":"-1"}`)}, Facts{}},
		"llama.cpp": {map[string]string{"/v1/models": `{"data":[{"id":"x.gguf","owned_by":"llamacpp"}]}`, "/props": `{"default_generation_settings":{"n_ctx":4096}}`},
			Facts{Context: 4096}},
		"LM Studio": {map[string]string{"/v1/models": list(`"id":"m","owned_by":"organization_owner"`),
			"/api/v0/models": list(`"id":"m","max_context_length":99999,"loaded_context_length":4096`)}, Facts{Context: 4096}},
	} {
		s := serve(t, hello)
		for path, page := range tt.pages {
			s.pages.Handle(path, ok(page))
		}
		if diff := cmp.Diff(tt.want, s.probe(t).mustDescribe(t), cmpopts.EquateApprox(1e-9, 0)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestOllamaIsAskedOnceTheModelIsLoaded(t *testing.T) {
	s := serve(t, ok(`{"done":true}`))
	s.pages.Handle("/v1/models", ok(`{"data":[{"id":"m:latest","owned_by":"library"}]}`))
	s.pages.HandleFunc("/api/ps", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"models":[%s]}`, strings.Repeat(`{"name":"m:latest","context_length":4096}`, len(s.received())))
	})
	facts := s.probe(t).mustDescribe(t)
	if got := s.received(); !facts.Traits("m").Small || facts.Context != 4096 || len(got) != 1 || got[0].url != "/api/generate" {
		t.Errorf("got %+v after %+v", facts, got)
	}
}

func TestTheUserThenTheServerThenTheCatalogue(t *testing.T) {
	const name = "anthropic/claude-opus-5"
	s := serve(t, hello)
	s.pages.Handle("/models", ok(`{"data":[{"id":"`+name+`","context_length":5000}]}`))
	for user, want := range map[int]int{0: 5000, 77: 77} {
		facts := newProbe(t, Config{BaseURL: s.URL, Model: name, Facts: Facts{Context: user}}).mustDescribe(t)
		if facts.Context != want || *facts.Price != (Price{5, 25, 0.5, 6.25}) {
			t.Errorf("got %+v, %+v", facts, facts.Price)
		}
	}
	// The probe dials nothing but the loopback, so this can only be the catalogue's.
	if facts := newProbe(t, Config{BaseURL: "https://api.openai.com/v1", Model: "gpt-5.5"}).mustDescribe(t); facts.Context != 1_050_000 || facts.Price.CacheRead != 0.5 {
		t.Errorf("got %+v", facts)
	}
}

func TestCost(t *testing.T) {
	usage := func(more string) string {
		return event(`{"usage":{"prompt_tokens":1000,"completion_tokens":100,"prompt_tokens_details":{"cached_tokens":600,"cache_write_tokens":300}` + more + `}}`)
	}
	price := &Price{Input: 10, Output: 50, CacheRead: 1, CacheWrite: 12.5}
	const one = (100*10 + 600*1 + 300*12.5 + 100*50) / 1e6
	whole, failed := ok(textOf("hi")+usage("")+done), ok(textOf("hi")+finish("error")+usage("")+done)
	for name, tt := range map[string]struct {
		answers []http.HandlerFunc
		price   *Price
		want    float64
	}{
		"by the price":          {[]http.HandlerFunc{whole}, price, one},
		"with a failed attempt": {[]http.HandlerFunc{failed, whole}, price, 2 * one},
		"as the server says":    {[]http.HandlerFunc{ok(textOf("hi") + usage(`,"cost":0.25`) + done)}, nil, 0.25},
		"not known":             {[]http.HandlerFunc{whole}, nil, 0},
	} {
		res := newProbe(t, Config{BaseURL: serve(t, tt.answers...).URL, Facts: Facts{Price: tt.price}}).mustSend(t)
		if math.Abs(res.Cost-tt.want) > 1e-12 || res.Priced != (tt.want > 0) {
			t.Errorf("%s: got %v, %t, want %v", name, res.Cost, res.Priced, tt.want)
		}
	}
}

// Ollama drops whole messages to stay within its context, so its count is never far below ours.
func TestNoticesACountThatStopsGrowing(t *testing.T) {
	counted := func(n int) http.HandlerFunc {
		return ok(textOf("hi") + event(fmt.Sprintf(`{"usage":{"prompt_tokens":%d}}`, n)) + done)
	}
	brief := chat.Brief{System: strings.Repeat("word", 3800)}
	for second, warnings := range map[int]int{3950: 1, 4500: 0} {
		p := serve(t, counted(3900), counted(second)).probe(t)
		_, _ = p.send(t.Context(), brief)
		_, err := p.send(t.Context(), brief, chat.Message{Role: chat.Assistant, Text: "hi"}, chat.Message{Role: chat.ToolRole, Text: strings.Repeat("word", 600)})
		if err != nil || len(p.notices) != warnings {
			t.Errorf("with %d tokens read: %v, notices %q", second, err, p.notices)
		}
	}
}
