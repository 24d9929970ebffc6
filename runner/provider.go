package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"iflow/internal/host/program"
	"iflow/internal/host/remote"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
	"iflow/mounts"
)

// Off is the name of the provider that confines nothing.
const Off = "none"

// Provider is one way to make a sandbox.
type Provider struct {
	Name string
	Capabilities
	// open returns a driver, or says why the provider is not usable here.
	open func(context.Context, *Options) (driver, error)
}

// Capabilities say what a provider can do. A setting that needs one that it
// lacks gets a warning.
type Capabilities struct {
	// Confines is false only for [Off].
	Confines bool
	// Images means that it runs, pulls and builds container images, and takes SANDBOX_FLAGS.
	Images bool
	// Remounts means that a path can appear in another place, or with other content.
	Remounts bool
	// SetsUser means that it can run the guest under another id.
	SetsUser bool
	// HidesProcesses means that the host's processes and their environments are out of sight.
	HidesProcesses bool
	// CleansUp means that nothing outlasts a host that is killed outright.
	// Otherwise the next start clears what is left.
	CleansUp bool
	// ExposesLink means that commands can open the guest's stdio, so the guest
	// expects the link to be sealed.
	ExposesLink bool
}

// A driver is a provider that has been found usable.
type driver interface {
	// complete adds to a plan what the provider needs: the guest, the user, and
	// the rest of the file system.
	complete(ctx context.Context, plan *Plan) error
	// render is pure.
	render(plan *Plan) launch
}

var (
	container = Capabilities{Confines: true, Images: true, Remounts: true, SetsUser: true, HidesProcesses: true, CleansUp: true}

	providers = []Provider{
		{"docker", container, openDocker},
		{"podman", container, openPodman},
		{"runsc", Capabilities{Confines: true, Images: true, Remounts: true, SetsUser: true, HidesProcesses: true, CleansUp: true, ExposesLink: true}, openRunsc},
		{"lxc", Capabilities{Confines: true, Remounts: true, SetsUser: true, HidesProcesses: true}, openLXC},
		{"sandbox-exec", Capabilities{Confines: true}, openSeatbelt},
		{"native", Capabilities{Confines: true, Remounts: true, SetsUser: true, HidesProcesses: true, CleansUp: true}, openNative},
		{remote.Kubernetes, Capabilities{Confines: true, Remounts: true, SetsUser: true, HidesProcesses: true}, openKubernetes},
	}
	off = Provider{Off, Capabilities{}, openOff}
)

// Providers returns those that confine.
func Providers() []Provider { return slices.Clone(providers) }

var (
	errNotInstalled = errors.New("not installed")
	errImage        = errors.New("no image")
)

// candidatesFor returns the providers to try, in order.
func candidatesFor(name, goos string) (candidates []Provider, err error) {
	wanted := []string{name}
	switch name {
	case Off:
		return []Provider{off}, nil
	case "windows-native":
		return nil, hint.Errorf(`sandbox "windows-native": iflow does not have it, since it cannot cut the network or hide a file`).
			Try("use docker or podman, or run iflow in WSL 2")
	case "":
		wanted = []string{"docker", "podman", map[string]string{"darwin": "sandbox-exec", "linux": "native"}[goos]}
	}
	var names []string
	for _, provider := range providers {
		if names = append(names, provider.Name); slices.Contains(wanted, provider.Name) {
			candidates = append(candidates, provider)
		}
	}
	if candidates == nil {
		return nil, hint.Errorf("sandbox %q: there is no such provider", name).Try("use true, false, %s", strings.Join(names, ", "))
	}
	return candidates, nil
}

// find returns a program that is installed outside the workspace, as its helpers must be.
func (o *Options) find(name, remedy string) (program.Program, error) {
	path, err := untrusted.LookPath(name, o.folders())
	if err != nil {
		return program.Program{}, hint.Errorf("%w: there is no %q on PATH", errNotInstalled, name).Try("%s", remedy)
	}
	return program.Program{Argv: []string{path}, Env: untrusted.TrimPath(o.Env, o.folders())}, nil
}

// warnOfIgnored names each setting that the plan's provider cannot honour.
func (p *Plan) warnOfIgnored() {
	o, can := p.options, p.Provider.Capabilities
	for _, setting := range []struct {
		name      string
		set, able bool
	}{
		{"SANDBOX_FLAGS", o.Flags != "", can.Images},
		{"BUILD_SANDBOX", o.Image.Build, can.Images},
		{o.Image.Dockerfile, o.Image.Dockerfile != "" && !o.Image.Build, can.Images},
		{"the sandbox image", o.Image.Name != "", can.Images || p.Image != ""},
		{"SANDBOX_SET_UID_GID", p.user.chosen, can.SetsUser},
		{"SANDBOX_SET_UID_GID=false", p.user.images, can.Images},
		{"SANDBOX_VOLUMES", o.Volumes != nil && *o.Volumes, can.Remounts},
		{"SEATBELT_PROFILE", o.Profile != "", p.Provider.Name == "sandbox-exec"},
	} {
		if setting.set && !setting.able && can.Confines {
			o.warn("%s has no effect on the %s provider", setting.name, p.Provider.Name)
		}
	}
}

// warnOfFoldedCase speaks up because a mount lies over only one spelling of a name.
func (p *Plan) warnOfFoldedCase() {
	folds := func(m mounts.Mount) bool { return m.Over != "" && paths.FoldsCase(m.Over) }
	if p.Provider.Remounts && p.options.Mounts.Stage.Dir == "" && slices.ContainsFunc(p.Mounts, folds) {
		p.options.warn("the file system ignores case, so under another spelling the sandbox may read hidden files, and change protected ones until the audit finds it\n" +
			"hint: pass --workspace=staged")
	}
}
