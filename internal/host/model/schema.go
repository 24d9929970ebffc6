package model

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"iflow/internal/shared/chat"
)

// schemaForm is how much of a tool's JSON Schema a server is shown. The tool checks
// its arguments either way.
type schemaForm int

const (
	schemaWhole schemaForm = iota
	// schemaSimple keeps types, descriptions and choices, with no unions, references or limits.
	schemaSimple
	// schemaFlat keeps those of the parameters themselves, and nothing of their parts.
	schemaFlat
	schemaRefused
)

// offer returns the tools as the server takes them.
func (d dialect) offer(tools []chat.Tool) []chat.Tool {
	if d.schemas == nil && d.maxTools == 0 {
		return tools
	}
	var offered []chat.Tool
	for _, t := range tools {
		if form := d.schemas[t.Name]; form < schemaRefused && (d.maxTools == 0 || len(offered) < d.maxTools) {
			t.Parameters = simplify(t.Parameters, form)
			offered = append(offered, t)
		}
	}
	return offered
}

func named(name string) func(chat.Tool) bool {
	return func(t chat.Tool) bool { return t.Name == name }
}

// simplifySchemas takes the tools that a refusal blames to the next form that
// differs. If it blames none, all are simplified, but none is left out.
func (o *outgoing) simplifySchemas(said string) {
	blamed, last := o.blamedTools(said), schemaRefused
	if blamed == nil {
		blamed, last = o.tools, schemaFlat
	}
	if o.dialect.schemas == nil {
		o.dialect.schemas = map[string]schemaForm{}
	}
	for form := schemaSimple; form <= last; form++ {
		changed := false
		for _, t := range blamed {
			if o.dialect.schemas[t.Name] < form && (form == schemaRefused || !sameSchema(t.Parameters, simplify(t.Parameters, form))) {
				o.dialect.schemas[t.Name], changed = form, true
			}
		}
		if changed {
			return
		}
	}
}

// blamedTools returns those that a refusal gives by name or by place.
func (o *outgoing) blamedTools(said string) (blamed []chat.Tool) {
	places := regexp.MustCompile(`function_declarations\[(\d+)`).FindAllStringSubmatch(said, -1)
	if places == nil {
		places = regexp.MustCompile(`tools[.\[](\d+)`).FindAllStringSubmatch(said, -1)
	}
	for i, t := range o.tools {
		name := strings.ToLower(wireName(t.Name))
		if mentions(said, "function '"+name+"'", "tool '"+name+"'", " "+name+" functiondeclaration", "`"+name+"` functiondeclaration") ||
			slices.ContainsFunc(places, func(place []string) bool { return place[1] == string(marshal(i)) }) {
			blamed = append(blamed, t)
		}
	}
	return blamed
}

// sameSchema ignores the order of keys.
func sameSchema(a, b json.RawMessage) bool {
	var x, y any // they may hold anything
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && string(marshal(x)) == string(marshal(y))
}

// looseSchema is the part of JSON Schema that says what to write.
type looseSchema struct {
	Ref         string                 `json:"$ref"`
	Defs        map[string]looseSchema `json:"$defs"`
	Definitions map[string]looseSchema

	Type                loose
	Description         string
	Enum                []json.RawMessage
	Const               json.RawMessage
	Properties          map[string]looseSchema
	Required            []string
	Items               *looseSchema
	AllOf, AnyOf, OneOf []looseSchema
}

// simpleSchema is the part that every server takes.
type simpleSchema struct {
	Type        string                  `json:"type"`
	Description string                  `json:"description,omitempty"`
	Enum        []string                `json:"enum,omitempty"`
	Properties  map[string]simpleSchema `json:"properties,omitzero"`
	Required    []string                `json:"required,omitempty"`
	Items       *simpleSchema           `json:"items,omitempty"`
}

func simplify(schema json.RawMessage, form schemaForm) json.RawMessage {
	if form == schemaWhole {
		return schema
	}
	s := simplifier{nodes: 1000}
	_ = json.Unmarshal(schema, &s.root) // it skips what has another shape, and reads the rest
	depth := map[schemaForm]int{schemaSimple: 6, schemaFlat: 1}[form]
	s.root.Type = "object"
	return marshal(s.simplify(s.root, depth))
}

type simplifier struct {
	root looseSchema
	// nodes bounds the work, which references could make endless.
	nodes int
}

func (s *simplifier) simplify(in looseSchema, depth int) simpleSchema {
	in = s.merge(in)
	out := simpleSchema{Type: typeOf(in), Description: in.Description}
	switch out.Type {
	case "string":
		if json.Unmarshal(marshal(in.Enum), &out.Enum) != nil || slices.Contains(out.Enum, "") {
			out.Enum = nil
		}
	case "array":
		out.Items = &simpleSchema{Type: "string"}
		if in.Items != nil && depth >= 0 {
			out.Items = new(s.simplify(*in.Items, depth-1))
		}
	case "object":
		out.Properties = map[string]simpleSchema{}
		for _, name := range slices.Sorted(maps.Keys(in.Properties)) {
			if depth > 0 && s.nodes > 0 {
				out.Properties[name] = s.simplify(in.Properties[name], depth-1)
			}
		}
		out.Required = slices.DeleteFunc(slices.Clone(in.Required), func(name string) bool { return out.Properties[name].Type == "" })
	}
	return out
}

// merge returns a schema with its reference and its alternatives folded into it.
// It has the properties of them all, and requires what they cannot do without.
func (s *simplifier) merge(in looseSchema) looseSchema {
	if s.nodes--; s.nodes <= 0 {
		return looseSchema{Type: in.Type}
	}
	if in.Const != nil {
		in.Enum = []json.RawMessage{in.Const}
	}
	all := slices.Clone(in.AllOf)
	for _, defs := range []map[string]looseSchema{s.root.Defs, s.root.Definitions} {
		if def, found := defs[path.Base(in.Ref)]; found {
			all = append(all, def)
		}
	}
	properties := map[string]looseSchema{}
	for i, part := range slices.Concat(all, in.AnyOf, in.OneOf) {
		if part = s.merge(part); part.Type == "null" {
			continue
		}
		in.Type, in.Description, in.Items = cmp.Or(in.Type, part.Type), cmp.Or(in.Description, part.Description), cmp.Or(in.Items, part.Items)
		in.Enum = slices.Concat(in.Enum, part.Enum)
		for name, property := range part.Properties {
			if other, both := properties[name]; both {
				property = looseSchema{AnyOf: []looseSchema{other, property}}
			}
			properties[name] = property
		}
		if i < len(all) {
			in.Required = slices.Concat(in.Required, part.Required)
		}
	}
	maps.Copy(properties, in.Properties)
	in.Properties = properties
	return in
}

// typeOf returns the first type but null that a schema names or implies.
func typeOf(s looseSchema) string {
	types := []string{string(s.Type)}
	_ = json.Unmarshal([]byte(s.Type), &types) // if it is a list
	switch i := slices.IndexFunc(types, func(t string) bool { return t != "" && t != "null" }); {
	case i >= 0:
		return types[i]
	case len(s.Properties) > 0:
		return "object"
	case s.Items != nil:
		return "array"
	}
	return "string"
}
