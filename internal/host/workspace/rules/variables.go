package rules

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"iflow/internal/shared/lazy"
)

// Variables are those that iflow takes from an [EnvFile]. A name that ends in "*"
// stands for all that begin so. Package config makes the list from the code that
// reads them, and takes no others from a project's file.
type Variables []string

// firstVariables stand in where no list is given: in the first release's records,
// and for a program that uses package checkpoint by itself.
var firstVariables = Variables{"IFLOW_*", "GEMINI_SANDBOX*", "GEMINI_MODEL", "OPENAI_BASE_URL"}

// Has reports whether a variable is one of them.
func (v Variables) Has(name string) bool {
	return slices.ContainsFunc(v, func(known string) bool {
		prefix, open := strings.CutSuffix(known, "*")
		return known == name || open && strings.HasPrefix(name, prefix)
	})
}

// SetIn reports whether an env file may set one of them. It does not parse the
// file, so that no syntax gets past it.
func (v Variables) SetIn(env []byte) bool {
	if len(env) == 0 { // as after each call in most projects, which the pattern is not worth
		return false
	} else if v == nil {
		v = firstVariables
	}
	names := strings.ReplaceAll(strings.Join(v, "|"), "*", `[^=:\n]*`)
	assignment := regexp.MustCompile(`(?i)(^|[^\w${])(` + names + `)[^\w\n]*[=:]`)
	return assignment.Match(bytes.ReplaceAll(env, []byte{0}, nil)) // UTF-16 is read too
}

// Reference matches $VAR, ${VAR} and ${VAR:-fallback} in a settings file.
var Reference = lazy.Regexp(`\$(?:(\w+)|\{(\w+)(:-[^}]*)?\})`)

// Mentioned returns the variables that the text of a settings file refers to.
func Mentioned(settings string) (names Variables) {
	for _, match := range Reference().FindAllStringSubmatch(settings, -1) {
		names = append(names, match[1]+match[2])
	}
	return names
}
