package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/program"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/untrusted"
)

// vendor is a service that its own key is enough to select.
type vendor struct {
	keyVariable, urlVariable string
	root, path, model        string
	// protocol, if set, is spoken wherever urlVariable leads. Such variables are
	// often there for another program, so they never change a set-up that works
	// without them, and are not taken from a project's plain .env.
	protocol string
}

var vendors = []vendor{
	{"GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com", "/v1beta/openai", "gemini-4-argon", ""},
	{"OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", "", "gpt-6.1-sol", ""},
	{"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "", "claude-sonnet-5-5", "anthropic"},
}

// vendorVariable reports whether a project's plain .env can select or move a vendor with a variable.
func vendorVariable(name string) bool {
	return slices.ContainsFunc(vendors, func(v vendor) bool { return v.protocol == "" && (name == v.keyVariable || name == v.urlVariable) })
}

const endpointHint = `set the endpoint, its key and a model, here or as baseUrl, apiKey and modelName in ~/.iflow/settings.json:
  export IFLOW_BASE_URL=https://api.example.com/v1 IFLOW_API_KEY=... IFLOW_MODEL_NAME=...
a local server needs no key, and ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENAI_API_KEY alone selects that vendor`

// keyPatience is how long a command that prints a credential may take. It may have a person sign in.
const keyPatience = 2 * time.Minute

// runForKey runs such a command where it can find nothing that the sandbox wrote.
func (c *Config) runForKey(ctx context.Context, command string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, keyPatience, fmt.Errorf("it took more than %v", keyPatience))
	defer cancel()
	shell := program.Program{Argv: []string{"/bin/sh", "-c"}, Dir: string(c.State), Env: untrusted.TrimPath(c.HostEnv(), c.Reach())}
	if runtime.GOOS == "windows" {
		shell.Argv = []string{c.environment["ComSpec"], "/c"}
	}
	if err := os.MkdirAll(shell.Dir, 0o700); err != nil {
		return "", err
	}
	return shell.Output(ctx, command)
}

func (c *Config) fetchKey(ctx context.Context) (string, error) {
	key, err := c.runForKey(ctx, c.Model.KeyCommand)
	if err == nil && key == "" {
		err = errors.New("it printed nothing")
	}
	if err != nil {
		return "", hint.Errorf("apiKeyCommand in %s: %w", c.origin("apiKeyCommand"), err).Try("it must print the key alone, and it runs in %s", c.State)
	}
	return key, nil
}

// vendorSetting returns one of a vendor's variables.
func (c *Config) vendorSetting(name string) string {
	if vendorVariable(name) {
		return c.variables[name]
	}
	value := c.environment[name]
	for _, file := range slices.Backward(c.envFiles) {
		if dedicated(file.path) || !c.ofProject(file.layer) {
			value = cmp.Or(value, file.variables[name])
		}
	}
	return value
}

// selectVendor completes an endpoint that has no key with a vendor's, which goes
// only to that vendor, or to the address in the vendor's own variable.
func (c *Config) selectVendor(m *Endpoint) {
	for _, v := range vendors {
		key := c.vendorSetting(v.keyVariable)
		base := strings.TrimRight(cmp.Or(c.vendorSetting(v.urlVariable), v.root), "/") + v.path
		meant := sameServer(m.BaseURL, base) && (v.protocol == "" || v.protocol == m.Protocol || sameServer(base, v.root))
		if key != "" && (m.BaseURL == "" || meant) {
			m.BaseURL, m.APIKey, m.Model, m.Protocol = cmp.Or(m.BaseURL, base), key, cmp.Or(m.Model, v.model), cmp.Or(m.Protocol, v.protocol)
			return
		}
	}
}

// Endpoint is where the model is, once the vendors' variables have had their say.
type Endpoint struct {
	BaseURL, Protocol, APIKey, Model string
	// FetchKey, if set, runs apiKeyCommand.
	FetchKey func(context.Context) (string, error)
}

// WithEndpoint returns the configuration with another server. That is given none of
// the present one's credentials.
func (c *Config) WithEndpoint(e Endpoint) *Config {
	return c.With(func(next *Config) {
		m := &next.Model
		m.BaseURL, m.Protocol, m.APIKey, m.Name, m.KeyCommand, m.Headers = e.BaseURL, e.Protocol, e.APIKey, e.Model, "", nil
	})
}

// Endpoint returns where the model is, or [ErrNoEndpoint].
func (c *Config) Endpoint() (Endpoint, error) {
	s := c.Model
	m := Endpoint{BaseURL: s.BaseURL, Protocol: s.Protocol, APIKey: s.APIKey, Model: s.Name}
	switch {
	case m.APIKey != "":
	case s.KeyCommand != "":
		m.FetchKey = c.fetchKey
	default:
		c.selectVendor(&m)
	}
	headerKeys := keysIn(reflect.ValueOf(s.Headers))
	unset := slices.IndexFunc(headerKeys, wholeReference)
	var cause string
	switch {
	case m.BaseURL == "" && m.FetchKey != nil:
		cause = fmt.Sprintf("%s gives a command for the API key, but no endpoint is set", c.origin("apiKeyCommand"))
	case m.BaseURL == "" && m.APIKey == "":
		cause = "no endpoint or API key is set"
	case m.BaseURL == "":
		cause = fmt.Sprintf("%s gives an API key, but no endpoint is set", c.origin("apiKey"))
	case wholeReference(m.APIKey):
		cause = fmt.Sprintf("apiKey in %s refers to %s, which is not set", c.origin("apiKey"), m.APIKey)
	case wholeReference(m.BaseURL):
		cause = fmt.Sprintf("baseUrl in %s refers to %s, which is not set", c.origin("baseUrl"), m.BaseURL)
	case unset >= 0:
		cause = fmt.Sprintf("modelHeaders in %s refers to %s, which is not set", c.origin("modelHeaders"), headerKeys[unset])
	case m.Model == "":
		cause = "no model is named"
	default:
		return m, nil
	}
	if skipped := c.skippedKeyFile(); skipped != "" {
		cause += fmt.Sprintf("; %s has a key, but was skipped because the folder is %s (see iflow trust)", skipped, c.Trust.Level)
	}
	return m, failure{hint.Errorf("model: %s", cause).Try(endpointHint), ErrNoEndpoint}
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
