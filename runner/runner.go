// Package runner chooses a provider and starts the guest in its sandbox.
//
// It decides first and acts second. [Prepare] turns options into a [Plan], a
// provider renders the plan as a command line, and [Plan.Start] runs that. The
// result is a pipe to the guest, which is the same for every provider.
//
// Other modules can use [Providers]. The rest is for iflow alone: a plan needs internal
// types, and starts the running program as its guest. To run a command in a
// sandbox, use iflow sandbox run.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"iflow/images"
	"iflow/internal/host/project/state"
	"iflow/internal/host/remote"
	"iflow/internal/host/userenv/caches"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
	"iflow/mounts"
)

// Options is what the user's settings ask for.
type Options struct {
	// Provider is the name of one, or empty for the first that works.
	Provider string
	// Mounts and Image are completed by [Prepare], which knows the folders to use.
	Mounts mounts.Request
	Image  images.Request
	// Flags, User and Profile are SANDBOX_FLAGS, SANDBOX_SET_UID_GID and SEATBELT_PROFILE.
	Flags, User, Profile string
	// ProfileDirs are searched for a Seatbelt profile of the user's own.
	ProfileDirs []string
	// Volumes gives node_modules and .venv folders of their own. If it is nil,
	// they get them where the sandbox's system is not the host's.
	Volumes *bool
	// Caches are shown by the providers that can put a private layer over them.
	Caches []caches.Cache
	// Cluster is for the provider kubernetes.
	Cluster remote.Cluster
	// Ports are the host's loopback ports that the sandbox may reach.
	Ports []uint16
	// Rehearse makes a plan to read and not to start: no image is pulled or built.
	Rehearse bool

	// State is the path of ~/.iflow.
	State string
	// Env is the environment for the engine's own programs. It must hold no key.
	Env []string
	// Progress shows pulls and builds.
	Progress io.Writer
	// Warn is told of every protection or setting that cannot be had.
	Warn func(string)
}

func (o *Options) state() state.Dir { return state.Dir(o.State) }

func (o *Options) warn(format string, args ...any) { o.Warn(fmt.Sprintf(format, args...)) }

// folders returns the workspace, from which the host runs no program.
func (o *Options) folders() (folders []string) {
	for _, folder := range o.Mounts.Folders {
		folders = append(folders, folder.Path)
	}
	return folders
}

// Prepare chooses a provider and gets its image ready. The caller must close
// the plan.
//
// A named provider never falls back to another, and none falls back to [Off].
func Prepare(ctx context.Context, options Options) (_ *Plan, err error) {
	if len(options.Mounts.Folders) == 0 || slices.Contains(options.Mounts.Folders, nil) {
		return nil, errors.New("a sandbox needs a workspace, and Options.Mounts.Folders lacks a folder")
	}
	candidates, err := candidatesFor(options.Provider, runtime.GOOS)
	if err != nil {
		return nil, err
	}
	sweep(ctx, &options)
	draft, err := newPlan(&options)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			draft.Close()
		}
	}()
	if options.Provider != Off {
		if err := draft.readSettings(); err != nil {
			return nil, err
		}
	}

	var passed []error
	for i, provider := range candidates {
		plan, err := draft.with(ctx, provider)
		if err == nil {
			plan.explainChoice(passed)
			return plan, nil
		}
		passed = append(passed, fmt.Errorf("%s: %w", provider.Name, err))
		// An image that the user asked for is not to be swapped for another system.
		insisted := errors.Is(err, errImage) && (options.Image.Name != "" || options.Image.Build || options.Image.Refusal != nil)
		if ctx.Err() != nil || insisted || len(candidates) == 1 {
			return nil, passed[i]
		}
	}
	return nil, fmt.Errorf("no sandbox can be started\n%w", errors.Join(passed...))
}

// readSettings settles what is the same for every provider.
func (p *Plan) readSettings() (err error) {
	o := p.options
	if p.Flags, err = words.Split(o.Flags, o.Env); err != nil {
		return hint.Errorf("SANDBOX_FLAGS %q: %w", o.Flags, err).Try("quote it as you would for a shell")
	}
	if p.user, err = parseUser(o.User); err != nil {
		return err
	}
	request := o.Mounts
	request.Scratch, request.Records = p.scratch(), o.state().Project(p.project())
	if p.View, err = mounts.Plan(request); err != nil {
		return err
	}
	for _, warning := range p.View.Warnings {
		o.Warn(warning)
	}

	o.Image.Project, o.Image.Work = cmp.Or(o.Image.Project, p.project()), filepath.Join(o.State, "build")
	o.Image.Env, o.Image.Progress, o.Image.Warn = o.Env, o.Progress, o.Warn
	for _, mount := range p.View.Mounts {
		if mount.Role == mounts.Hidden {
			o.Image.Secrets = append(o.Image.Secrets, mount.Over)
		}
	}
	return nil
}

// explainChoice records why this provider is used. An engine that is installed
// and was passed over is worth a warning, since the user may be counting on it.
func (p *Plan) explainChoice(passed []error) {
	if p.Choice = strings.TrimSuffix("it was named, and is "+p.Choice, ", and is "); p.options.Provider == "" {
		p.Choice = "it is the first that works"
	}
	for _, reason := range passed {
		cause, _ := hint.Split(reason)
		p.Choice += "; " + cause
		if !errors.Is(reason, errNotInstalled) {
			p.options.warn("using %s, because of %s\nhint: name a provider with -s, or see iflow sandbox status", p.Provider.Name, cause)
		}
	}
}
