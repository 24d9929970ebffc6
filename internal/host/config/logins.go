package config

import (
	"fmt"

	"iflow/internal/host/egress/login"
)

// Login builds one that the user's settings define. Its variable comes from the real
// environment alone. Its errors are [ErrInvalid].
func (c *Config) Login(name string) (*login.Login, error) {
	l, err := c.Sandbox.Logins[name].Build(name, login.Sources{Getenv: func(name string) string { return c.environment[name] }, Run: c.runForKey})
	if err != nil {
		return nil, invalid(fmt.Errorf("%s: the login %s: %w", c.origin("logins"), name, err))
	}
	return l, nil
}
