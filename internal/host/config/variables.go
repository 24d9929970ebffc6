package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"iflow/internal/host/workspace/rules"

	"github.com/tailscale/hujson"
)

// variables is an environment.
type variables map[string]string

// either returns a variable in its IFLOW_ spelling, or else in its GEMINI_ one.
func (v variables) either(suffix string) string {
	return cmp.Or(v["IFLOW_"+suffix], v["GEMINI_"+suffix])
}

func (v variables) names() []string { return slices.Sorted(maps.Keys(v)) }

// expand replaces $VAR, ${VAR} and ${VAR:-fallback}. A variable that is not set
// and has no fallback stays as written.
func (v variables) expand(text string) string {
	return rules.Reference().ReplaceAllStringFunc(text, func(written string) string {
		parts := rules.Reference().FindStringSubmatch(written)
		value, set := v[parts[1]+parts[2]]
		switch fallback, has := strings.CutPrefix(parts[3], ":-"); {
		case value == "" && has:
			return fallback
		case set:
			return value
		}
		return written
	})
}

// keyOf returns the key or group that an IFLOW_ or iflow_ variable spells, if any.
func keyOf(name string) string {
	if !strings.HasPrefix(name, "IFLOW_") && !strings.HasPrefix(name, "iflow_") {
		return ""
	}
	return declared().folded[fold(name[len("IFLOW_"):])]
}

// weakness orders IFLOW_apiKey, IFLOW_API_KEY, iflow_apiKey and iflow_API_KEY.
func weakness(name string) (n int) {
	prefix, rest, _ := strings.Cut(name, "_")
	if prefix == "iflow" {
		n = 2
	}
	if rest == strings.ToUpper(rest) {
		n++
	}
	return n
}

// layer returns the settings among the variables, which are those of file or of
// the real environment. An empty variable sets nothing.
func (v variables) layer(file string) *layer {
	l := &layer{scope: ofEnvironment, file: file}
	origin := func(name string) string {
		if file != "" {
			return name + " in " + file
		}
		return name
	}
	for _, s := range declared().all {
		for _, name := range slices.Backward(s.list("env")) {
			if strings.TrimSpace(v[name]) != "" {
				l.addText(s, v[name], origin(name))
			}
		}
	}
	var ours []string
	for name, value := range v {
		if keyOf(name) != "" && strings.TrimSpace(value) != "" {
			ours = append(ours, name)
		}
	}
	slices.SortFunc(ours, func(a, b string) int { return cmp.Or(weakness(b)-weakness(a), cmp.Compare(a, b)) })
	for _, name := range ours {
		key := keyOf(name)
		value, _ := structured(v[name])
		if object, ok := value.(*hujson.Object); ok && declared().groups[key] {
			l.addObject(key+".", object, func(*hujson.Value) string { return origin(name) })
		} else if s := declared().byKey[key]; s != nil {
			l.addText(s, v[name], origin(name))
		} else {
			l.strays = append(l.strays, stray{key, origin(name)})
		}
	}
	return l
}
