package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"iflow/internal/host/config/jsonc"
)

// scope says whose a layer is.
type scope int

const (
	ofDefaults scope = iota
	ofUser
	ofProject
	ofSystem
	ofEnvironment
	ofFlags
)

// layer is what one file, the environment or the flags have to say.
type layer struct {
	scope scope
	// file is the settings or env file that it was read from, if any.
	file string
	// entries are in rising order of strength.
	entries []entry
	strays  []stray
}

// entry is one value for one setting, not yet decoded.
type entry struct {
	*setting
	spelling string
	value    hujson.ValueTrimmed
	// origin is the file and line, the variable or the flag.
	origin string
}

// stray is a key that names no setting.
type stray struct{ key, origin string }

// parseSettings reads a settings file.
func parseSettings(scope scope, path string, data []byte) (*layer, error) {
	doc, err := jsonc.Parse(path, data)
	if err != nil {
		return nil, err
	}
	l := &layer{scope: scope, file: path}
	l.addObject("", doc.Root(), func(v *hujson.Value) string { return fmt.Sprintf("%s:%d", path, doc.Line(v)) })
	return l, nil
}

// addObject adds the keys of an object, whether they are flat, nested or dotted.
func (l *layer) addObject(prefix string, object *hujson.Object, origin func(*hujson.Value) string) {
	first := len(l.entries)
	walk(prefix, object, func(key string, v *hujson.Value) {
		switch s := declared().byKey[key]; {
		case v.Value.Kind() == 'n':
		case s != nil:
			l.entries = append(l.entries, entry{s, key, v.Value, origin(v)})
		case len(l.strays) < maxStrays:
			l.strays = append(l.strays, stray{key, origin(v)})
		}
	})
	slices.SortStableFunc(l.entries[first:], func(a, b entry) int { return cmp.Compare(b.rank(), a.rank()) })
}

const maxStrays = 200

// rank is 0 for the strongest spelling.
func (e entry) rank() int { return slices.Index(e.keys, e.spelling) }

// walk visits each value that is not a group of settings, with its dotted key.
func walk(prefix string, object *hujson.Object, visit func(key string, v *hujson.Value)) {
	for i := range object.Members {
		m := &object.Members[i]
		key := prefix + jsonc.Name(m)
		if inner, ok := m.Value.Value.(*hujson.Object); ok && declared().groups[key] {
			walk(key+".", inner, visit)
		} else {
			visit(key, &m.Value)
		}
	}
}

// addText adds a value that a variable, a flag or a default gives.
func (l *layer) addText(s *setting, text, origin string) {
	l.entries = append(l.entries, entry{s, s.key(), fromText(text, s.field.Type), origin})
}

func defaults() *layer {
	l := &layer{scope: ofDefaults}
	for _, s := range declared().all {
		if text := s.tag("default"); text != "" {
			l.addText(s, text, "default")
		}
	}
	return l
}

// read decodes the entry. With an error, the value holds what was usable.
func (e entry) read(d decoder) (reflect.Value, error) {
	v := reflect.New(e.field.Type).Elem()
	err := d.decode(e.value, v)
	if enum := e.list("enum"); err == nil && v.Kind() == reflect.String && len(enum) > 0 && !slices.Contains(enum, v.String()) {
		err = fmt.Errorf("expected one of %s", strings.Join(enum, ", "))
	}
	if number := reflect.Indirect(v); err == nil && number.CanFloat() {
		switch n := number.Float(); {
		case e.is("share") && (n <= 0 || n > 1):
			err = errors.New("expected a share above 0 and at most 1, such as 0.8 for 80%")
		case n <= 0:
			err = errors.New("expected a number above 0")
		}
	}
	if price, ok := v.Interface().(*Price); ok && err == nil && price != nil {
		err = checkPrice(*price, e.value)
	}
	if err != nil && (scalar(v.Type()) || v.Kind() == reflect.Pointer) {
		v.SetZero()
	}
	return v, err
}

// checkPrice keeps a mistyped name from making the model free.
func checkPrice(p Price, written hujson.ValueTrimmed) error {
	object, _ := written.(*hujson.Object) // it has been decoded
	if jsonc.Member(object, "input") == nil || jsonc.Member(object, "output") == nil || min(p.Input, p.Output, p.CacheRead, p.CacheWrite) < 0 {
		return errors.New(`expected dollars for a million tokens, as in {"input": 3, "output": 15}`)
	}
	return nil
}
