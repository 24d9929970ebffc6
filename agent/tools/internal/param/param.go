// Package param declares a tool's parameters to the model and decodes the
// model's arguments, both from the tags of one struct:
//
//	Path string `name:"file_path,path" required:"true" doc:"The file to read."`
//	Max  int    `name:"max" default:"100" min:"1" doc:"How many lines."`
//
// The first name is the declared one and the others are older spellings. A
// field without a doc is accepted but not declared. An enum tag lists the
// values of a string, and min and max bound an integer. A field is a string,
// an int, a bool, a struct of such fields or a slice of any of these. A pointer
// tells an absent argument from a zero one.
//
// Models and servers turn text that looks like JSON into an object or array. A
// string with an object tag takes one as its text: "verbatim", or indented as a "file".
package param

import (
	"reflect"
	"strings"
)

// field is a struct field with its tags read.
type field struct {
	reflect.StructField
	names    []string
	enum     []string
	required bool
}

// fields lists the parameters of a struct, those of embedded structs included.
func fields(t reflect.Type) []field {
	var list []field
	for _, f := range reflect.VisibleFields(t) {
		if f.Anonymous {
			continue
		}
		list = append(list, field{
			StructField: f,
			names:       strings.Split(f.Tag.Get("name"), ","),
			enum:        strings.Fields(f.Tag.Get("enum")),
			required:    f.Tag.Get("required") == "true",
		})
	}
	return list
}
