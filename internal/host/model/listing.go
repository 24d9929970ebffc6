package model

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"iflow/internal/shared/hint"
)

const (
	listPatience = 20 * time.Second
	// factsPatience is short, since the start waits for the answer and can do without.
	factsPatience = 3 * time.Second
	maxListBytes  = 16 << 20
)

// listed is a model as its server describes it. Servers have many names for the
// size of its context.
type listed struct {
	ID    string `json:"id"`
	Owner string `json:"owned_by"`

	Loaded      int `json:"loaded_context_length"` // LM Studio
	Length      int `json:"context_length"`        // OpenRouter, Together, Ollama
	Window      int `json:"context_window"`        // Groq
	ModelLength int `json:"max_model_len"`         // vLLM, SGLang
	MaxLength   int `json:"max_context_length"`    // Mistral
	MaxInput    int `json:"max_input_tokens"`      // Anthropic, LiteLLM
	MaxOutput   int `json:"max_tokens"`            // Anthropic

	// Pricing is OpenRouter's, in dollars a token.
	Pricing struct {
		Prompt, Completion loose
		Read               loose `json:"input_cache_read"`
		Write              loose `json:"input_cache_write"`
	} `json:"pricing"`
}

func (m listed) facts() Facts {
	facts := Facts{Context: max(0, cmp.Or(m.Loaded, m.Length, m.Window, m.ModelLength, m.MaxLength, m.MaxInput)), Output: max(0, m.MaxOutput)}
	if p := m.Pricing; dollars(p.Prompt) != nil && dollars(p.Completion) != nil {
		perMillion := func(text loose) float64 { return 1e6 * *cmp.Or(dollars(text), new(0.0)) }
		facts.Price = &Price{perMillion(p.Prompt), perMillion(p.Completion), perMillion(p.Read), perMillion(p.Write)}
	}
	return facts
}

type listing []listed

func (l listing) find(name string) (listed, bool) {
	i := slices.IndexFunc(l, func(m listed) bool { return m.ID == name || m.ID == "models/"+name || m.ID == name+":latest" })
	if i < 0 {
		return listed{}, false
	}
	return l[i], true
}

func (l listing) names() (names []string) {
	for _, m := range l {
		names = append(names, strings.TrimPrefix(m.ID, "models/")) // as Gemini has them
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// List returns the names of the models that the server offers, in order. They are
// not safe to display as they are.
func (c *Client) List(ctx context.Context) ([]string, error) {
	models, err := c.listing(ctx)
	return models.names(), err
}

func (c *Client) listing(ctx context.Context) (listing, error) {
	at := under(c.base, "/models")
	if c.config.Protocol == Anthropic && at.RawQuery == "" {
		at.RawQuery = "limit=1000"
	}
	list, err := ask[struct{ Data listing }](ctx, c, listPatience, at, nil)
	return list.Data, err
}

// ask puts a question about the server to it, once. Fields of the answer that have
// another type than expected are passed over.
func ask[Answer any](ctx context.Context, c *Client, patience time.Duration, at *url.URL, body []byte) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	key, err := c.key.get(ctx)
	if err != nil {
		return answer, err
	}
	resp, err := c.send(ctx, key, at, body)
	if err != nil {
		return answer, c.explain(connectionFault(err), 1)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return answer, c.explain(statusFault(resp), 1)
	}
	var raw json.RawMessage
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxListBytes)).Decode(&raw); err != nil {
		return answer, hint.Errorf("%s: not a list of models: %w", publicURL(at), err).Try("check the endpoint, or name the model yourself")
	}
	_ = json.Unmarshal(raw, &answer)
	return answer, nil
}

// askFacts returns what the server tells of the model, which may be nothing.
func (c *Client) askFacts(ctx context.Context) Facts {
	brief, cancel := context.WithTimeout(ctx, factsPatience)
	defer cancel()
	models, _ := c.listing(brief)
	m, found := models.find(c.config.Model)
	if !found && len(models) == 1 {
		m = models[0] // such a server answers to any name
	}
	facts, root := m.facts(), *c.base
	if root.Path = strings.TrimSuffix(root.Path, "/v1"); facts.Context > 0 {
		return facts
	}
	// A local server chooses the size when it loads a model, and tells it elsewhere.
	switch {
	case m.Owner == "llamacpp":
		type props struct {
			Settings struct {
				Context int `json:"n_ctx"`
			} `json:"default_generation_settings"`
		}
		answer, _ := ask[props](ctx, c, factsPatience, under(&root, "/props"), nil)
		facts.Context = max(0, answer.Settings.Context)
	case m.Owner == "organization_owner":
		answer, _ := ask[struct{ Data listing }](ctx, c, factsPatience, under(&root, "/api/v0/models"), nil)
		m, _ = answer.Data.find(m.ID)
		facts.Context = max(0, m.Loaded)
	case found && strings.Contains(m.ID, ":"): // Ollama gives every name a tag
		facts.Context = c.ollamaContext(ctx, &root, m.ID)
	}
	return facts
}

// ollamaContext loads the model if need be, as the first request would have to.
func (c *Client) ollamaContext(ctx context.Context, root *url.URL, name string) int {
	type running struct {
		Models []struct {
			listed
			Name string `json:"name"`
		}
	}
	for loaded := false; ; loaded = true {
		answer, err := ask[running](ctx, c, factsPatience, under(root, "/api/ps"), nil)
		for _, m := range answer.Models {
			if m.Name == name {
				return m.facts().Context
			}
		}
		if err != nil || loaded {
			return 0
		}
		_, _ = ask[struct{}](ctx, c, c.config.StallTimeout, under(root, "/api/generate"), marshal(map[string]string{"model": name})) // the next answer tells
	}
}
