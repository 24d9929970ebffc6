package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/lazy"
)

// shortestKey tells a key from a placeholder such as "ollama".
const shortestKey = 8

const redacted = "[redacted]"

// Secret is a string that is redacted when it is written as JSON.
type Secret string

// MarshalText hides the value.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// otherKeyVariables hold the keys of other vendors' agents.
var otherKeyVariables = []string{"GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "CODEX_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}

// holdsKey reports whether a variable is, by its name, a model key.
func holdsKey(name string) bool {
	if s := declared().byKey[keyOf(name)]; s != nil {
		return s.is("secret")
	}
	return slices.Contains(otherKeyVariables, name) || slices.ContainsFunc(vendors, func(v vendor) bool { return name == v.keyVariable })
}

// findKeys sets Keys and KeyFiles. A key that a stronger layer overrides, or that
// lies in an untrusted file, is no less a key.
func (c *Config) findKeys(sources ...*files) {
	note := func(key, file string) {
		if key = strings.TrimSpace(key); len(key) >= shortestKey && !slices.Contains(c.Keys, key) {
			c.Keys = append(c.Keys, key)
		}
		if key != "" && file != "" && !slices.Contains(c.KeyFiles, file) {
			c.KeyFiles = append(c.KeyFiles, file)
		}
	}
	var envFiles []*envFile
	for _, f := range sources {
		envFiles = append(envFiles, f.env...)
		for _, l := range f.settings {
			c.findSettingKeys(l, note)
		}
	}
	envFiles = append(envFiles, &envFile{variables: c.environment})
	c.findSettingKeys(c.environment.layer(""), note)
	for _, file := range envFiles {
		for name, value := range file.variables {
			if holdsKey(name) {
				note(value, file.path)
			}
		}
	}
	for _, file := range envFiles {
		if slices.ContainsFunc(slices.Collect(maps.Values(file.variables)), c.containsKey) && file.path != "" && !slices.Contains(c.KeyFiles, file.path) {
			c.KeyFiles = append(c.KeyFiles, file.path)
		}
	}
	slices.Sort(c.Keys)
}

func (c *Config) findSettingKeys(l *layer, note func(key, file string)) {
	for _, e := range l.entries {
		if !e.is("secret") {
			continue
		}
		value, _ := e.read(verbatim)
		for _, written := range keysIn(value) {
			switch key := c.variables.expand(written); {
			case wholeReference(key):
			case strings.Contains(written, key):
				note(key, l.file)
			case !c.ofProject(l) || c.trusted() && (c.project.has(l) || c.rootApplies()):
				note(key, "")
			}
		}
	}
}

// credentialHeader matches the names of the headers that carry a key.
var credentialHeader = lazy.Regexp(`(?i)auth|key|token|secret|cookie|password`)

// keysIn returns the keys in a secret setting: itself, or the last word of some headers.
func keysIn(setting reflect.Value) (keys []string) {
	headers, ok := setting.Interface().(map[string]Secret)
	if !ok {
		return []string{setting.String()}
	}
	for name, value := range headers {
		if words := strings.Fields(string(value)); len(words) > 0 && credentialHeader().MatchString(name) && !strings.Contains(string(value), "{key}") {
			keys = append(keys, words[len(words)-1])
		}
	}
	return keys
}

// texts returns a string, or the values of a map of them.
func texts(v reflect.Value) (all []string) {
	if v.Kind() != reflect.Map {
		return []string{v.String()}
	}
	for _, value := range v.Seq2() {
		all = append(all, value.String())
	}
	return all
}

// wholeReference reports whether text is a variable that was not set.
func wholeReference(text string) bool {
	return text != "" && rules.Reference().FindString(text) == text
}

func (c *Config) containsKey(text string) bool {
	return slices.ContainsFunc(c.Keys, func(key string) bool { return strings.Contains(text, key) })
}

// Redact removes the model keys from text.
func (c *Config) Redact(text string) string {
	for _, key := range slices.Backward(c.Keys) { // so a key goes before its own prefix
		text = strings.ReplaceAll(text, key, redacted)
	}
	return text
}

func (c *Config) withoutKeys(v variables) []string {
	environ := []string{}
	for _, name := range v.names() {
		if name != "" && !holdsKey(name) && !c.containsKey(v[name]) {
			environ = append(environ, name+"="+v[name])
		}
	}
	return environ
}

// HostEnv returns the real environment less every model key, by name and by
// value, for the programs that the host starts.
func (c *Config) HostEnv() []string { return c.withoutKeys(c.environment) }

// SandboxEnv returns the variables of .iflow/.env and .gemini/.env, the user's
// and a trusted project's, less model keys.
func (c *Config) SandboxEnv() []string {
	passed := variables{}
	for _, file := range c.envFiles {
		if dedicated(file.path) {
			maps.Copy(passed, file.variables)
		}
	}
	return c.withoutKeys(passed)
}
