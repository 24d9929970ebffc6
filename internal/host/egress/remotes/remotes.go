// Package remotes is the login @git. It lets plain git in a sandbox fetch from the remotes
// of the project's repository, and push to the branches that the user names.
//
// The sandbox speaks HTTP to every remote. A fetch is passed on with the credential from the
// user's helper, or carried over the user's ssh. A push is never passed on: the host takes it
// into a mirror of its own, checks it, and pushes it with its own git. Begin with [Open].
package remotes

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"iflow/internal/host/egress/login"
	"iflow/internal/host/project"
	"iflow/internal/host/userenv/usergit"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/hint"
)

// Name is that of the login.
const Name = "@git"

// Config describes the user, the project and what is permitted.
type Config struct {
	Project project.Project
	// UserGit is [gitdir.UserConfig].
	UserGit gitdir.Config
	// Env is the host's own environment.
	Env []string
	// Writable lists the folders that a sandbox can change. No configuration of theirs
	// is obeyed, and no program run.
	Writable []string

	// Push and ForcePush hold [REMOTE:]BRANCH, where the branch may be a pattern. Those
	// of ForcePush may also be rewritten and deleted.
	Push, ForcePush []string
	// Accepted holds the addresses of changed remotes that the user accepts.
	Accepted []string
	// Confirm, if set, asks the user about the other remotes that have changed.
	Confirm func(changed []Remote) bool
}

// Access is the login for one run. Its remotes are those that there were when it was opened.
type Access struct {
	Login *login.Login

	git         hostGit
	permissions permissions
	// alive ends when the login is closed.
	alive context.Context

	mu     sync.Mutex
	pushes []*Push
	// refusals counts the pushes that were refused before they were sent.
	refusals int
}

// Open reads the remotes, holds them against those that were granted before, and asks
// the user's helper for their credentials. It reaches no remote.
func Open(ctx context.Context, config Config) (*Access, error) {
	scopes, ok := usergit.Read(usergit.Host{Config: config.UserGit, Project: config.Project.Dir, Workspace: config.Writable})
	if !ok {
		return nil, hint.Errorf("%s is in no git repository of its own", config.Project.Dir).Try("start iflow in a clone")
	}
	remotes, passedOver := list(scopes)
	if len(remotes) == 0 {
		return nil, hint.Errorf("%w", errors.Join(append([]error{errors.New("the repository has no remote over HTTPS or ssh")}, passedOver...)...)).
			Try("add one with git remote add")
	}
	a := &Access{Login: &login.Login{Name: Name}}
	var err error
	if a.permissions, err = parsePermissions(config.Push, config.ForcePush, remotes); err != nil {
		return nil, err
	}
	if a.git, err = newHostGit(config.Env, config.Writable, scopes.User); err != nil {
		return nil, err
	}
	if err := grant(config, remotes); err != nil {
		return nil, err
	}

	endpoints := endpointsOf(remotes)
	for _, e := range endpoints {
		e.mirror = newMirror(a.git, config.Project.Record("remotes"), e.address, scopes.Repository)
		if e.address.web != nil {
			e.credential = a.git.credentialFor(ctx, e.address)
		}
		a.Login.Rules = append(a.Login.Rules, a.rules(e)...)
		a.Login.Notes = append(a.Login.Notes, a.describe(e))
	}
	for _, why := range passedOver {
		a.Login.Notes = append(a.Login.Notes, why.Error())
	}
	a.Login.Env = sandboxEnv(endpoints)
	a.alive, a.Login.Close = context.WithCancel(context.WithoutCancel(ctx))
	return a, nil
}

// describe says what the sandbox can do at an endpoint.
func (a *Access) describe(e *endpoint) string {
	means := "with the credential from your helper"
	if e.address.web == nil {
		means = "with your ssh"
	} else if e.credential == nil {
		means = "without a credential, since your helper has none"
	}
	return fmt.Sprintf("the remote %q is %s: git can %s, %s", e.name(), e.address, a.permissions.at(e), means)
}
