package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/config/jsonc"
	"iflow/internal/host/policy"
	"iflow/internal/shared/hint"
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
	d.closed = e.is("closed")
	err := d.decode(e.value, v)
	if enum := e.list("enum"); err == nil && v.Kind() == reflect.String && len(enum) > 0 {
		if v.SetString(strings.ToLower(strings.TrimSpace(v.String()))); !slices.Contains(enum, v.String()) {
			err = fmt.Errorf("expected one of %s", strings.Join(enum, ", "))
		}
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

// apply lays l over the layers before it.
func (c *Config) apply(l *layer) error {
	for _, s := range l.strays {
		c.noteStray(s)
	}
	for _, e := range l.entries {
		v, err := e.read(c.decoder(l, e))
		if err != nil {
			err = fmt.Errorf("%s: %s: %w", e.origin, e.spelling, err)
			if l.scope >= ofEnvironment || e.is("strict") {
				return hint.Or(err, "correct or remove it")
			}
			c.warn("%v; it is ignored", err)
			if v.IsZero() {
				continue
			}
		}
		if reason := c.objection(l, e, v); reason != "" {
			c.warn("%s: %s is ignored: %s", e.origin, e.spelling, reason)
			continue
		}
		c.rebase(l, e, v)
		if e.key() == string(policy.Allowed) {
			c.noteAllowed(v.Interface().([]string), c.ofProject(l))
		}
		if e.key() == "security.allowedExtensions" {
			if err := c.limitSources(v.Interface().([]string), e.origin); err != nil {
				return err
			}
		}
		if groups, ok := v.Interface().(map[string][]HookGroup); ok {
			base := hooks.Definition{Origin: e.origin, Dialect: dialectOf(l.file)}
			if c.root.has(l) {
				base.Dir = c.Root.Dir
			}
			c.hooks = append(c.hooks, defineHooks(groups, base)...)
		}
		if e.key() == imageKey && v.Len() > 0 {
			c.noteImage(l, e, v.String())
		}
		if v.Kind() != reflect.String || v.Len() > 0 {
			c.merge(e, v)
		}
		if choice, ok := v.Interface().(SandboxChoice); ok && l.scope == ofSystem {
			c.required = requirement{choice, e.origin}
		}
	}
	return nil
}

// noteAllowed keeps track of which entries are the project's alone, since those
// must not outrank the user's rules.
func (c *Config) noteAllowed(entries []string, ofProject bool) {
	for _, entry := range entries {
		if !ofProject {
			c.projectAllowed = slices.DeleteFunc(c.projectAllowed, func(e string) bool { return e == entry })
		} else if !slices.Contains(c.Approval.Allowed, entry) {
			c.projectAllowed = append(c.projectAllowed, entry)
		}
	}
}

// decoder expands variables in settings files, and nowhere else.
func (c *Config) decoder(l *layer, e entry) decoder {
	if l.scope == ofDefaults || l.scope >= ofEnvironment || e.is("script") {
		return verbatim
	}
	return decoder{expand: c.variables.expand}
}

const yoloByFlag = "only --yolo, --approval-mode or a key press turns yolo on"

// objection says why a layer may not give a setting this value, if so.
func (c *Config) objection(l *layer, e entry, v reflect.Value) string {
	if choice, ok := v.Interface().(SandboxChoice); ok && l.scope > ofSystem && !c.required.admits(choice) {
		return c.required.origin + " requires the sandbox"
	}
	mode, isMode := v.Interface().(policy.Mode)
	switch {
	case l.scope == ofFlags:
		return ""
	case isMode && mode == policy.Yolo:
		return yoloByFlag
	case e.key() == "security.folderTrust.enabled" && c.ofProject(l):
		return "a project has no say in its own trust"
	case e.is("personal") && c.ofProject(l):
		return "it runs on your machine, so only your own settings can name it"
	case e.is("approval") && l.file != "" && !c.trusted() && !v.IsZero() && !reflect.Indirect(v).IsZero() && mode != policy.Plan:
		return "this folder is not trusted"
	}
	return ""
}

// merge combines a value with what the setting has so far.
func (c *Config) merge(e entry, v reflect.Value) {
	current := e.in(&c.Settings)
	origins := []string{e.origin}
	switch how := e.tag("merge"); {
	case how == "lock" && current.Bool():
		return
	case how == "union":
		v, origins = union(current, v), slices.Compact(append(c.origins[e.setting], e.origin))
	case v.Type() == reflect.TypeFor[SandboxChoice]():
		v = reflect.ValueOf(v.Interface().(SandboxChoice).over(c.Sandbox.Choice))
	}
	current.Set(v)
	c.origins[e.setting] = origins
}

// union adds b to a. A map's entries are replaced whole, unless they are lists.
func union(a, b reflect.Value) reflect.Value {
	if a.IsZero() {
		return b
	}
	if a.Kind() == reflect.Map {
		for key, value := range b.Seq2() {
			if old := a.MapIndex(key); old.IsValid() && old.Kind() == reflect.Slice {
				value = reflect.AppendSlice(old, value)
			}
			a.SetMapIndex(key, value)
		}
		return a
	}
	list := a.Interface().([]string)
	for _, item := range b.Interface().([]string) {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return reflect.ValueOf(list)
}

func (c *Config) noteStray(s stray) {
	c.strays = append(c.strays, s)
	quiet := foreign(s.key)
	// Any key under "ui" may be a peer's, but not one so like our own.
	if quiet && !strings.HasPrefix(s.key, "ui.") {
		return
	}
	switch near := declared().nearest(s.key); {
	case declared().groups[s.key]:
		c.warn("%s: %s: expected an object; it is ignored", s.origin, s.key)
	case near != "":
		c.warn("%s: %s is not a setting; did you mean %s?", s.origin, s.key, near)
	case !quiet:
		c.warn("%s: %s is not a setting, and is ignored", s.origin, s.key)
	}
}
