package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"

	"iflow/internal/guest/native"
	"iflow/internal/host/guests"
	"iflow/internal/shared/reexec"
	"iflow/mounts"
)

// specFile is the plan as the native builder reads it.
const specFile = "spec.json"

// namespaces is the native provider: iflow builds the sandbox itself.
type namespaces struct{ self string }

func openNative(context.Context, *Options) (driver, error) {
	if err := native.Supported(); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	return namespaces{cmp.Or(guests.Twin(), self)}, err
}

func (n namespaces) complete(_ context.Context, p *Plan) error {
	guest := path.Join(guestDir, "iflow")
	p.Process.Args = []string{guest, reexec.Guest}
	p.mount(mounts.Bind(mounts.System, n.self, guest, false, "iflow itself"))
	p.addSystem()
	p.addToolchains(append([]string{"/etc/alternatives"}, native.SystemTrees...))
	for _, gap := range native.Gaps(os.Getuid()) {
		p.options.Warn(gap)
	}
	p.addCaches()
	return p.addMachine(true)
}

// addSystem shows the programs of the machine that the builder runs on.
func (p *Plan) addSystem() {
	for _, mount := range native.System() {
		p.mount(mounts.Mount{Mount: mount, Role: mounts.System, Why: "the system"})
	}
}

func (n namespaces) render(p *Plan) launch {
	spec := p.spec(func(source string) string { return source })
	spec.Linux.UIDMappings = []specs.LinuxIDMapping{{ContainerID: p.Process.User.UID, HostID: uint32(os.Getuid()), Size: 1}}
	spec.Linux.GIDMappings = []specs.LinuxIDMapping{{ContainerID: p.Process.User.GID, HostID: uint32(os.Getgid()), Size: 1}}
	encoded, _ := json.Marshal(spec) // it is plain data
	return launch{
		files: map[string][]byte{specFile: encoded},
		argv:  []string{n.self, reexec.Builder, filepath.Join(p.scratch(), specFile)},
		attr:  native.Attr(spec),
	}
}

// spec renders the plan for the native builder, which finds host paths by locate.
func (p *Plan) spec(locate func(hostPath string) string) *specs.Spec {
	process := p.Process
	process.Env = nil
	spec := &specs.Spec{
		Version: specs.Version, Hostname: hostname, Process: &process,
		Root:  &specs.Root{Path: locate(p.scratch()), Readonly: true},
		Linux: &specs.Linux{Resources: &specs.LinuxResources{Pids: &p.Pids}},
	}
	for _, mount := range p.Mounts {
		if mount.Type == "bind" {
			mount.Source = locate(mount.Source)
		}
		spec.Mounts = append(spec.Mounts, mount.Mount)
	}
	return spec
}
