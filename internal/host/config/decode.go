package config

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"iflow/internal/host/config/jsonc"
)

// decoder fills typed values from JSON. It forgives what the peers forgive: a
// number or boolean in quotes, and one item in place of a list. Its errors never
// quote a value, which may be a misplaced key.
type decoder struct {
	// expand replaces the variables in a string.
	expand func(string) string
	// closed refuses unknown fields, where a mistyped one would lift a limit.
	closed bool
}

var verbatim = decoder{expand: func(s string) string { return s }}

// decode sets v. Of a map, or a list of objects, it keeps the entries that are in order.
func (d decoder) decode(value hujson.ValueTrimmed, v reflect.Value) error {
	switch {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		standard := hujson.Value{Value: value}.Clone()
		standard.Minimize()
		v.SetBytes(standard.Pack())
		return nil
	case value.Kind() == 'n':
		return nil
	case v.Kind() == reflect.Pointer:
		target := reflect.New(v.Type().Elem())
		err := d.decode(value, target.Elem())
		if err == nil {
			v.Set(target)
		}
		return err
	case scalar(v.Type()):
		literal, ok := value.(hujson.Literal)
		if !ok {
			return expected(v.Type())
		}
		return parseScalar(d.expand(literal.String()), v)
	case v.Kind() == reflect.Slice:
		return d.decodeList(value, v)
	}
	object, ok := value.(*hujson.Object)
	switch {
	case !ok:
		return expected(v.Type())
	case v.Kind() == reflect.Map:
		return d.decodeMap(object, v)
	}
	return d.decodeStruct(object, v)
}

func (d decoder) decodeList(value hujson.ValueTrimmed, v reflect.Value) error {
	items := []hujson.Value{{Value: value}}
	if list, ok := value.(*hujson.Array); ok {
		items = list.Elements
	} else if value.Kind() != '"' {
		return expected(v.Type())
	}
	list := reflect.MakeSlice(v.Type(), 0, len(items))
	var errs error
	for i, item := range items {
		element := reflect.New(v.Type().Elem()).Elem()
		if err := d.decode(item.Value, element); err != nil {
			errs = errors.Join(errs, fmt.Errorf("item %d: %w", i+1, err))
		} else {
			list = reflect.Append(list, element)
		}
	}
	if errs == nil || !scalar(v.Type().Elem()) {
		v.Set(list)
	}
	return errs
}

func (d decoder) decodeMap(object *hujson.Object, v reflect.Value) (errs error) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, m := range object.Members {
		entry := reflect.New(v.Type().Elem()).Elem()
		if err := d.decode(m.Value.Value, entry); err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s: %w", jsonc.Name(&m), err))
			if entry.Kind() != reflect.Slice || entry.IsNil() {
				continue
			}
		}
		v.SetMapIndex(reflect.ValueOf(jsonc.Name(&m)), entry)
	}
	return errs
}

func (d decoder) decodeStruct(object *hujson.Object, v reflect.Value) error {
	var names []string
	for _, field := range reflect.VisibleFields(v.Type()) {
		names = append(names, jsonName(field))
		if member := jsonc.Member(object, jsonName(field)); member != nil && !field.Anonymous {
			if err := d.decode(member.Value, v.FieldByIndex(field.Index)); err != nil {
				return fmt.Errorf("%s: %w", jsonName(field), err)
			}
		}
	}
	for _, m := range object.Members {
		if name := jsonc.Name(&m); d.closed && !slices.Contains(names, name) && !comment(name) {
			return fmt.Errorf("%.40q is not one of %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func textual(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func scalar(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return textual(t) || t.Kind() != reflect.Slice && t.Kind() != reflect.Map && t.Kind() != reflect.Struct
}

func parseScalar(text string, v reflect.Value) error {
	word := strings.TrimSpace(text)
	if u, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return u.UnmarshalText([]byte(word))
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		b, ok := parseBool(word)
		if !ok {
			return expected(v.Type())
		}
		v.SetBool(b)
	default:
		n, err := strconv.ParseFloat(word, 64)
		switch {
		case err != nil || !(math.Abs(n) <= math.MaxInt32) || v.CanInt() && n != math.Trunc(n):
			return expected(v.Type())
		case v.CanInt():
			v.SetInt(int64(n))
		default:
			v.SetFloat(n)
		}
	}
	return nil
}

func parseBool(word string) (value, ok bool) {
	switch strings.ToLower(word) {
	case "true", "1", "yes", "on":
		return true, true
	case "false", "0", "no", "off":
		return false, true
	}
	return false, false
}

func expected(t reflect.Type) error { return errors.New("expected " + describeType(t)) }

func describeType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case textual(t), kind == reflect.String:
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Int:
		return "a whole number"
	case kind == reflect.Float64:
		return "a number"
	case kind == reflect.Slice:
		return "a list"
	}
	return "an object"
}

// fromText reads a value as a variable or a flag gives it: JSON for an object,
// JSON or commas for a list, and otherwise bare.
func fromText(text string, t reflect.Type) hujson.ValueTrimmed {
	if value, ok := structured(text); ok && !scalar(t) {
		return value
	}
	if t.Kind() != reflect.Slice {
		return hujson.String(text)
	}
	list := &hujson.Array{}
	for _, item := range splitList(text) {
		jsonc.Append(list, hujson.String(item))
	}
	return list
}

func structured(text string) (hujson.ValueTrimmed, bool) {
	if strings.IndexAny(strings.TrimSpace(text), "[{") != 0 {
		return nil, false
	}
	value, err := hujson.Parse([]byte(text))
	return value.Value, err == nil
}

// splitList cuts at commas, except in brackets: "ShellTool(cut -f1,2)" is one item.
func splitList(text string) (items []string) {
	depth, start := 0, 0
	for i, r := range text + "," {
		switch {
		case r == '(' || r == '{':
			depth++
		case r == ')' || r == '}':
			depth--
		case r == ',' && (depth <= 0 || i == len(text)):
			if item := strings.TrimSpace(text[start:i]); item != "" {
				items = append(items, item)
			}
			start = i + 1
		}
	}
	return items
}
