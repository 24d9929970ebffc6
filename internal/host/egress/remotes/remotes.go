// Package remotes is the login @git. It lets plain git in a sandbox fetch from the remotes
// of the project's repository, and push to the branches that the user names.
//
// The sandbox speaks HTTP to every remote. A fetch is passed on with the credential from the
// user's helper, or carried over the user's ssh. A push is never passed on: the host takes it
// into a mirror of its own, checks it, and pushes it with its own git. Begin with [New].
package remotes

import (
	"context"
	"fmt"
	"net/url"
	"strings"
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
	// NamedProxy is [egress.Gate.NamedProxy].
	NamedProxy func(address *url.URL) (via *url.URL, named bool)
	// Writable lists the folders that a sandbox can change. No configuration of theirs
	// is obeyed, and no program run.
	Writable []string

	// Push and ForcePush hold [REMOTE:]BRANCH, where the branch may be a pattern. Those
	// of ForcePush may also be rewritten and deleted.
	Push, ForcePush []string
}

// Access is the login for one run. Its remotes are those that there were when it was made.
type Access struct {
	// Login has no credentials until [Access.Grant].
	Login *login.Login

	remotes     []configured
	endpoints   []*endpoint
	permissions permissions
	git         hostGit
	// granted is the file of the remotes that the user has agreed to.
	granted string
	// alive ends when the login is closed.
	alive context.Context

	mu     sync.Mutex
	pushes []*Push
	// refusals counts the pushes that were refused before they were sent.
	refusals int
}

// New reads the remotes. It runs nothing and changes nothing. Its errors are
// [login.ErrUnusable], or for a permission, [egress.ErrInvalid].
func New(config Config) (_ *Access, err error) {
	scopes, ok := usergit.Read(usergit.Host{Config: config.UserGit, Project: config.Project.Dir, Workspace: config.Writable})
	if !ok {
		return nil, login.Unusable(Name, hint.Errorf("%s is in no git repository of its own", config.Project.Dir).Try("start iflow in a clone"))
	}
	remotes, passedOver := list(scopes)
	if len(remotes) == 0 {
		why := strings.Join(append([]string{"the repository has no remote over HTTPS or ssh"}, passedOver...), "; ")
		return nil, login.Unusable(Name, hint.Errorf("%s", why).Try("add one with git remote add"))
	}
	a := &Access{Login: &login.Login{Name: Name}, remotes: remotes, endpoints: endpointsOf(remotes), granted: config.Project.Record("remotes.json")}
	if a.permissions, err = parsePermissions(config.Push, config.ForcePush, remotes); err != nil {
		return nil, err
	}
	if a.git, err = newHostGit(config.Env, config.Writable, scopes.User); err != nil {
		return nil, login.Unusable(Name, err)
	}
	for _, e := range a.endpoints {
		e.mirror = newMirror(a.git.through(config.NamedProxy, e.address), config.Project.Record("remotes"), e.address, scopes.Repository)
		a.Login.Notes = append(a.Login.Notes, fmt.Sprintf("the remote %q is %s, where git can %s", e.name(), e.address, a.permissions.at(e)))
	}
	a.Login.Notes = append(a.Login.Notes, passedOver...)
	a.Login.Rules, a.Login.Env = a.rules(), sandboxEnv(a.endpoints)
	a.alive, a.Login.Close = context.WithCancel(context.Background())
	return a, nil
}

// Grant holds the remotes against those that were granted before, and then asks the user's
// helper for their credentials. It comes before the login is added to a gate, and reaches
// no remote. Its errors are [login.ErrUnusable].
func (a *Access) Grant(ctx context.Context, consent Consent) error {
	if err := consent.record(a.granted, a.remotes); err != nil {
		return login.Unusable(Name, err)
	}
	for _, e := range a.endpoints {
		if e.address.web == nil {
			continue
		}
		if e.credential = a.git.credentialFor(ctx, e.address); e.credential == nil {
			a.Login.Notes = append(a.Login.Notes, fmt.Sprintf("your credential helper has nothing for %s, so that works only if it is public", e.address))
		}
	}
	a.Login.Rules = a.rules()
	return nil
}
