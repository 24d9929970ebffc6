// Package jsonc reads and edits the JSON that people write: it may have
// comments and trailing commas, and an edit leaves the rest of it as it was.
package jsonc

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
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

// Edit has change alter the file at path, which need not exist, and replaces it
// atomically. Edits by several processes take turns. A file that is broken, or
// that change leaves as it was, is not written.
func Edit(path string, change func(*Document) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(path), ".edit.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	doc, err := Parse(path, data)
	if err != nil {
		return err
	}
	if err := change(doc); err != nil {
		return err
	}
	if edited := doc.root.Pack(); !bytes.Equal(edited, doc.text) {
		return maybe.WriteFile(paths.Real(path), edited, 0o600)
	}
	return nil
}

// Set puts value under the path of keys. It makes the objects on the way, and
// where something else has an object's place, it writes a dotted key.
func (d *Document) Set(path []string, value hujson.ValueTrimmed) {
	object, depth := d.Root(), 1
	for ; len(path) > 1; depth++ {
		next := Member(object, path[0])
		if next == nil {
			next = d.add(object, depth, path[0], &hujson.Object{})
		}
		if inner, ok := next.Value.(*hujson.Object); ok {
			object, path = inner, path[1:]
		} else {
			path = append([]string{path[0] + "." + path[1]}, path[2:]...)
			depth--
		}
	}
	if old := Member(object, path[0]); old != nil {
		old.Value = value
		return
	}
	d.add(object, depth, path[0], value)
}

// Delete removes the root's members called name.
func (d *Document) Delete(name string) {
	root := d.Root()
	root.Members = slices.DeleteFunc(root.Members, func(m hujson.ObjectMember) bool { return Name(&m) == name })
}

// Remove takes the member with this very value out of an object, or out of one within it.
// The comment on its line goes with it, and all others stay.
func Remove(object *hujson.Object, value *hujson.Value) {
	for i := range object.Members {
		m := &object.Members[i]
		if &m.Value != value {
			if inner, ok := m.Value.Value.(*hujson.Object); ok {
				Remove(inner, value)
			}
			continue
		}
		next := &object.AfterExtra
		if i+1 < len(object.Members) {
			next = &object.Members[i+1].Name.BeforeExtra
		} else if i > 0 && m.Value.AfterExtra != nil && object.Members[i-1].Value.AfterExtra == nil {
			object.Members[i-1].Value.AfterExtra = []byte{} // the trailing comma
		}
		*next = closeGap(m.Name.BeforeExtra, *next)
		object.Members = slices.Delete(object.Members, i, i+1)
		return
	}
}

// closeGap joins what stood before and after a member that has gone.
func closeGap(before, after []byte) []byte {
	line, _, ownLine := bytes.Cut(after, []byte("\n"))
	if !ownLine || bytes.Contains(line, []byte("/*")) {
		return slices.Concat(before, bytes.TrimLeft(after, " \t"))
	}
	return slices.Concat(bytes.TrimRight(before, " \t\r\n"), after[len(bytes.TrimSuffix(line, []byte("\r"))):])
}

// add appends a member, laid out like its neighbours.
func (d *Document) add(object *hujson.Object, depth int, name string, value hujson.ValueTrimmed) *hujson.Value {
	member := hujson.ObjectMember{
		Name:  hujson.Value{Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: []byte(" "), Value: value},
	}
	var lead []byte
	if n := len(object.Members); n > 0 {
		lead = lineStart(object.Members[n-1].Name.BeforeExtra)
		if object.Members[n-1].Value.AfterExtra != nil {
			member.Value.AfterExtra = []byte{} // the trailing comma
		}
	} else {
		lead = d.indent(depth)
		if !bytes.Contains(object.AfterExtra, []byte("\n")) {
			object.AfterExtra = slices.Concat(bytes.TrimSpace(object.AfterExtra), d.indent(depth-1))
		}
	}
	member.Name.BeforeExtra, object.AfterExtra = handOver(object.AfterExtra, lead)
	object.Members = append(object.Members, member)
	return &object.Members[len(object.Members)-1].Value
}

// Append adds an item to a list, laid out like its neighbours.
func Append(list *hujson.Array, value hujson.ValueTrimmed) {
	item := hujson.Value{Value: value}
	if n := len(list.Elements); n > 0 {
		item.BeforeExtra, list.AfterExtra = handOver(list.AfterExtra, lineStart(list.Elements[n-1].BeforeExtra))
	}
	list.Elements = append(list.Elements, item)
}

// handOver divides what stands before a closing bracket around a new last
// entry, so that a comment stays with the entry that it followed.
func handOver(closing, lead []byte) (before, after []byte) {
	comments := bytes.TrimRight(closing, " \t\r\n")
	if len(comments) > 0 && !bytes.Contains(lead, []byte("\n")) {
		return closing, nil
	}
	return slices.Concat(comments, lead), closing[len(comments):]
}

// lineStart returns the line break and indent with which extra ends, or a space.
func lineStart(extra []byte) []byte {
	blank := extra[len(bytes.TrimRight(extra, " \t\r\n")):]
	at := bytes.LastIndexByte(blank, '\n')
	switch {
	case at < 0:
		return []byte(" ")
	case at > 0 && blank[at-1] == '\r':
		at--
	}
	return blank[at:]
}

// indent returns a line break and the document's indent for a depth.
func (d *Document) indent(depth int) []byte {
	newline, unit := []byte("\n"), []byte("  ")
	if bytes.Contains(d.text, []byte("\r\n")) {
		newline = []byte("\r\n")
	}
	if members := d.Root().Members; len(members) > 0 {
		unit = bytes.TrimLeft(lineStart(members[0].Name.BeforeExtra), "\r\n")
	}
	return slices.Concat(newline, bytes.Repeat(unit, depth))
}
