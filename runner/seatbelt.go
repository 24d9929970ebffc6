package runner

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/reexec"
	"iflow/internal/shared/untrusted"
	"iflow/mounts"
	"iflow/profiles"
)

// seatbelt is macOS's sandbox. It has no mounts, only rules about the host's own
// paths, so each mount of the plan becomes a rule.
type seatbelt struct{ profile profiles.Seatbelt }

const sandboxExec = "/usr/bin/sandbox-exec"

func openSeatbelt(_ context.Context, o *Options) (driver, error) {
	if runtime.GOOS != "darwin" {
		return nil, hint.Errorf("%w: it is part of macOS", errNotInstalled).Try("name another provider with -s")
	}
	return newSeatbelt(o)
}

// maxProfile bounds a Seatbelt profile of the user's or the project's.
const maxProfile = 256 << 10

func newSeatbelt(o *Options) (*seatbelt, error) {
	s := &seatbelt{profiles.Seatbelt{Name: o.Profile}}
	if o.Profile == "" || slices.Contains(profiles.SeatbeltNames(), o.Profile) {
		return s, nil
	}
	name := "sandbox-macos-" + o.Profile + ".sb"
	for _, dir := range o.ProfileDirs {
		text, err := untrusted.ReadFile(dir, name, maxProfile)
		if !errors.Is(err, fs.ErrNotExist) {
			s.profile = profiles.Seatbelt{Custom: string(text) + "\n"}
			o.warn("the sandbox is as strong as %s makes it", filepath.Join(dir, name))
			return s, err
		}
	}
	return nil, hint.Errorf("SEATBELT_PROFILE %q: there is no %s in ~/.iflow or a trusted project's .iflow", o.Profile, name).
		Try("the built-in ones are %s", strings.Join(profiles.SeatbeltNames(), ", "))
}

func (s *seatbelt) complete(_ context.Context, p *Plan) error {
	self, selfErr := os.Executable()
	home, homeErr := p.kept("home")
	temp := filepath.Join(p.lease.Dir, "tmp")
	if err := errors.Join(selfErr, homeErr, os.Mkdir(temp, 0o700)); err != nil {
		return err
	}
	self, home, temp = paths.Real(self), paths.Real(home), paths.Real(temp)
	p.Process.Args, p.Process.User, p.Home, p.Pids.Limit = []string{self, reexec.Guest}, ownUser(), home, nil
	p.mount(
		mounts.Bind(mounts.System, self, self, false, "iflow itself"),
		mounts.Bind(mounts.System, home, home, true, "the home folder, kept for this project"),
		mounts.Bind(mounts.System, temp, temp, true, "private to this run"))
	p.addToolchains([]string{"/usr", "/bin", "/sbin", "/opt", "/Library", "/Applications", "/System", "/nix/store"})
	// Zsh ignores TMPDIR, and pip would ask the system's certificate service.
	p.setEnv("TMPDIR="+temp, "TMPPREFIX="+filepath.Join(temp, "zsh"), "PIP_USE_DEPRECATED=legacy-certs")
	s.profile.Folders, s.profile.Home = nil, p.options.Mounts.Home
	for _, folder := range p.options.folders() {
		s.profile.Folders = append(s.profile.Folders, p.shown(folder))
	}
	s.profile.Temp, s.profile.Cache = temp, home
	warnOfStandIns(p)

	network := Ports
	if s.profile.Closed() {
		network = Closed
	} else if s.profile.Open() {
		network = Open
		p.options.warn("SEATBELT_PROFILE=%s gives the sandbox the network, so it can send anything anywhere without asking", s.profile.Name)
	}
	return p.shareLoopback(network)
}

// warnOfStandIns names the mounts that rules cannot imitate.
func warnOfStandIns(p *Plan) {
	for _, m := range p.View.Mounts {
		switch {
		case m.Role == mounts.Shared && paths.Real(m.Destination) != m.Source:
			p.options.warn("%s: Seatbelt cannot move a path, so %s is at its own place and not at %s", m.Why, m.Source, m.Destination)
		case m.Role == mounts.Protected && m.Source != m.Over:
			p.options.warn("%s holds credentials, which Seatbelt cannot leave out\nhint: keep them in a credential helper", m.Over)
		}
	}
}

func (s *seatbelt) render(p *Plan) launch {
	profile := s.profile
	profile.Ports = append([]uint16{p.GatePort}, p.options.Ports...)
	profile.Grants = []profiles.Grant{{Path: paths.Real(p.options.State)}}
	for _, name := range rules.SecretInHome {
		profile.Grants = append(profile.Grants, profiles.Grant{Path: filepath.Join(profile.Home, name)})
	}
	for _, m := range p.Mounts {
		grant := profiles.Grant{Path: m.Source, Access: profiles.Read}
		if m.Over != "" {
			grant.Path = m.Over
		}
		if m.Role == mounts.Hidden {
			grant.Access = profiles.None
		} else if m.Writable() {
			grant.Access = profiles.Write
		}
		profile.Grants = append(profile.Grants, grant)
	}
	slices.SortStableFunc(profile.Grants, func(a, b profiles.Grant) int { return strings.Compare(a.Path, b.Path) })

	text, parameters := profile.Render()
	const file = "profile.sb"
	argv := []string{sandboxExec, "-f", filepath.Join(p.scratch(), file)}
	for _, parameter := range parameters {
		argv = append(argv, "-D", parameter)
	}
	return launch{files: map[string][]byte{file: []byte(text)}, argv: append(argv, p.Process.Args...)}
}
