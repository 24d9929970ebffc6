package config

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/tailscale/hujson"

	"iflow/internal/host/config/jsonc"
	"iflow/internal/shared/hint"
)

// Server returns the MCP server with a name.
func (c *Config) Server(name string) (MCPServer, error) {
	server, found := c.Addons.MCPServers[name]
	if !found {
		return server, hint.Errorf("MCP server %s: there is none of that name", name).Try("see iflow mcp list; a project's own count only once it is trusted")
	}
	return server, nil
}

// ServerOff says why an MCP server is not to be used, or returns "" if it is.
func (c *Config) ServerOff(name string) string {
	a := c.Addons
	// The flag is the whole truth for its run.
	byFlag := c.opts.Flags.Changed("allowed-mcp-server-names")
	switch enabled := a.MCPServers[name].Enabled; {
	case enabled != nil && !*enabled, a.MCPServers[name].Disabled:
		return "its entry says so"
	case a.AllowedServers != nil && !slices.Contains(a.AllowedServers, name):
		return "not among allowMCPServers in " + c.origin("allowMCPServers")
	case !byFlag && slices.Contains(a.ExcludedServers, name):
		return "excludeMCPServers in " + c.origin("excludeMCPServers")
	}
	return ""
}

// Nameable reports whether a rule can name a server. To a rule, the two names that
// it refuses stand for every tool and every server.
func Nameable(server string) bool { return server != "" && server != "*" }

// addTrustedServers leaves an untrusted folder's run without approvals from settings.
func (l *policyLoader) addTrustedServers() {
	for _, name := range slices.Sorted(maps.Keys(l.Addons.MCPServers)) {
		if l.Addons.MCPServers[name].Trust && l.trusted() && Nameable(name) {
			l.policy = l.policy.TrustingServer(name, l.origin("mcpServers"))
		}
	}
}

// ServerFile returns the settings that [Config.SaveServer] changes.
func (c *Config) ServerFile(ofUser bool) string {
	if ofUser {
		return c.UserFile()
	}
	return filepath.Join(c.Dir, ".iflow", "settings.json")
}

// SaveServer puts an MCP server's definition, a JSON object, in the user's or the
// project's settings. It does not change c's settings.
func (c *Config) SaveServer(ofUser bool, name string, definition []byte) error {
	if !Nameable(name) {
		return invalid(hint.Errorf("%q cannot be a server's name", name).Try("give it a word of its own"))
	}
	value, err := hujson.Parse(definition)
	var server MCPServer
	if err == nil {
		err = verbatim.decode(value.Value, reflect.ValueOf(&server).Elem())
	}
	if err == nil && cmp.Or(server.Command, server.URL, server.HTTPURL) == "" {
		err = errors.New("there is neither a command nor a url")
	}
	if err != nil {
		return invalid(hint.Errorf("MCP server %s: %w", name, err).Try(`write an object such as {"command": "node", "args": ["server.js"]}`))
	}
	return c.editServers(ofUser, func(doc *jsonc.Document) error {
		doc.Set([]string{"mcpServers", name}, value.Value)
		return nil
	})
}

// RemoveServer undoes [Config.SaveServer].
func (c *Config) RemoveServer(ofUser bool, name string) error {
	return c.editServers(ofUser, func(doc *jsonc.Document) error {
		if all := jsonc.Member(doc.Root(), "mcpServers"); all != nil {
			if servers, ok := all.Value.(*hujson.Object); ok && jsonc.Member(servers, name) != nil {
				servers.Members = slices.DeleteFunc(servers.Members, func(m hujson.ObjectMember) bool { return jsonc.Name(&m) == name })
				return nil
			}
		}
		return hint.Errorf("MCP server %s: not in %s", name, c.ServerFile(ofUser)).Try("name the other --scope, or see iflow mcp list")
	})
}

// editServers keeps a project trusted across the edit. An untrusted one is left
// alone, since its settings may be a symlink to anywhere.
func (c *Config) editServers(ofUser bool, change func(*jsonc.Document) error) error {
	if ofUser {
		return invalid(jsonc.Edit(c.UserFile(), change))
	}
	if !c.trusted() {
		return failure{hint.Errorf("%s: not trusted, so its servers are not used", c.Dir).Try("run iflow trust add, or pass --scope user"), ErrUntrusted}
	}
	var before, after []byte
	err := jsonc.Edit(c.ServerFile(false), func(doc *jsonc.Document) error {
		before, _ = os.ReadFile(c.ServerFile(false)) // there may be none yet
		err := change(doc)
		after = doc.Bytes()
		return err
	})
	if err != nil {
		return invalid(err)
	}
	_, err = c.WithEdit(".iflow/settings.json", before, after)
	return err
}
