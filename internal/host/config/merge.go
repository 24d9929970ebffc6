package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/policy"
	"iflow/internal/shared/hint"
)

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
		if e.key() == string(policy.Allowed) {
			c.noteAllowed(v.Interface().([]string), c.project.has(l))
		}
		if e.key() == "security.allowedExtensions" {
			if err := c.limitSources(v.Interface().([]string), e.origin); err != nil {
				return err
			}
		}
		if groups, ok := v.Interface().(map[string][]HookGroup); ok {
			c.hooks = append(c.hooks, defineHooks(groups, hooks.Definition{Origin: e.origin, Dialect: dialectOf(l.file)})...)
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
	case e.key() == "security.folderTrust.enabled" && c.project.has(l):
		return "a project has no say in its own trust"
	case e.is("personal") && c.project.has(l):
		return "it runs on your machine, so only your own settings can name it"
	case e.is("approval") && l.file != "" && !c.trusted() && !v.IsZero() && mode != policy.Plan:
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
