// Package matter reads the front matter of commands, skills and sub-agents.
//
// What people publish often only looks like YAML: a description has bare colons or
// runs on without indentation, and a list is a lone "*". So each field is read by
// itself, as YAML if it is that and otherwise as the text that it is.
package matter

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/plain"
	"iflow/internal/shared/untrusted"
)

// maxLines bounds the front matter.
const maxLines = 2000

// ErrNone means that a file does not begin with front matter.
var ErrNone = errors.New("it does not begin with front matter between two lines of ---")

// Document is a Markdown file. Its text is not safe to show as it is.
type Document struct {
	Fields []Field
	Body   string

	// buried are the lines that look like fields and are not, as after a stray space.
	buried []Field
}

// Field is one key of the front matter, with its value.
type Field struct {
	// Key is as it was written. The zero Field, which is an absent one, has none.
	Key  string
	Line int

	text  string
	items []string // if it is a YAML list
}

// Decode returns a file's text, or says that it is in an encoding that cannot be told.
func Decode(data []byte) (string, error) {
	text := untrusted.Text(data)
	if strings.ContainsRune(text, utf8.RuneError) && !utf8.Valid(data) || strings.ContainsRune(text, 0) {
		return "", hint.Errorf("it is not UTF-8").Try("save it in that encoding")
	}
	return text, nil
}

var keyAtStart = lazy.Regexp(`^["']?([A-Za-z][\w-]*)["']?\s*[:：]`)

// Parse takes a file apart. Within a description, only one of the known keys begins another field.
// With [ErrNone], all of the text is the body.
func Parse(text string, known []string) (Document, error) {
	lines := strings.Split(text, "\n")
	isFence := func(line string) bool { return strings.TrimSpace(line) == "---" }
	first := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	if first < 0 || !isFence(lines[first]) {
		return Document{Body: text}, ErrNone
	}
	length := slices.IndexFunc(lines[first+1:], func(line string) bool { return isFence(line) && line[0] == '-' })
	switch {
	case length < 0:
		return Document{}, fmt.Errorf("the front matter that begins on line %d has no closing ---", first+1)
	case length > maxLines:
		return Document{}, fmt.Errorf("its front matter has more than %d lines", maxLines)
	}
	doc, end := Document{Body: strings.Join(lines[first+2+length:], "\n")}, first+1+length
	for at := first + 1; at < end; {
		match := keyAtStart().FindStringSubmatch(lines[at])
		if match == nil { // a comment, or a blank line
			doc.bury(lines[at], at+1)
			at++
			continue
		}
		value, next := []string{lines[at][len(match[0]):]}, at+1
		for ; next < end && continues(match[1], value, lines[next], known); next++ {
			if opening := strings.Trim(value[0], " \t|>+-"); opening != "" { // or else what is indented is meant to be
				doc.bury(lines[next], next+1)
			}
			value = append(value, lines[next])
		}
		doc.Fields = append(doc.Fields, readField(match[1], at+1, value))
		at = next
	}
	return doc, nil
}

func (d *Document) bury(line string, number int) {
	if match := keyAtStart().FindStringSubmatch(strings.TrimLeftFunc(plain.Text(line), func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) })); match != nil {
		d.buried = append(d.buried, Field{Key: match[1], Line: number})
	}
}

// continues reports whether a line is more of a field's value. The examples in a description
// have lines such as "user: …" and "Context: …".
func continues(key string, value []string, line string, known []string) bool {
	match := keyAtStart().FindStringSubmatch(line)
	if match == nil {
		return true
	}
	isProse := Same(key, "description") || Same(key, "when-to-use")
	hasExamples := slices.ContainsFunc(value, func(line string) bool { return strings.Contains(strings.ToLower(line), "example") })
	return isProse && hasExamples && !Among(match[1], known)
}

func readField(key string, line int, value []string) Field {
	f := Field{Key: key, Line: line, text: strings.TrimSpace(strings.Join(value, "\n"))}
	var doc yaml.Node
	if yaml.Unmarshal([]byte("key: "+strings.TrimLeft(strings.Join(value, "\n"), " \t")+"\n"), &doc) != nil || len(doc.Content[0].Content) != 2 {
		return f
	}
	switch node := doc.Content[0].Content[1]; {
	case node.Tag == "!!null":
		f.text = ""
	case node.Kind == yaml.ScalarNode:
		f.text = strings.TrimSpace(node.Value)
	case node.Kind == yaml.SequenceNode && node.Decode(&f.items) != nil:
		f.items = nil
	}
	return f
}

// Same reports whether two keys differ only as maxTurns, max_turns and max-turns do.
func Same(a, b string) bool { return Bare(a) == Bare(b) }

// Among reports whether a key is the [Same] as one of several.
func Among(key string, keys []string) bool {
	return slices.ContainsFunc(keys, func(other string) bool { return Same(key, other) })
}

// Bare returns a key in lower case, without hyphens and underscores.
func Bare(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

// Get returns the field of the first of keys that the document has with a value, or else without.
func (d Document) Get(keys ...string) (found Field) {
	for _, key := range keys {
		for _, f := range d.Fields {
			if Same(f.Key, key) && (found.Key == "" || found.text == "" && f.text != "") {
				found = f
			}
		}
	}
	return found
}

// Repeated returns the fields whose key an earlier one has.
func (d Document) Repeated() (fields []Field) {
	seen := map[string]bool{}
	for _, f := range d.Fields {
		if seen[Bare(f.Key)] {
			fields = append(fields, f)
		}
		seen[Bare(f.Key)] = true
	}
	return fields
}

// Text returns the value, which is empty if there is none.
func (f Field) Text() string { return f.text }

// Bool returns the value, or usual if there is none.
func (f Field) Bool(usual bool) (bool, error) {
	switch strings.ToLower(f.text) {
	case "":
		return usual, nil
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return usual, f.Errorf("%.40q is neither true nor false", f.text)
}

// Count returns a value that is a positive whole number, or usual if there is none.
func (f Field) Count(usual int) (int, error) {
	if f.text == "" {
		return usual, nil
	}
	n, err := strconv.ParseUint(f.text, 10, 20)
	if err != nil || n == 0 {
		return usual, f.Errorf("%.40q is not a whole number from 1 to a million", f.text)
	}
	return int(n), nil
}

// List returns the items of a list, or of a text in which commas or spaces part them.
// What stands in parentheses, as in Bash(git log *), stays whole and with the name before it. Comments are left out.
func (f Field) List() (items []string) {
	if f.items != nil {
		return slices.DeleteFunc(slices.Clone(f.items), func(item string) bool { return strings.TrimSpace(item) == "" })
	}
	depth, start, text := 0, 0, f.text+"\n"
	for i, r := range text {
		switch {
		case i < start:
		case r == '#' && i == start:
			start += strings.IndexByte(text[i:], '\n')
		case r == '(':
			depth++
		case r == ')':
			depth = max(0, depth-1)
		case (depth == 0 || i == len(text)-1) && (unicode.IsSpace(r) || strings.ContainsRune(",，、;；[]", r)):
			if item := strings.Trim(text[start:i], "\"'`“”‘’"); strings.HasPrefix(item, "(") && items != nil {
				items[len(items)-1] += " " + item
			} else if item != "" && item != "-" {
				items = append(items, item)
			}
			start = i + utf8.RuneLen(r)
		}
	}
	return items
}

// Errorf returns an error that begins with the field's line and key.
func (f Field) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s: %w", f.Line, f.Key, fmt.Errorf(format, args...))
}
