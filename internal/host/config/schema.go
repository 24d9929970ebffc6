package config

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/tailscale/hujson"
)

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
