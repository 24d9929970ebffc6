package config

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"iflow/internal/host/addons/extension"
	"iflow/internal/host/policy"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

// InCopy returns the configuration for work on a copy of the project, in dir.
func (c *Config) InCopy(dir string) *Config {
	moved := *c
	moved.Dir, moved.Extensions = dir, slices.Clone(c.Extensions)
	moved.origins, moved.Warnings, moved.KeyFiles = maps.Clone(c.origins), slices.Clip(c.Warnings), slices.Clip(c.KeyFiles)
	for i, e := range c.Extensions {
		if paths.Within(e.Dir, c.Dir) && c.inWorkspace(e) {
			moved.Extensions[i].Dir = dir + strings.TrimPrefix(e.Dir, c.Dir)
		}
	}
	moved.useExtensions()
	return &moved
}

// useExtensions adds the extensions' servers to those of the settings. Their
// hooks, commands, rules and context are read from them when they are wanted.
func (c *Config) useExtensions() {
	c.Addons.MCPServers = maps.Clone(c.ownServers)
	c.placeRootServers()
	for _, e := range c.ActiveExtensions() {
		c.useExtension(e)
	}
}

func (c *Config) useExtension(e Extension) {
	c.Warnings = append(c.Warnings, e.remarks...)
	if !c.inWorkspace(e) {
		c.KeyFiles = append(c.KeyFiles, e.secretFiles()...)
	}
	for _, name := range e.ContextFiles {
		if !exists(filepath.Join(e.Dir, name)) {
			c.warn("%s: contextFileName: there is no file %s", e.origin, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Servers)) {
		if _, taken := c.Addons.MCPServers[name]; taken {
			c.warn("the extension %s: its MCP server %s is not used, since another has that name", e.Name, name)
		} else if server, ok := c.extensionServer(e, name); ok {
			if c.Addons.MCPServers == nil {
				c.Addons.MCPServers = map[string]MCPServer{}
			}
			c.Addons.MCPServers[name] = server
			setting := declared().byKey["mcpServers"]
			c.origins[setting] = slices.Compact(append(c.origins[setting], e.origin))
		}
	}
}

// secretFiles returns those of an extension's files that hold the user's secrets:
// its variables, and the records of an address that was fetched with a token in it.
func (e Extension) secretFiles() (files []string) {
	if e.defaults != nil {
		files = append(files, filepath.Join(e.Dir, ".env"))
	}
	signedIn := regexp.MustCompile(`https?://[^/\s"]+@`)
	for _, name := range []string{".git/config", extension.PeerRecord} {
		if data, _ := untrusted.ReadFile(e.Dir, name, trust.MaxFileBytes); signedIn.Match(data) { // most have neither
			files = append(files, filepath.Join(e.Dir, name))
		}
	}
	return files
}

// extensionServer fills in a server's variables, or warns that one is lacking.
func (c *Config) extensionServer(e Extension, name string) (_ MCPServer, ok bool) {
	values := c.extensionVariables(e)
	fill := func(text string) string { return values.expand(separators.Replace(text)) }
	written := e.Servers[name]
	dir := fill(written.Dir) // which is a path of the host's
	values["extensionPath"], values["workspacePath"] = c.Inside(e.Dir), c.Inside(c.Dir)
	var lacking []string
	server := written.rewritten(func(text string) string {
		for _, match := range rules.Reference().FindAllStringSubmatch(text, -1) {
			if variable, fallback := match[1]+match[2], match[3]; values[variable] == "" && fallback == "" {
				lacking = append(lacking, variable)
			}
		}
		return fill(text)
	})
	server.Dir, server.Trust = dir, false // an extension approves nothing
	for _, s := range e.Settings {
		if slices.Contains(lacking, s.Variable) {
			c.warn("the extension %s: its MCP server %s is not used, since it needs %s (%s)\nhint: set that variable, in the environment or in ~/.env; a model key will not do",
				e.Name, name, s.Variable, s.Name)
			return server, false
		}
		if _, given := server.Env[s.Variable]; !given && server.Command != "" && values[s.Variable] != "" {
			if server.Env == nil {
				server.Env = map[string]Secret{}
			}
			server.Env[s.Variable] = Secret(values[s.Variable])
		}
	}
	return server, true
}

// extensionVariables are those that a manifest may refer to. No model key is among
// them, and nothing from the project's plain .env, which trust is not bound to.
func (c *Config) extensionVariables(e Extension) variables {
	values := variables{}
	maps.Copy(values, e.defaults)
	for _, file := range c.envFiles {
		if dedicated(file.path) || !c.ofProject(file.layer) {
			maps.Copy(values, file.variables)
		}
	}
	maps.Copy(values, c.environment)
	maps.DeleteFunc(values, func(name, value string) bool { return holdsKey(name) || c.containsKey(value) })
	values["extensionPath"], values["workspacePath"] = e.Dir, c.Dir
	return values
}

func (l *policyLoader) addExtensions() error {
	for _, e := range l.ActiveExtensions() {
		p, warnings, err := l.policy.WithList(policy.Exclude, e.ExcludeTools, policy.Extension, e.origin)
		if err != nil {
			return err
		}
		l.policy, l.warnings = p.With(e.rules...), append(l.warnings, warnings...)
	}
	return nil
}
