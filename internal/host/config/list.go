package config

import (
	"encoding/json"
	"net/url"
	"reflect"
	"strings"
)

// Value is a setting as it stands, with secrets redacted.
type Value struct {
	Key string
	// Text is a string as it is, and anything else as JSON.
	Text string
	// Origin is the file and line, variable or flag that set it, or "default".
	Origin string
}

// IsDefault reports whether no layer sets the value.
func (v Value) IsDefault() bool { return v.Origin == "default" }

// Get returns a setting, by any of its keys. A key with others beneath it, such as
// "fileFiltering", is not one.
func (c *Config) Get(key string) (Value, error) {
	s, err := declared().find(key)
	if err != nil {
		return Value{}, err
	}
	return c.value(s), nil
}

// List returns every setting.
func (c *Config) List() (values []Value) {
	for _, s := range declared().all {
		values = append(values, c.value(s))
	}
	return values
}

// Ignored returns the keys in the files that name no setting, without their values.
func (c *Config) Ignored() (values []Value) {
	for _, s := range c.strays {
		values = append(values, Value{Key: s.key, Origin: s.origin})
	}
	return values
}

func (c *Config) value(s *setting) Value {
	origin := c.origin(s.key())
	if origin == "" {
		origin = "default"
	}
	return Value{s.key(), c.Redact(s.show(s.in(&c.Settings))), origin}
}

func (s *setting) show(v reflect.Value) string {
	switch kind := v.Kind(); {
	case v.IsZero() && (kind == reflect.String || kind == reflect.Pointer):
		return ""
	case v.IsZero() && kind == reflect.Slice:
		return "[]"
	case v.IsZero() && kind == reflect.Map:
		return "{}"
	case s.is("secret"):
		return redacted
	}
	text := encode(v)
	_ = json.Unmarshal([]byte(text), &text) // takes the quotes off a string, and leaves the rest
	return withoutPassword(text)
}

func encode(v reflect.Value) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v.Interface()) // cannot fail for the types of Settings
	return strings.TrimSpace(out.String())
}

func withoutPassword(text string) string {
	if u, err := url.Parse(text); err == nil && u.User != nil {
		return u.Redacted()
	}
	return text
}
