package param

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Decode reads a JSON object into the struct T. It forgives what models
// commonly write: any value wrapped in a string, one item in place of a list,
// null or an impossible zero for an absent argument, and arguments that T does
// not have.
func Decode[T any](args string) (T, error) {
	var v T
	if args = strings.TrimSpace(args); args == "" || args == "null" {
		args = "{}"
	}
	var raw json.RawMessage
	if err := json.Unmarshal([]byte(args), &raw); err != nil {
		return v, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	err := decode(raw, reflect.ValueOf(&v).Elem())
	return v, err
}

func decode(raw json.RawMessage, v reflect.Value) error {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		text = string(raw) // not a string, so there is nothing to unwrap
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decode(raw, v.Elem())
	case reflect.String:
		if raw[0] == '{' || raw[0] == '[' {
			return mismatch("a string", text)
		}
		v.SetString(text)
	case reflect.Int:
		n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || n != math.Trunc(n) || math.Abs(n) > math.MaxInt32 {
			return mismatch("an integer", text)
		}
		v.SetInt(int64(n))
	case reflect.Bool:
		b, err := strconv.ParseBool(strings.TrimSpace(text))
		if err != nil {
			return mismatch("true or false", text)
		}
		v.SetBool(b)
	case reflect.Slice:
		var items []json.RawMessage
		if json.Unmarshal([]byte(text), &items) != nil {
			items = []json.RawMessage{raw}
		}
		return decodeSlice(items, v)
	case reflect.Struct:
		var object map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &object) != nil {
			return mismatch("a JSON object", text)
		}
		return decodeStruct(object, v)
	}
	return nil
}

func mismatch(want, got string) error {
	return fmt.Errorf("expected %s, got %.60q", want, got)
}

func decodeSlice(items []json.RawMessage, v reflect.Value) error {
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decode(item, v.Index(i)); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func decodeStruct(object map[string]json.RawMessage, v reflect.Value) error {
	for _, f := range fields(v.Type()) {
		if err := f.fill(object, v.FieldByIndex(f.Index)); err != nil {
			return fmt.Errorf("%s: %w", f.names[0], err)
		}
	}
	return nil
}

// fill sets v from the first of the field's names that the object has, or else
// to the field's default.
func (f field) fill(object map[string]json.RawMessage, v reflect.Value) error {
	for _, name := range f.names {
		raw := object[name]
		if f.absent(raw) {
			continue
		}
		if form := f.Tag.Get("object"); form != "" && (raw[0] == '{' || raw[0] == '[') {
			v.SetString(asText(raw, form))
			return nil
		}
		if err := decode(raw, v); err != nil {
			return err
		}
		return f.check(reflect.Indirect(v))
	}
	switch value, hasDefault := f.Tag.Lookup("default"); {
	case f.required:
		return errors.New("this parameter is required")
	case hasDefault:
		return decode(json.RawMessage(value), v)
	case v.Kind() == reflect.Struct:
		return decodeStruct(nil, v)
	}
	return nil
}

// asText writes an object or array with its keys and numbers as they came.
func asText(raw json.RawMessage, form string) string {
	if form == "verbatim" {
		return string(raw)
	}
	var out bytes.Buffer
	_ = json.Indent(&out, raw, "", "  ") // it has been decoded
	return out.String() + "\n"
}

// absent reports whether raw is one of the ways in which models say "no value".
func (f field) absent(raw json.RawMessage) bool {
	switch string(raw) {
	case "", "null":
		return true
	case `""`:
		return f.Type.Kind() != reflect.String
	case "0":
		return f.Tag.Get("min") == "1"
	}
	return false
}

func (f field) check(v reflect.Value) error {
	if len(f.enum) > 0 && !slices.Contains(f.enum, v.String()) {
		return mismatch("one of "+strings.Join(f.enum, ", "), v.String())
	}
	if least, err := strconv.ParseInt(f.Tag.Get("min"), 10, 64); err == nil && v.Int() < least {
		return fmt.Errorf("expected at least %d, got %d", least, v.Int())
	}
	if most, err := strconv.ParseInt(f.Tag.Get("max"), 10, 64); err == nil && v.Int() > most {
		return fmt.Errorf("expected at most %d, got %d", most, v.Int())
	}
	return nil
}
