package runner

// This file is what the providers on another machine have in common. package remote has the rest.

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"iflow/internal/host/guests"
	"iflow/internal/host/remote"
	"iflow/internal/shared/hint"
	"iflow/mounts"
)

// nobody is the one user that every image has a name for, since none can be added there.
var nobody = specs.User{UID: 65534, GID: 65534, Username: "nobody"}

// addFarMachine is [Plan.addMachine] for a sandbox that can mount nothing of the host's.
func (p *Plan) addFarMachine(role string) {
	if !p.user.chosen {
		p.user = userSetting{User: nobody}
	}
	p.Process.User, p.Process.Args = p.user.User, []string{remote.GuestPath, role}
	p.mount(tmpfs("/tmp", "private to this run"), tmpfs("/var/tmp", "private to this run"),
		tmpfs(p.Home, "the home folder, for this run only"), tmpfs(guestDir, "iflow itself"))
	p.setEnv("JAVA_TOOL_OPTIONS=-Duser.home=" + p.Home) // Java goes by the account, which has none
	p.setTimeZone()
}

// farFolders returns those that begin empty, and into which the guest and the stage are sent.
func (p *Plan) farFolders() (folders []string) {
	for _, m := range p.Mounts {
		if m.Type == "tmpfs" {
			folders = append(folders, m.Destination)
		}
	}
	staged := p.options.Mounts.Stage.Folders
	if staged == nil {
		staged = []string{p.project()}
	}
	for _, folder := range staged {
		folders = append(folders, mounts.Inside(folder))
	}
	return folders
}

// deliveryTimeout is enough for the guest at a megabit a second.
const deliveryTimeout = 3 * time.Minute

// deliver sends the guest to a sandbox whose launch is a receiver.
func (s *Sandbox) deliver(ctx context.Context) error {
	late := hint.Errorf("the other machine has not taken the guest within %v", deliveryTimeout).Try("check the connection to it, and start fewer sandboxes at once")
	ctx, cancel := context.WithTimeoutCause(ctx, deliveryTimeout, late)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		// If the CLI is a wrapper, its child outlives it and holds the pipes.
		_, _, _ = s.process.Kill(), s.stdin.Close(), s.stdout.Close()
	})()
	o := s.plan.options
	err := remote.Deliver(ctx, s, func(ctx context.Context, arch string) (string, error) {
		dir, err := guests.Lean(ctx, arch, o.state().Guests(), o.Progress)
		return filepath.Join(dir, guests.Program), err
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, remote.ErrGone):
		return s.plan.launch.explain(fmt.Errorf("%w: %w", err, s.Failure()))
	}
	return err
}
