package config

import (
	"cmp"
	"slices"
	"strings"

	"iflow/internal/shared/hint"
)

// OwnVariable returns a variable of the real environment, or else of the user's own env
// files. No project has a say in it.
func (c *Config) OwnVariable(name string) string {
	value := c.environment[name]
	for _, file := range slices.Backward(c.envFiles) {
		if !c.ofProject(file.layer) {
			value = cmp.Or(value, file.variables[name])
		}
	}
	return value
}

// WithKeys returns the configuration with the values of some [Config.OwnVariable] among its model keys.
func (c *Config) WithKeys(variables []string) *Config {
	keys := slices.Clone(c.Keys)
	for _, name := range variables {
		if key := strings.TrimSpace(c.OwnVariable(name)); len(key) >= shortestKey {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return c.With(func(next *Config) { next.Keys = slices.Compact(keys) })
}

// CheckUnasked returns why an agent may not run here with its approvals off, as [ErrInvalid], or nil.
func (c *Config) CheckUnasked() error {
	switch {
	case c.Sandbox.Choice.Off:
		return invalid(hint.Errorf("a wrapped agent runs with its approvals off, and %s turns the sandbox off", c.origin("sandbox")).Try("pass -s true, or run the agent by itself"))
	case c.Security.DisableYolo:
		return invalid(hint.Errorf("a wrapped agent runs with its approvals off, which security.disableYoloMode in %s forbids", c.origin("security.disableYoloMode")).
			Try("use iflow's own agent, which asks"))
	}
	return nil
}
