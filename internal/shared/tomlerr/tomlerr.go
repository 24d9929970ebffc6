// Package tomlerr words the errors of the TOML decoder for the person who wrote the file.
package tomlerr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Explain returns an error that names the place, and no type of Go's. It passes on any other, nil too.
func Explain(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: there is no key %q", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	decode, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return err
	}
	line, column := decode.Position()
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	if strings.HasPrefix(cause, "cannot decode TOML ") || strings.HasPrefix(cause, "cannot store ") {
		key := strings.Join(decode.Key(), ".")
		cause = key + ": expected " + expected(key, cause)
	}
	return fmt.Errorf("line %d, column %d: %s", line, column, cause)
}

// expected says what a key takes. The decoder has no type for a value of the wrong one, and ends
// its text with Go's type or kind.
func expected(key, cause string) string {
	switch kind := cause[strings.LastIndexByte(cause, ' ')+1:]; {
	case strings.HasSuffix(cause, " in a string"): // which may be an entry of a list
		return "a string or a list of strings"
	case kind == "string":
		return "a string"
	case kind == "int":
		return "a whole number"
	case kind == "[]string":
		return "a list of strings"
	case kind == "slice":
		return "a list"
	case strings.HasPrefix(kind, "[]"):
		return "tables that each begin with [[" + key + "]]"
	}
	return "a table"
}
