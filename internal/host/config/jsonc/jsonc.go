// Package jsonc reads and edits the JSON that people write: it may have
// comments and trailing commas, and an edit leaves the rest of it as it was.
package jsonc

import (
	"bytes"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"iflow/internal/shared/hint"
)

// maxBrackets bounds the parser's recursion.
const maxBrackets = 10_000

// Text returns the contents of a file as UTF-8, going by its byte order mark.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // the decoders replace what is invalid
	return text
}

// Document is a file that holds one object.
type Document struct {
	text []byte
	root hujson.Value
}

// Parse reads a document. An empty file is an empty object. The error begins
// with the path, and gives the line and column.
func Parse(path string, data []byte) (*Document, error) {
	text := Text(data)
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n') // which a final comment needs
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return nil, hint.Errorf("%s: more than %d objects and lists", path, maxBrackets).Try("shorten the file")
	}
	root, err := hujson.Parse(text)
	if err != nil {
		// After a second colon comes the offending text, which may be a key.
		cause := strings.SplitN(strings.TrimPrefix(err.Error(), "hujson: "), ": ", 3)
		if len(cause) == 3 && cause[1] == "invalid literal" {
			cause[2] = `text needs straight double quotes, and \\ for a backslash`
		}
		return nil, hint.Errorf("%s: %s", path, strings.Join(cause, ": ")).Try("correct the JSON there")
	}
	if root.Value.Kind() != '{' {
		return nil, hint.Errorf("%s: line 1, column 1: not a JSON object", path).Try("put the keys between { and }")
	}
	return &Document{text, root}, nil
}

// Root returns the document's object.
func (d *Document) Root() *hujson.Object { return d.root.Value.(*hujson.Object) }

// Line returns the line on which a parsed value begins.
func (d *Document) Line(v *hujson.Value) int {
	return 1 + bytes.Count(d.text[:v.StartOffset], []byte("\n"))
}

// Name returns a member's key.
func Name(m *hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

// Member returns the value of the last member called name, or nil.
func Member(object *hujson.Object, name string) *hujson.Value {
	for i := len(object.Members) - 1; i >= 0; i-- {
		if m := &object.Members[i]; Name(m) == name {
			return &m.Value
		}
	}
	return nil
}

// Bytes returns the document as it now is.
func (d *Document) Bytes() []byte { return d.root.Pack() }
