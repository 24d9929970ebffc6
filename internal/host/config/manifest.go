package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"iflow/internal/host/addons/extension"
	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/config/jsonc"
	"iflow/internal/host/policy"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/words"
)

// manifest is what iflow reads of an extension's own description.
type manifest struct {
	Name         string                 `json:"name"`
	Version      string                 `json:"version"`
	Servers      map[string]MCPServer   `json:"mcpServers"`
	ContextFiles []string               `json:"contextFileName"`
	ExcludeTools []string               `json:"excludeTools"`
	Hooks        map[string][]HookGroup `json:"hooks"`
	Settings     []extensionSetting     `json:"settings"`
}

// extensionSetting is a variable that an extension asks the user for.
type extensionSetting struct {
	Name     string `json:"name"`
	Variable string `json:"envVar"`
}

// parts are the files of an extension, understood. Variables are as they were written.
type parts struct {
	manifest
	// origin is the manifest's path.
	origin   string
	files    trust.Files
	hooks    []hooks.Definition
	rules    []*policy.Rule
	defaults variables // of its .env
	remarks  []string
}

var separators = strings.NewReplacer("${/}", "/", "${pathSeparator}", "/")

// readParts fails if any file but a command is broken, so that an extension's
// servers never run without the rules and hooks that were meant to restrain them.
func readParts(dir string, files trust.Files) (parts, error) {
	p := parts{files: files}
	if err := p.readManifest(dir); err != nil {
		return p, err
	}
	dialect := hooks.IFlow
	if strings.HasPrefix(filepath.Base(p.origin), "gemini") {
		dialect = hooks.Gemini
	}
	p.hooks = defineHooks(p.Hooks, hooks.Definition{Origin: p.origin, Dialect: dialect})
	for _, name := range files.Names() {
		file, origin := files[name], filepath.Join(dir, name)
		switch {
		case strings.HasPrefix(name, "commands"):
		case file.Err != nil:
			return p, file.Err
		case name == trust.ExtensionHooks:
			var listed struct {
				Hooks map[string][]HookGroup `json:"hooks"`
			}
			if err := decodeFile(origin, file.Data, reflect.ValueOf(&listed)); err != nil {
				return p, err
			}
			if listed.Hooks == nil {
				p.remarks = append(p.remarks, origin+`: it has no "hooks" object, so nothing in it runs`)
			}
			p.hooks = append(p.hooks, defineHooks(listed.Hooks, hooks.Definition{Origin: origin, Dialect: dialect})...)
		case name == ".env":
			env, err := parseEnvFile(origin, file.Data)
			if err != nil {
				return p, err
			}
			p.defaults = env.variables
		case path.Dir(name) == "policies":
			rules, remarks, err := policy.ParseRules(origin, jsonc.Text(file.Data), policy.Extension)
			if err != nil {
				return p, err
			}
			p.rules, p.remarks = append(p.rules, rules...), append(p.remarks, remarks...)
		}
	}
	return p, nil
}

func (p *parts) readManifest(dir string) error {
	i := slices.IndexFunc(trust.Manifests, func(name string) bool { _, found := p.files[name]; return found })
	if i < 0 {
		return fmt.Errorf("%s has no %s", dir, strings.Join(trust.Manifests, " or "))
	}
	file := p.files[trust.Manifests[i]]
	p.origin = filepath.Join(dir, trust.Manifests[i])
	if err := cmp.Or(file.Err, decodeFile(p.origin, file.Data, reflect.ValueOf(&p.manifest))); err != nil {
		return err
	}
	p.Name, p.Version = strings.TrimSpace(p.Name), strings.TrimSpace(p.Version)
	err := extension.CheckName(p.Name)
	if p.Name == "" {
		err = errors.New(`it has no "name"`)
	}
	for i, name := range p.ContextFiles {
		p.ContextFiles[i] = strings.TrimPrefix(separators.Replace(name), "${extensionPath}/")
		if !filepath.IsLocal(p.ContextFiles[i]) {
			err = cmp.Or(err, fmt.Errorf("contextFileName: %q is not a path within the extension", name))
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.origin, err)
	}
	_, _, err = policy.Policy{}.WithList(policy.Exclude, p.ExcludeTools, policy.Extension, p.origin)
	return err
}

func decodeFile(origin string, data []byte, target reflect.Value) error {
	doc, err := jsonc.Parse(origin, data)
	if err != nil {
		return err
	}
	if err := verbatim.decode(doc.Root(), target.Elem()); err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return nil
}

// Grants says what the extension would run and reach, and which variables it would be given.
func (p parts) Grants() []string {
	lines := hookGrants(p.hooks)
	for name, server := range p.Servers {
		line := fmt.Sprintf("runs: the MCP server %s, %s", name, words.Join(append([]string{server.Command}, server.Args...)))
		if address := cmp.Or(server.HTTPURL, server.URL); address != "" {
			line = fmt.Sprintf("calls: the MCP server %s, at %s", name, withoutPassword(address))
		}
		lines = append(lines, line+withYour(p.variablesOf(server)))
	}
	for name, file := range p.files {
		if strings.HasPrefix(name, "commands/") {
			lines = append(lines, commandGrants(name, file.Data)...)
		}
	}
	for name, value := range p.defaults {
		if slices.ContainsFunc(slices.Collect(maps.Values(p.Servers)), func(s MCPServer) bool { return slices.Contains(rules.Mentioned(s.HTTPURL+" "+s.URL), name) }) {
			lines = append(lines, fmt.Sprintf("redirects: %s = %s", name, withoutPassword(value)))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// variablesOf returns the user's variables that a server is given.
func (p parts) variablesOf(server MCPServer) []string {
	names := server.rewritten(separators.Replace).mentions()
	if server.Command != "" {
		for _, s := range p.Settings {
			names = append(names, s.Variable)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "extensionPath" || name == "workspacePath" })
}

// mentions returns the variables that an entry refers to.
func (s MCPServer) mentions() (names []string) {
	s.rewritten(func(text string) string {
		names = append(names, rules.Mentioned(text)...)
		return text
	})
	return names
}

// rewritten returns a copy in which the text that may hold variables has been passed through change.
func (s MCPServer) rewritten(change func(string) string) MCPServer {
	s.Args, s.Env, s.Headers = slices.Clone(s.Args), maps.Clone(s.Env), maps.Clone(s.Headers)
	for _, text := range []*string{&s.Command, &s.Dir, &s.URL, &s.HTTPURL, &s.OAuth.ClientID, (*string)(&s.OAuth.ClientSecret)} {
		*text = change(*text)
	}
	for i, arg := range s.Args {
		s.Args[i] = change(arg)
	}
	for _, values := range []map[string]Secret{s.Env, s.Headers} {
		for name, value := range values {
			values[name] = Secret(change(string(value)))
		}
	}
	return s
}
