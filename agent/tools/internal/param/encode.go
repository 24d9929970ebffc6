package param

import (
	"fmt"
	"reflect"
)

// Encode returns the arguments in a struct that [Decode] has filled, as JSON
// values under their declared names. It leaves out what a call need not say.
func Encode(args any) map[string]any { return encodeStruct(reflect.ValueOf(args)) }

func encodeStruct(v reflect.Value) map[string]any {
	object := map[string]any{}
	for _, f := range fields(v.Type()) {
		field := v.FieldByIndex(f.Index)
		usual := field.IsZero()
		if fallback, ok := f.Tag.Lookup("default"); ok {
			usual = fmt.Sprint(field) == fallback
		}
		value := encode(field)
		if inner, ok := value.(map[string]any); ok {
			usual = len(inner) == 0
		}
		if f.required || !usual {
			object[f.names[0]] = value
		}
	}
	return object
}

func encode(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Struct:
		return encodeStruct(v)
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = encode(v.Index(i))
		}
		return items
	}
	return v.Interface()
}
