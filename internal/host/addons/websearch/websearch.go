// Package websearch asks a search service on the model's behalf. It runs on the
// host, which holds the service's key.
package websearch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"iflow/internal/shared/hint"
)

const (
	maxQueryChars = 400
	maxResults    = 10
	maxReplyBytes = 4 << 20
	timeout       = 30 * time.Second
)

// Provider is a kind of service.
type Provider string

// The providers.
const (
	Brave   Provider = "brave"
	SearXNG Provider = "searxng"
	Tavily  Provider = "tavily"
)

// Service is a search service.
type Service struct {
	provider Provider
	endpoint *url.URL
	key      string
}

// New returns the service that the settings name, or nil if they name none. A key
// alone is enough only if it shows whose it is: it may well be for another service.
func New(provider Provider, address, key string) (*Service, error) {
	switch {
	case provider != "":
	case address != "":
		return nil, hint.Errorf("searchUrl: the kind of service is not known").Try("set searchProvider to brave, searxng or tavily")
	case strings.HasPrefix(key, "tvly-"):
		provider = Tavily
	default:
		return nil, nil
	}
	usual := map[Provider]string{Brave: "https://api.search.brave.com/res/v1/web/search", Tavily: "https://api.tavily.com/search"}
	endpoint, err := url.Parse(cmp.Or(address, usual[provider]))
	switch {
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		return nil, hint.Errorf("searchUrl: %s needs an http:// or https:// address", provider).Try("set one such as http://localhost:8080/search")
	case provider == SearXNG:
		key = ""
	case key == "":
		return nil, hint.Errorf("searchApiKey: %s needs a key", provider).Try("set IFLOW_SEARCH_API_KEY")
	}
	return &Service{provider, endpoint, key}, nil
}

// reply has the parts of any provider's answer that are used.
type reply struct {
	Results []hit `json:"results"`
	Web     struct {
		Results []hit `json:"results"`
	} `json:"web"`
}

type hit struct {
	Title       string `json:"title"`
	URL         string `json:"url"`
	Content     string `json:"content"`
	Description string `json:"description"`
}

// Search returns the best results, as text for a model.
func (s *Service) Search(ctx context.Context, client *http.Client, query string) (string, error) {
	if strings.TrimSpace(query) == "" || len([]rune(query)) > maxQueryChars {
		return "", fmt.Errorf("query must have 1 to %d characters", maxQueryChars)
	}
	hits, err := s.ask(ctx, client, query)
	if err != nil {
		return "", fmt.Errorf("%s at %s: %w", s.provider, s.endpoint.Host, err)
	}
	var out strings.Builder
	for i, h := range hits[:min(len(hits), maxResults)] {
		fmt.Fprintf(&out, "%d. %.300s\n%.2000s\n%.2000s\n\n", i+1, h.Title, h.URL, cmp.Or(h.Content, html.UnescapeString(h.Description)))
	}
	return cmp.Or(strings.TrimSpace(out.String()), "Nothing was found."), nil
}

func (s *Service) ask(ctx context.Context, client *http.Client, query string) ([]hit, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := s.request(ctx, query)
	if err != nil {
		return nil, err
	}
	res, err := client.Do(req)
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the address, which may hold a token
	}
	defer res.Body.Close()
	switch denied := res.StatusCode == http.StatusUnauthorized || res.StatusCode == http.StatusForbidden; {
	case denied && s.provider == SearXNG:
		return nil, hint.Errorf("%s", res.Status).Try("add json to search.formats in its settings.yml")
	case denied:
		return nil, hint.Errorf("%s", res.Status).Try("check searchApiKey")
	case res.StatusCode != http.StatusOK:
		return nil, errors.New(res.Status)
	}
	var r reply
	if err := json.NewDecoder(io.LimitReader(res.Body, maxReplyBytes)).Decode(&r); err != nil {
		return nil, hint.Errorf("the reply cannot be read: %w", err).Try("check searchUrl and searchProvider")
	}
	return append(r.Results, r.Web.Results...), nil
}

func (s *Service) request(ctx context.Context, query string) (*http.Request, error) {
	method, to, params := http.MethodGet, *s.endpoint, s.endpoint.Query()
	header := http.Header{"Accept": {"application/json"}}
	var body []byte
	switch s.provider {
	case SearXNG:
		params.Set("q", query)
		params.Set("format", "json")
	case Brave:
		params.Set("q", query)
		params.Set("count", strconv.Itoa(maxResults))
		params.Set("text_decorations", "false")
		header.Set("X-Subscription-Token", s.key)
	case Tavily:
		method = http.MethodPost
		body, _ = json.Marshal(struct { // a string and a number always encode
			Query string `json:"query"`
			Max   int    `json:"max_results"`
		}{query, maxResults})
		header.Set("Content-Type", "application/json")
		header.Set("Authorization", "Bearer "+s.key)
	}
	to.RawQuery = params.Encode()
	req, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err == nil {
		req.Header = header
	}
	return req, err
}
