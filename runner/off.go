package runner

import (
	"context"
	"os"

	"iflow/internal/shared/reexec"
)

// plain runs the guest as an ordinary child process.
type plain struct{}

func openOff(context.Context, *Options) (driver, error) { return plain{}, nil }

func (plain) complete(_ context.Context, p *Plan) error {
	self, err := os.Executable()
	p.Process.Args, p.Process.Cwd, p.Process.User = []string{self, reexec.Guest}, p.shown(p.project()), ownUser()
	p.Home, p.Network = p.options.Mounts.Home, Open
	return err
}

func (plain) render(p *Plan) launch { return launch{argv: p.Process.Args, env: p.options.Env} }
