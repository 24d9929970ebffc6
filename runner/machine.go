package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/thlib/go-timezone-local/tzlocal"

	"iflow/images"
	"iflow/internal/guest/pod"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/reexec"
	"iflow/mounts"
)

const (
	// guestDir is where a sandbox with a file system of its own finds the guest.
	guestDir = pod.Dir
	hostname = "sandbox"
)

// addMachine adds what makes a Linux file system fit to live in. If the
// guest will not own the user's files, it cannot own a lasting home either.
func (p *Plan) addMachine(ownsFiles bool) error {
	p.mount(tmpfs("/tmp", "private to this run"), tmpfs("/var/tmp", "private to this run"))
	steps := []func() error{p.addAccounts, p.addTimeZone}
	if ownsFiles {
		steps = append(steps, p.addHome, p.addVolumes)
	} else {
		p.mount(tmpfs(p.Home, "the home folder, for this run only, since the ids are not yours"))
		p.options.Warn("the sandbox does not run under your ids, so it can write only where others may\nhint: unset SANDBOX_SET_UID_GID to have it write as you")
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func tmpfs(destination, why string) mounts.Mount {
	return mounts.Mount{Role: mounts.System, Why: why,
		Mount: specs.Mount{Type: "tmpfs", Source: "tmpfs", Destination: destination, Options: []string{"rw", "exec", "nosuid", "nodev", "mode=1777"}}}
}

// addGuest mounts a copy of iflow that runs in any image of an architecture.
func (p *Plan) addGuest(ctx context.Context, arch string) (images.Guest, error) {
	guest, err := images.GuestFor(ctx, arch, p.options.state().Guests(), p.options.Progress)
	p.mount(mounts.Bind(mounts.System, guest.Dir, guestDir, false, "iflow itself"))
	role := reexec.Guest
	if p.Provider.ExposesLink {
		role = reexec.SealedGuest
	}
	p.Process.Args = append(guest.Command(guestDir), role)
	return guest, err
}

// kept returns a folder that lasts from one of the project's runs to the next.
func (p *Plan) kept(name string) (string, error) {
	dir := p.options.Mounts.Stage.Copy(filepath.Join(p.options.state().Sandbox(p.project()), name))
	return dir, os.MkdirAll(dir, 0o700)
}

func (p *Plan) addHome() error {
	home, err := p.kept("home")
	p.mount(mounts.Bind(mounts.System, home, p.Home, true, "the home folder, kept for this project"))
	return err
}

func (p *Plan) addVolumes() error {
	if wanted := p.options.Volumes; wanted != nil && !*wanted || wanted == nil && runtime.GOOS == "linux" {
		return nil
	}
	seen := p.options.Mounts.Stage.Copy(p.project())
	exists := func(name string) bool {
		_, err := os.Lstat(filepath.Join(seen, name))
		return err == nil
	}
	for name, signs := range rules.PerSystemFolders {
		target := filepath.Join(seen, name)
		if !exists(name) && slices.ContainsFunc(signs, exists) {
			// Left to the engine, the mount point could belong to root.
			if err := os.Mkdir(target, 0o777); err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		}
		if info, err := os.Lstat(target); err == nil && info.IsDir() {
			volume, err := p.kept(name)
			if err != nil {
				return err
			}
			p.mount(mounts.Bind(mounts.System, volume, mounts.Inside(p.shown(filepath.Join(p.project(), name))), true, "a volume, kept apart from the host's"))
		}
	}
	return nil
}

// addFile shows content at a path, read-only.
func (p *Plan) addFile(destination, why string, content []byte) error {
	file := filepath.Join(p.scratch(), "system-"+path.Base(destination))
	p.mount(mounts.Bind(mounts.System, file, destination, false, why))
	return errors.Join(os.WriteFile(file, content, 0o644), os.Chmod(file, 0o644))
}

// addAccounts gives the guest's ids and the sandbox's loopback their names.
func (p *Plan) addAccounts() (err error) {
	if p.Network == Private {
		err = p.addFile("/etc/hosts", "names for the loopback", []byte("127.0.0.1 localhost "+hostname+"\n::1 localhost\n"))
	}
	if p.user.images && p.Provider.Images {
		return err
	}
	u := p.Process.User
	users := fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", u.Username, u.UID, u.GID, p.Home)
	groups := fmt.Sprintf("%s:x:%d:\n", u.Username, u.GID)
	for _, group := range u.AdditionalGids {
		groups += fmt.Sprintf("group%d:x:%[1]d:%s\n", group, u.Username)
	}
	if u.Username != "root" {
		users, groups = users+"root:x:0:0::/root:/bin/sh\n", groups+"root:x:0:\n"
	}
	return errors.Join(err,
		p.addFile("/etc/passwd", "a name for the user", []byte(users+"nobody:x:65534:65534::/:/bin/false\n")),
		p.addFile("/etc/group", "a name for the group", []byte(groups+"nogroup:x:65534:\n")))
}

// setTimeZone sets TZ to the host's zone, and returns that.
func (p *Plan) setTimeZone() string {
	zone, set := os.LookupEnv("TZ")
	if !set {
		zone, _ = tzlocal.RuntimeTZ() // UTC, then
	}
	if zone != "" {
		p.setEnv("TZ=" + zone)
	}
	return zone
}

// addTimeZone also brings the zone's rules to an image that may have none.
func (p *Plan) addTimeZone() error {
	zone := p.setTimeZone()
	file := path.Join("/usr/share/zoneinfo", zone)
	rules, err := os.ReadFile(file)
	if err != nil || !p.Provider.Images || !filepath.IsLocal(zone) || path.Base(zone) == "UTC" {
		return nil
	}
	return p.addFile(file, "the time zone", rules)
}
