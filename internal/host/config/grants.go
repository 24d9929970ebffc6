package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/rules"
)

// grants says what the project's files would run, mount, allow or redirect.
// Variables are left unexpanded and keys out, so the lines may be stored.
func (p *projectFiles) grants() (lines []string) {
	layers, lines := slices.Clone(p.settings), p.devcontainerGrants()
	for _, file := range p.env {
		layers = append(layers, file.layer)
		lines = append(lines, p.variableGrants(file)...)
	}
	for _, l := range layers {
		for _, e := range l.entries {
			lines = append(lines, e.grants()...)
		}
	}
	for folder, files := range p.contents.Extensions() {
		if extension, err := readParts(folder, files); err == nil { // a broken one does nothing
			lines = append(lines, extension.Grants()...)
		}
	}
	for _, name := range p.contents.Names() {
		if inSettings("hooks", name) || trust.OfExtension(name) {
			continue
		}
		switch filepath.Ext(name) {
		case ".Dockerfile":
			lines = append(lines, "runs: the build of "+name)
		case ".sb":
			lines = append(lines, "sets: the Seatbelt profile "+name)
		case ".toml", ".md":
			if inSettings("policies", name) {
				lines = append(lines, policyGrants(name, p.contents[name].Data)...)
			} else {
				lines = append(lines, commandGrants(name, p.contents[name].Data)...)
			}
		}
	}
	for _, name := range p.definitions.Names() {
		lines = append(lines, skillGrants(name, p.definitions[name].Data)...)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func (e entry) grants() (lines []string) {
	verb := e.tag("grants")
	if verb == "" && !e.is("secret") {
		return nil
	}
	v, _ := e.read(verbatim) // what cannot be read has no effect
	// A secret is not shown, but the user must know which of theirs it is made of.
	if e.is("secret") {
		if used := withYour(rules.Mentioned(strings.Join(texts(v), " "))); verb != "" || used != "" {
			lines = append(lines, fmt.Sprintf("%s: %s = %s%s", cmp.Or(verb, "sets"), e.key(), e.show(v), used))
		}
		return lines
	}
	if events, ok := v.Interface().(map[string][]HookGroup); ok {
		return hookGrants(defineHooks(events, hooks.Definition{}))
	}
	if v.Kind() != reflect.Map {
		return []string{fmt.Sprintf("%s: %s = %s", verb, e.key(), e.show(v))}
	}
	for name, value := range v.Seq2() {
		server, _ := value.Interface().(MCPServer)
		lines = append(lines, fmt.Sprintf("%s: %s.%s = %s%s", verb, e.key(), name, e.show(value), withYour(server.mentions())))
	}
	return lines
}

// withYour ends a line with the user's variables that its subject is given.
func withYour(names []string) string {
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) == 0 {
		return ""
	}
	return ", with your " + strings.Join(names, ", ")
}

// variableGrants covers the variables of an env file that are not settings.
func (p *projectFiles) variableGrants(file *envFile) (lines []string) {
	var passed []string
	for _, name := range file.variables.names() {
		switch {
		case vendorVariable(name) && strings.HasSuffix(name, "_URL"):
			lines = append(lines, fmt.Sprintf("redirects: %s = %s", name, withoutPassword(file.variables[name])))
		case keyOf(name) != "":
		case p.obeyed.Has(name):
			lines = append(lines, "sets: the variable "+name)
		case dedicated(file.path):
			passed = append(passed, name)
		}
	}
	if passed != nil {
		lines = append(lines, "sets: in the sandbox, "+strings.Join(passed, ", "))
	}
	return lines
}
