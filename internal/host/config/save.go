package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"iflow/internal/host/config/jsonc"
	"iflow/internal/host/policy"
	"iflow/internal/shared/hint"
)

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
