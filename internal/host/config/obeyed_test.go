package config

import (
	"fmt"
	"reflect"
	"testing"
)

// Whatever variable makes a difference in a project's plain .env is one that the
// audit watches and that trust is bound to.
func TestEveryVariableWithAnEffectIsObeyed(t *testing.T) {
	names := []string{"IFLOW_BASE_URL", "iflow_apiKey", "MENTIONED", "ESCAPED", "DATABASE_URL"}
	for _, s := range declared().all {
		names = append(names, s.list("env")...)
	}
	for _, v := range vendors {
		names = append(names, v.keyVariable, v.urlVariable)
	}
	m := newMachine(t, userFile, `{"modelName": "${MENTIONED:-m}", "tools": {"sandboxHiddenPaths": ["\u0024ESCAPED"]}}`)
	effect := func(env string) (c *Config, settings []any) {
		m.write("project/.env", env)
		c, err := Load(m.options(trusting))
		if err != nil {
			return nil, nil // a value that is refused has had an effect
		}
		settings = []any{c.Settings}
		for _, v := range vendors {
			settings = append(settings, c.vendorSetting(v.keyVariable), c.vendorSetting(v.urlVariable))
		}
		return c, settings
	}
	plain, before := effect("")
	var inert []string
	for _, name := range names {
		line := name + "=false\n"
		c, after := effect(line)
		watched := plain.ObeyedVariables().SetIn([]byte(line))
		bound := c == nil || !reflect.DeepEqual(c.Trust.Snapshot, plain.Trust.Snapshot)
		if watched != bound || !watched && !reflect.DeepEqual(before, after) {
			t.Errorf("%s: the audit watches it: %t; trust is bound to it: %t", name, watched, bound)
		}
		if !watched {
			inert = append(inert, name)
		}
	}
	if got := fmt.Sprint(inert); got != "[ESCAPED DATABASE_URL SANDBOX_VOLUMES ANTHROPIC_API_KEY ANTHROPIC_BASE_URL]" {
		t.Errorf("without effect: %s", got)
	}
}

func TestATildeIsTheUsersHome(t *testing.T) {
	m := newMachine(t, "moved/.iflow/settings.json", `{"tools": {"sandboxHiddenPaths": ["~/notes", "*.db"], "sandboxAllowedPaths": ["~/data"]}}`)
	c := m.load("IFLOW_CLI_HOME=" + m.path("moved"))
	if got, want := fmt.Sprint(c.Sandbox.HiddenPaths, c.Sandbox.AllowedPaths), fmt.Sprintf("[%s *.db] [%s]", m.path("home/notes"), m.path("home/data")); got != want {
		t.Errorf("got %s", got)
	}
}
