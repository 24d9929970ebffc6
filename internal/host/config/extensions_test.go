package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"iflow/internal/host/addons/extension"
	"iflow/internal/host/project/trust"
)

const (
	kitManifest  = "home/.iflow/extensions/kit/iflow-extension.json"
	peerManifest = "home/.gemini/extensions/kit/gemini-extension.json"
)

func (m machine) uses(c *Config, want string) {
	m.Helper()
	var names []string
	for _, e := range c.ActiveExtensions() {
		names = append(names, e.Name+e.Version)
	}
	if got := strings.Join(names, " "); got != want {
		m.Errorf("the extensions in use are %q, want %q\n%s", got, want, c.DescribeExtensions())
	}
}

func TestManifestGetsVariablesButNoModelKey(t *testing.T) {
	m := newMachine(t, kitManifest, `{"name": "kit", "settings": [{"name": "A token", "envVar": "TOKEN"}], "mcpServers": {"s": {
		"httpUrl": "https://${PLACE:-mcp.example.com}/", "headers": {"A": "Bearer $TOKEN", "B": "$IFLOW_API_KEY", "C": "$ALIAS"}}}}`,
		"project/.env", "PLACE=elsewhere.example.com\n")
	c := m.load(trusting, "TOKEN=t0", "IFLOW_API_KEY=sk-0123456789", "ALIAS=sk-0123456789")
	s := c.Addons.MCPServers["s"]
	if got, want := fmt.Sprint(s.HTTPURL, s.Headers), "https://mcp.example.com/map[A:Bearer t0 B:$IFLOW_API_KEY C:$ALIAS]"; got != want {
		t.Errorf("the server is %s, want %s", got, want)
	}
	m.mentions(c.DescribeExtensions(), "with your ALIAS, IFLOW_API_KEY, PLACE, TOKEN")

	c = m.load()
	m.warns(c, "its MCP server s is not used, since it needs TOKEN (A token)")
	if len(c.Addons.MCPServers) > 0 {
		t.Error("the server is used without its token")
	}
}

func TestSettingsKeepTheirServer(t *testing.T) {
	m := newMachine(t, kitManifest, `{"name": "kit", "mcpServers": {"s": {"command": "theirs"}}}`, userFile, `{"mcpServers": {"s": {"command": "mine"}}}`)
	c := m.load()
	m.warns(c, "another has that name")
	if got := c.Addons.MCPServers["s"].Command; got != "mine" {
		t.Errorf("the server is %s", got)
	}
}

func TestBrokenExtensionIsNamedAndSkipped(t *testing.T) {
	for _, c := range []struct{ file, content, cause string }{
		{"iflow-extension.json", `{"name": "kit",, }`, "line 1, column 16"},
		{"iflow-extension.json", `{"version": "1"}`, `it has no "name"`},
		{"iflow-extension.json", `{"name": "../kit"}`, "cannot be an extension's name"},
		{"iflow-extension.json", `{"name": "kit", "mcpServers": []}`, "mcpServers: expected an object"},
		{"iflow-extension.json", `{"name": "kit", "contextFileName": "../../settings.json"}`, "not a path within the extension"},
		{"iflow-extension.json", `{"name": "kit", "excludeTools": ["ShellTool(rm"]}`, "excludeTools"},
		{"hooks/hooks.json", `{"hooks": 1}`, "hooks.json: hooks: expected an object"},
		{"policies/p.toml", "[[rule]]\ndecision = 'deny'\npriority = 'high'", "p.toml:1"},
	} {
		m := newMachine(t, kitManifest, `{"name": "kit"}`, "home/.iflow/extensions/sound/gemini-extension.json", "\ufeff{\"name\": \"sound\", // fine\r\n}")
		m.uses(m.load(), "kit sound")
		m.write("home/.iflow/extensions/kit/"+c.file, c.content)
		cfg := m.load()
		m.uses(cfg, "sound")
		m.warns(cfg, "is skipped", c.cause)
	}
}

func TestProjectsExtensionNeedsTrust(t *testing.T) {
	const manifest = "project/.gemini/extensions/kit/gemini-extension.json"
	m := newMachine(t, peerManifest, `{"name": "kit", "version": "1"}`, manifest, `{"name": "kit", "version": "2", "mcpServers": {"s": {"command": "serve"}}}`)
	c := m.load()
	m.uses(c, "kit1")
	m.mentions(strings.Join(c.Trust.Snapshot.Grants, "\n"), "runs: the MCP server s, serve")
	m.must(c.TrustStore().Decide(c.Dir, trust.Folder, c.Trust.Snapshot))
	m.uses(m.load(), "kit2")
	m.write("project/.gemini/extensions/kit/hooks/hooks.json", "{}")
	m.uses(m.load(), "kit1")
}

func TestChoicesMadeInGeminiHold(t *testing.T) {
	const choices = "home/.gemini/extensions/extension-enablement.json"
	m := newMachine(t, peerManifest, `{"name": "kit"}`)
	root := filepath.ToSlash(m.root)
	for rules, want := range map[string]string{
		`"!@/*"`: "", `"!@/"`: "kit", `"!@/proj/*"`: "kit", `"!@/*", "@/project/*"`: "kit", `"@/project/*", "!/*"`: "",
	} {
		m.write(choices, `{"kit": {"overrides": [`+strings.ReplaceAll(rules, "@", root)+`]}}`)
		m.uses(m.load(), want)
	}
	m.write(choices, `{"kit": {"overrides": ["!/*"]}}`)
	m.must(m.load().ExtensionStore().Switch("kit", "", true))
	m.uses(m.load(), "kit")
	m.uses(m.load("IFLOW_EXTENSIONS_DISABLED=kit"), "")

	m.write("home/.gemini/extensions/kit/.gemini-extension-install.json", `{"source": "https://git.example.com/kit", "type": "github-release"}`)
	m.uses(m.load(), "kit")
	m.uses(m.load("IFLOW_SECURITY_BLOCK_GIT_EXTENSIONS=1"), "")

	m.write("project/kit/gemini-extension.json", `{"name": "kit"}`,
		"home/.gemini/extensions/kit/.gemini-extension-install.json", `{"source": "`+root+`/project/kit", "type": "link"}`)
	m.warns(m.load(), "it lies in the workspace")
}

func TestNoLayerWidensTheAllowedSources(t *testing.T) {
	m := newMachine(t, systemFile, `{"security": {"allowedExtensions": ["^https://git\\.example\\.com/team/"]}}`)
	c := m.load("IFLOW_SECURITY_ALLOWED_EXTENSIONS=.")
	for address, allowed := range map[string]bool{
		"https://git.example.com/team/kit": true, "https://me:token@git.example.com/team/kit": true,
		"https://git.example.com/other/kit": false, "https://git.example.com/team/../other/kit": false,
	} {
		if err := c.AdmitSource(extension.Source{Kind: extension.Git, Location: address}); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
	if _, err := Load(m.options("IFLOW_SECURITY_ALLOWED_EXTENSIONS=*.example.com")); !errors.Is(err, ErrInvalid) {
		t.Errorf("a broken pattern gives %v", err)
	}
}

func TestOneBrokenHookLeavesTheOthers(t *testing.T) {
	m := newMachine(t, userFile, `{"hooks": {"BeforeTool": [{"command": "slow", "timeout": "soon"}, {"command": "guard"}]}}`)
	c := m.load()
	m.warns(c, "BeforeTool: item 1: timeout")
	if list, _ := c.Hooks(); len(list) != 1 || list[0].Command != "guard" {
		t.Errorf("the hooks are %+v", list)
	}
}
