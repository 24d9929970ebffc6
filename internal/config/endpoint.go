package config

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"iflow/internal/model"
)

// vendor is a service that its own key is enough to select.
type vendor struct {
	keyVariable, urlVariable string
	root, path, model        string
}

var vendors = []vendor{
	{"GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com", "/v1beta/openai", "gemini-2.5-pro"},
	{"OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", "", "gpt-5"},
}

func vendorVariable(name string) bool {
	return slices.ContainsFunc(vendors, func(v vendor) bool { return name == v.keyVariable || name == v.urlVariable })
}

const endpointHint = `hint: set the endpoint, its key and a model, here or as baseUrl, apiKey and modelName in ~/.iflow/settings.json:
  export IFLOW_BASE_URL=https://api.example.com/v1 IFLOW_API_KEY=... IFLOW_MODEL_NAME=...
a local server needs no key, and GEMINI_API_KEY or OPENAI_API_KEY alone selects that vendor`

// Endpoint returns where the model is, or [ErrNoEndpoint]. A vendor's key goes
// only to that vendor, or to the address in the vendor's own variable.
func (c *Config) Endpoint() (model.Config, error) {
	m := model.Config{BaseURL: c.Model.BaseURL, APIKey: c.Model.APIKey, Model: c.Model.Name, Proxy: c.Model.Proxy,
		StallTimeout: time.Duration(max(c.Model.Timeout, 0)) * time.Millisecond}
	for _, v := range vendors {
		key := c.variables[v.keyVariable]
		base := strings.TrimRight(cmp.Or(c.variables[v.urlVariable], v.root), "/") + v.path
		if key != "" && m.APIKey == "" && (m.BaseURL == "" || sameServer(m.BaseURL, base)) {
			m.BaseURL, m.APIKey, m.Model = cmp.Or(m.BaseURL, base), key, cmp.Or(m.Model, v.model)
		}
	}
	var cause string
	switch {
	case m.BaseURL == "" && m.APIKey == "":
		cause = "no endpoint or API key is set"
	case m.BaseURL == "":
		cause = fmt.Sprintf("%s gives an API key, but no endpoint is set", c.origin("apiKey"))
	case wholeReference(m.APIKey):
		cause = fmt.Sprintf("apiKey in %s refers to %s, which is not set", c.origin("apiKey"), m.APIKey)
	case wholeReference(m.BaseURL):
		cause = fmt.Sprintf("baseUrl in %s refers to %s, which is not set", c.origin("baseUrl"), m.BaseURL)
	case m.Model == "":
		cause = "no model is named"
	default:
		return m, nil
	}
	if skipped := c.skippedKeyFile(); skipped != "" {
		cause += fmt.Sprintf("; %s has a key, but was skipped because the folder is %s (see iflow trust)", skipped, c.Trust.Level)
	}
	return m, failure{fmt.Errorf("model: %s\n%s", cause, endpointHint), ErrNoEndpoint}
}

func (c *Config) skippedKeyFile() string {
	layers := slices.Clone(c.project.settings)
	for _, file := range c.project.env {
		layers = append(layers, file.layer)
	}
	for _, l := range layers {
		if !c.trusted() && slices.Contains(c.KeyFiles, l.file) {
			return l.file
		}
	}
	return ""
}

func sameServer(a, b string) bool {
	u, errA := url.Parse(a)
	v, errB := url.Parse(b)
	return errA == nil && errB == nil && u.Scheme == v.Scheme && strings.EqualFold(u.Host, v.Host)
}
