package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/agext/levenshtein"
	"github.com/tailscale/hujson"

	"iflow/internal/shared/hint"
)

// setting is a field of [Settings] with its tags read.
type setting struct {
	field reflect.StructField
	index []int
	keys  []string
}

func (s *setting) key() string { return s.keys[0] }

func (s *setting) tag(name string) string { return s.field.Tag.Get(name) }

func (s *setting) list(tag string) []string {
	return strings.FieldsFunc(s.tag(tag), func(r rune) bool { return r == ',' || r == ' ' })
}

func (s *setting) is(trait string) bool { return slices.Contains(s.list("is"), trait) }

func (s *setting) in(settings *Settings) reflect.Value {
	return reflect.ValueOf(settings).Elem().FieldByIndex(s.index)
}

// catalogue finds settings by their keys.
type catalogue struct {
	all   []*setting
	byKey map[string]*setting
	// groups are the keys that have others beneath them.
	groups map[string]bool
	// folded maps what [fold] makes of a key or group to its spelling.
	folded map[string]string
}

var declared = sync.OnceValue(func() *catalogue {
	c := &catalogue{byKey: map[string]*setting{}, groups: map[string]bool{}, folded: map[string]string{}}
	for section := range reflect.TypeFor[Settings]().Fields() {
		for field := range section.Type.Fields() {
			c.add(&setting{field, slices.Concat(section.Index, field.Index), strings.Split(field.Tag.Get("key"), ",")})
		}
	}
	return c
})

func (c *catalogue) add(s *setting) {
	c.all = append(c.all, s)
	for _, key := range s.keys {
		c.byKey[key], c.folded[fold(key)] = s, key
		for i, r := range key {
			if r == '.' && !c.groups[key[:i]] {
				c.groups[key[:i]], c.folded[fold(key[:i])] = true, key[:i]
			}
		}
	}
}

// fold makes "tools.apiKey" and "TOOLS_API_KEY" alike.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// find returns the setting that a person means by key.
func (c *catalogue) find(key string) (*setting, error) {
	if s := c.byKey[key]; s != nil {
		return s, nil
	}
	if near := c.nearest(key); near != "" {
		return nil, hint.Errorf("%s: no such setting", key).Try("did you mean %s?", near)
	}
	return nil, hint.Errorf("%s: no such setting", key).Try("iflow config list --all shows them")
}

// nearest returns the key that was mistyped or misplaced as key, if any.
func (c *catalogue) nearest(key string) (near string) {
	best := min(3, 1+len(key)/3)
	for _, known := range slices.AppendSeq(slices.Collect(maps.Keys(c.byKey)), maps.Keys(c.groups)) {
		if len(known) > len(key)+4 || len(key) > len(known)+4 {
			continue
		}
		d := levenshtein.Distance(fold(key), fold(known), nil)
		if known != key && (d < best || d == best && near != "" && closer(key, known, near)) {
			best, near = d, known
		}
	}
	if near != "" {
		return near
	}
	last := key[strings.LastIndexByte(key, '.')+1:]
	for _, s := range c.all {
		for _, known := range s.keys {
			if known == last || last == key && strings.HasSuffix(known, "."+last) {
				return known
			}
		}
	}
	return ""
}

// closer reports whether a is more like key than b is, letter for letter.
func closer(key, a, b string) bool {
	return cmp.Or(levenshtein.Distance(key, a, nil)-levenshtein.Distance(key, b, nil), cmp.Compare(a, b)) < 0
}

// comment reports whether a field is by custom one.
func comment(name string) bool { return strings.IndexAny(name, "$_/") == 0 }

// foreign reports whether key is a peer's, or a comment.
func foreign(key string) bool {
	if comment(key[strings.LastIndexByte(key, '.')+1:]) {
		return true
	}
	for known := range strings.FieldsSeq(foreignKeys) {
		if key == known || strings.HasPrefix(key, known+".") {
			return true
		}
	}
	return false
}

// schema is a node of a JSON Schema.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Values      *schema            `json:"additionalProperties,omitempty"`
}

// Schema returns the JSON Schema of settings.json, with every spelling of every key.
func Schema() []byte {
	root := &schema{Dialect: "https://json-schema.org/draft/2020-12/schema", Description: "The settings of iflow.", Type: []string{"object"}}
	for _, s := range declared().all {
		for _, key := range s.keys {
			node, leaf := root.at(key), s.schema()
			leaf.Type = append(leaf.Type, node.Type...) // a key may also be a group, as "sandbox" is
			leaf.Properties = node.Properties
			*node = *leaf
		}
	}
	data, _ := json.MarshalIndent(root, "", "  ") // of strings and valid JSON
	return append(data, '\n')
}

// at returns the node for a dotted key, and makes those on the way.
func (n *schema) at(key string) *schema {
	for name := range strings.SplitSeq(key, ".") {
		if n.Properties == nil {
			if n.Properties = map[string]*schema{}; n.Dialect == "" {
				n.Type = append(n.Type, "object")
			}
		}
		if n.Properties[name] == nil {
			n.Properties[name] = &schema{}
		}
		n = n.Properties[name]
	}
	return n
}

func (s *setting) schema() *schema {
	node := schemaOf(s.field.Type)
	node.Description, node.Enum = s.tag("doc"), s.list("enum")
	if text := s.tag("default"); text != "" {
		value, _ := s.literal(text) // the tests load every default
		node.Default = hujson.Value{Value: value}.Pack()
	}
	return node
}

func schemaOf(t reflect.Type) *schema {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[SandboxChoice]():
		return &schema{Type: []string{"boolean", "string"}}
	case t == reflect.TypeFor[json.RawMessage]():
		return &schema{}
	case textual(t), kind == reflect.String:
		return &schema{Type: []string{"string"}}
	case kind == reflect.Pointer:
		return schemaOf(t.Elem())
	case kind == reflect.Bool:
		return &schema{Type: []string{"boolean"}}
	case kind == reflect.Int:
		return &schema{Type: []string{"integer"}}
	case kind == reflect.Float64:
		return &schema{Type: []string{"number"}}
	case kind == reflect.Slice && scalar(t.Elem()):
		return &schema{Type: []string{"array", "string"}, Items: schemaOf(t.Elem())}
	case kind == reflect.Slice:
		return &schema{Type: []string{"array"}, Items: schemaOf(t.Elem())}
	case kind == reflect.Map:
		return &schema{Type: []string{"object"}, Values: schemaOf(t.Elem())}
	}
	object := &schema{}
	for _, field := range reflect.VisibleFields(t) {
		if !field.Anonymous {
			*object.at(jsonName(field)) = *schemaOf(field.Type)
		}
	}
	return object
}
