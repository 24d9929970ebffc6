package config

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/agext/levenshtein"

	"iflow/internal/shared/hint"
)

// setting is a field of [Settings] with its tags read.
type setting struct {
	field reflect.StructField
	index []int
	keys  []string
}

func (s *setting) key() string { return s.keys[0] }

func (s *setting) tag(name string) string { return s.field.Tag.Get(name) }

func (s *setting) list(tag string) []string {
	return strings.FieldsFunc(s.tag(tag), func(r rune) bool { return r == ',' || r == ' ' })
}

func (s *setting) is(trait string) bool { return slices.Contains(s.list("is"), trait) }

func (s *setting) in(settings *Settings) reflect.Value {
	return reflect.ValueOf(settings).Elem().FieldByIndex(s.index)
}

// catalogue finds settings by their keys.
type catalogue struct {
	all   []*setting
	byKey map[string]*setting
	// groups are the keys that have others beneath them.
	groups map[string]bool
	// folded maps what [fold] makes of a key or group to its spelling.
	folded map[string]string
}

var declared = sync.OnceValue(func() *catalogue {
	c := &catalogue{byKey: map[string]*setting{}, groups: map[string]bool{}, folded: map[string]string{}}
	for section := range reflect.TypeFor[Settings]().Fields() {
		for field := range section.Type.Fields() {
			c.add(&setting{field, slices.Concat(section.Index, field.Index), strings.Split(field.Tag.Get("key"), ",")})
		}
	}
	return c
})

func (c *catalogue) add(s *setting) {
	c.all = append(c.all, s)
	for _, key := range s.keys {
		c.byKey[key], c.folded[fold(key)] = s, key
		for i, r := range key {
			if r == '.' && !c.groups[key[:i]] {
				c.groups[key[:i]], c.folded[fold(key[:i])] = true, key[:i]
			}
		}
	}
}

// fold makes "tools.apiKey" and "TOOLS_API_KEY" alike.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// find returns the setting that a person means by key.
func (c *catalogue) find(key string) (*setting, error) {
	if s := c.byKey[key]; s != nil {
		return s, nil
	}
	if near := c.nearest(key); near != "" {
		return nil, hint.Errorf("%s: no such setting", key).Try("did you mean %s?", near)
	}
	return nil, hint.Errorf("%s: no such setting", key).Try("iflow config list --all shows them")
}

// nearest returns the key that was mistyped or misplaced as key, if any.
func (c *catalogue) nearest(key string) (near string) {
	best := min(3, 1+len(key)/3)
	for _, known := range slices.AppendSeq(slices.Collect(maps.Keys(c.byKey)), maps.Keys(c.groups)) {
		if len(known) > len(key)+4 || len(key) > len(known)+4 {
			continue
		}
		d := levenshtein.Distance(fold(key), fold(known), nil)
		if known != key && (d < best || d == best && near != "" && closer(key, known, near)) {
			best, near = d, known
		}
	}
	if near != "" {
		return near
	}
	last := key[strings.LastIndexByte(key, '.')+1:]
	for _, s := range c.all {
		for _, known := range s.keys {
			if known == last || last == key && strings.HasSuffix(known, "."+last) {
				return known
			}
		}
	}
	return ""
}

// closer reports whether a is more like key than b is, letter for letter.
func closer(key, a, b string) bool {
	return cmp.Or(levenshtein.Distance(key, a, nil)-levenshtein.Distance(key, b, nil), cmp.Compare(a, b)) < 0
}

// foreign reports whether key is a peer's, or by custom a comment.
func foreign(key string) bool {
	last := key[strings.LastIndexByte(key, '.')+1:]
	if strings.IndexAny(last, "$_/") == 0 {
		return true
	}
	for known := range strings.FieldsSeq(foreignKeys) {
		if key == known || strings.HasPrefix(key, known+".") {
			return true
		}
	}
	return false
}
