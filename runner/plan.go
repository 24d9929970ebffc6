package runner

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gofrs/flock"
	"github.com/opencontainers/runtime-spec/specs-go"

	"iflow/internal/host/project/lease"
	"iflow/internal/shared/hint"
	"iflow/mounts"
)

// maxPids bounds a sandbox's processes and threads.
const maxPids = 4096

// Network is what a sandbox can reach without going through the link.
type Network int

// The kinds of network.
const (
	// Private is a loopback of its own, and nothing else.
	Private Network = iota
	// Ports is the host's loopback, but only [Plan.GatePort] and [Options.Ports].
	Ports
	// Closed is nothing at all, not even a loopback for the gate.
	Closed
	// Open is a network, so the gate can be bypassed.
	Open
)

// Plan is a sandbox that is ready to start.
type Plan struct {
	Provider Provider
	// Choice says why that provider was chosen.
	Choice string
	// Name is what SANDBOX is set to inside.
	Name string
	// Image is the image, or for lxc the container.
	Image string
	// Process is the guest. Its Env is for the caller to send over the link, so
	// that it shows in no argument list or container metadata.
	Process specs.Process
	Pids    specs.LinuxPids
	// Files are for the caller to send too, by their names in the home folder.
	Files map[string][]byte
	// Home is the path of the home folder inside.
	Home string
	// Mounts is the whole file system, in order. View is the part of it that does
	// not depend on the provider; it is nil with the sandbox off.
	Mounts []mounts.Mount
	View   *mounts.View
	// Flags are the user's for the engine, and Memory is the limit that they set.
	Flags  []string
	Memory string
	// Hazards are the names of those that break a promise.
	Hazards []string

	Network Network
	// GatePort is a free port for the gate where the loopback may be the host's.
	GatePort uint16

	id      string
	options *Options
	lease   *lease.Lease
	layers  *flock.Flock // nil without caches
	user    userSetting
	launch  launch
}

func newPlan(options *Options) (*Plan, error) {
	var random [6]byte
	_, _ = rand.Read(random[:]) // never fails
	limit := int64(maxPids)
	p := &Plan{id: hex.EncodeToString(random[:]), options: options, Home: mounts.Home, Pids: specs.LinuxPids{Limit: &limit}}
	p.Process = specs.Process{Cwd: mounts.Inside(p.shown(p.project())), NoNewPrivileges: true, Capabilities: &specs.LinuxCapabilities{}}

	var err error
	if p.lease, err = lease.Take(options.state().Runs(), p.id); err == nil {
		err = mkdirForAll(p.scratch())
	}
	if err != nil {
		return nil, hint.Errorf("a folder for this run: %w", err).Try("make %s writable, or name another home folder in IFLOW_CLI_HOME", options.State)
	}
	return p, nil
}

func (p *Plan) project() string { return p.options.Mounts.Folders[0].Path }

// shown is the host's path under which the sandbox has a path, which differs on some stages.
func (p *Plan) shown(path string) string { return p.options.Mounts.Stage.Shown(path) }

// scratch holds the files that are made for this run.
func (p *Plan) scratch() string { return filepath.Join(p.lease.Dir, "files") }

// with returns a copy of a draft, completed for one provider.
func (p Plan) with(ctx context.Context, provider Provider) (*Plan, error) {
	d, err := provider.open(ctx, p.options)
	if err != nil {
		return nil, err
	}
	p.Provider, p.Name, p.Process.User = provider, provider.Name, p.user.User
	if err := d.complete(ctx, &p); err != nil {
		return nil, err
	}
	if provider.Confines {
		p.Mounts = mounts.Order(slices.Concat(p.Mounts, p.View.Mounts))
		p.setEnv("SANDBOX="+p.Name, "HOME="+p.Home, "USER="+p.user.Username, "LOGNAME="+p.user.Username)
	}
	p.warnOfIgnored()
	p.warnOfFoldedCase()
	p.launch = d.render(&p)
	return &p, checkLength(p.launch.argv, runtime.GOOS)
}

func (p *Plan) setEnv(entries ...string) { p.Process.Env = append(p.Process.Env, entries...) }

func (p *Plan) mount(mount ...mounts.Mount) { p.Mounts = append(p.Mounts, mount...) }

// shareLoopback notes a network in which the gate must pick its port with care.
func (p *Plan) shareLoopback(network Network) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("a port for the gate: %w", err)
	}
	p.Network, p.GatePort = network, listener.Addr().(*net.TCPAddr).AddrPort().Port()
	return listener.Close()
}

// Commands returns the commands that start the sandbox. The last is the guest's.
func (p *Plan) Commands() [][]string { return append(slices.Clone(p.launch.before), p.launch.argv) }

// Close deletes the files that were made for the plan. Its sandbox must have
// been closed.
func (p *Plan) Close() {
	if p.layers != nil {
		p.layers.Close()
	}
	_ = p.lease.Release() // the next start tries again
}

// mkdirForAll makes a folder that a sandbox can enter under any id. What keeps
// other users out is the folder above it.
func mkdirForAll(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}
