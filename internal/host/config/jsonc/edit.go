package jsonc

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
	"github.com/tailscale/hujson"

	"iflow/internal/shared/paths"
)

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
