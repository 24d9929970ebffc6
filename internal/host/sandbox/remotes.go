package sandbox

// This file turns on @git, whose remotes are read from a repository that the sandbox can change.

import (
	"cmp"
	"context"
	"sync"

	"iflow/internal/host/egress/login"
	"iflow/internal/host/egress/remotes"
	"iflow/internal/host/project"
	"iflow/internal/host/workspace/gitdir"
)

// gitLogin keeps the remotes that a person was shown, so that those are the ones granted.
type gitLogin struct {
	mu                    sync.Mutex
	found, shown, granted *remotes.Access
}

// fix notes that the remotes last found are being shown.
func (g *gitLogin) fix() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shown = g.found
}

// impliedLogins returns @git if pushing is permitted. That is never remembered.
func (b *Sandbox) impliedLogins() []project.Grant {
	if f := b.Config.Flags; len(f.Push)+len(f.ForcePush) == 0 {
		return nil
	}
	return []project.Grant{{Kind: project.Login, Value: remotes.Name, Source: "--allow-push"}}
}

// findRemotes reads them as they now are in the user's folder.
func (b *Sandbox) findRemotes() (*login.Login, error) {
	cfg, writable := b.Config, b.writable()
	access, err := remotes.New(remotes.Config{Project: b.project, UserGit: gitdir.UserConfig(context.Background(), writable),
		Env: cfg.HostEnv(), NamedProxy: b.gate.NamedProxy, Writable: writable, Push: cfg.Flags.Push, ForcePush: cfg.Flags.ForcePush})
	if err != nil {
		return nil, err
	}
	b.remotes.mu.Lock()
	defer b.remotes.mu.Unlock()
	b.remotes.found = access
	return access.Login, nil
}

// grantRemotes follows [Sandbox.findRemotes].
func (b *Sandbox) grantRemotes(ctx context.Context) (*login.Login, error) {
	b.remotes.mu.Lock()
	access := cmp.Or(b.remotes.shown, b.remotes.found)
	b.remotes.shown, b.remotes.granted = nil, access
	b.remotes.mu.Unlock()
	consent := remotes.Consent{Accepted: b.Config.Flags.AcceptedRemotes}
	if b.AskRemotes != nil {
		consent.Ask = func(changed []string) bool { return b.AskRemotes(ctx, changed) }
	}
	return access.Login, access.Grant(ctx, consent)
}

// Pushes returns what the sandbox has asked to push.
func (b *Sandbox) Pushes() []remotes.Push {
	b.remotes.mu.Lock()
	defer b.remotes.mu.Unlock()
	if b.remotes.granted == nil {
		return nil
	}
	return b.remotes.granted.Pushes()
}
