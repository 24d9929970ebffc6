package param

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// Schema returns the JSON Schema of the struct T. It panics if a tag is
// malformed or a field has a type that no parameter can have.
func Schema[T any]() json.RawMessage {
	data, err := json.Marshal(describe(reflect.TypeFor[T]()))
	if err != nil {
		panic(err)
	}
	return data
}

// schema is the part of JSON Schema that every model server accepts.
type schema struct {
	Type        string      `json:"type"`
	Description string      `json:"description,omitempty"`
	Enum        []string    `json:"enum,omitempty"`
	Minimum     json.Number `json:"minimum,omitempty"`
	Maximum     json.Number `json:"maximum,omitempty"`
	Items       *schema     `json:"items,omitempty"`
	Properties  properties  `json:"properties,omitzero"`
	Required    []string    `json:"required,omitempty"`
}

// properties is a JSON object that keeps its order. Models write arguments in
// the declared order, and old_string must come to mind before new_string.
type properties []property

type property struct {
	name   string
	schema *schema
}

func (ps properties) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, p := range ps {
		value, err := json.Marshal(p.schema)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = fmt.Appendf(out, "%q:%s", p.name, value)
	}
	return append(out, '}'), nil
}

func describe(t reflect.Type) *schema {
	switch t.Kind() {
	case reflect.String:
		return &schema{Type: "string"}
	case reflect.Int:
		return &schema{Type: "integer"}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Slice:
		return &schema{Type: "array", Items: describe(t.Elem())}
	case reflect.Struct:
		return describeStruct(t)
	}
	panic("param: unsupported type " + t.String())
}

func describeStruct(t reflect.Type) *schema {
	object := &schema{Type: "object", Properties: properties{}}
	for _, f := range fields(t) {
		doc, declared := f.Tag.Lookup("doc")
		if !declared {
			continue
		}
		if value, ok := f.Tag.Lookup("default"); ok {
			doc += " Default: " + value + "."
		}
		s := describe(f.Type)
		s.Description, s.Enum = doc, f.enum
		s.Minimum, s.Maximum = json.Number(f.Tag.Get("min")), json.Number(f.Tag.Get("max"))
		object.Properties = append(object.Properties, property{f.names[0], s})
		if f.required {
			object.Required = append(object.Required, f.names[0])
		}
	}
	return object
}
