package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"iflow/internal/host/config/jsonc"
	"iflow/internal/host/policy"
	"iflow/internal/shared/hint"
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

// UserFile returns the path of the user's settings.
func (c *Config) UserFile() string { return filepath.Join(string(c.State), "settings.json") }

// UserDirs returns the user's folders for iflow and Gemini, the stronger first.
func (c *Config) UserDirs() []string {
	return []string{string(c.State), filepath.Join(c.Home, ".gemini")}
}

// Save sets one key in the user's settings, and leaves the rest of the file as it
// is. The value is written as in a variable. It does not change c.
func (c *Config) Save(key, text string) error {
	s, err := declared().find(key)
	if err != nil {
		return err
	}
	value, err := s.literal(text)
	if err != nil {
		return invalid(hint.Or(fmt.Errorf("%s: %w", key, err), s.tag("doc")))
	}
	return invalid(jsonc.Edit(c.UserFile(), func(doc *jsonc.Document) error {
		s.put(doc, key, value)
		return nil
	}))
}

// Unset removes a setting from the user's settings, under each of its spellings, and reports
// whether it was there.
func (c *Config) Unset(key string) (removed bool, err error) {
	s, err := declared().find(key)
	if err != nil {
		return false, err
	}
	err = jsonc.Edit(c.UserFile(), func(doc *jsonc.Document) error {
		for old := s.locate(doc); old != nil; old = s.locate(doc) {
			removed = true
			jsonc.Remove(doc.Root(), old)
		}
		return nil
	})
	return removed, invalid(err)
}

// put writes a value where the document has the setting, or else under key.
func (s *setting) put(doc *jsonc.Document, key string, value hujson.ValueTrimmed) {
	if old := s.locate(doc); old != nil {
		old.Value = value
		return
	}
	// "sandbox" may be an object, whose other keys must stay.
	if declared().groups[key] && declared().byKey[key+".enabled"] == s && hasBeneath(doc, key) {
		key += ".enabled"
	}
	doc.Set(strings.Split(key, "."), value)
}

func hasBeneath(doc *jsonc.Document, group string) (found bool) {
	walk("", doc.Root(), func(key string, _ *hujson.Value) { found = found || strings.HasPrefix(key, group+".") })
	return found
}

// locate returns the setting's value in a document, under its strongest spelling.
func (s *setting) locate(doc *jsonc.Document) (found *hujson.Value) {
	best := len(s.keys)
	walk("", doc.Root(), func(key string, v *hujson.Value) {
		if rank := slices.Index(s.keys, key); rank >= 0 && rank <= best {
			best, found = rank, v
		}
	})
	return found
}

// literal checks text, and returns it as JSON of the setting's type.
func (s *setting) literal(text string) (hujson.ValueTrimmed, error) {
	value := fromText(text, s.field.Type)
	if wholeReference(text) {
		return value, nil
	}
	v, err := entry{setting: s, value: value}.read(verbatim)
	if err != nil || !scalar(v.Type()) {
		return value, err
	}
	if v.Interface() == policy.Yolo {
		return nil, errors.New(yoloByFlag)
	}
	if on, isBool := parseBool(text); isBool && textual(v.Type()) {
		return hujson.Bool(on), nil
	}
	return hujson.Literal(encode(v)), nil
}
