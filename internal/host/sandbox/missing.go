package sandbox

// This file is about what a command has lacked, and the host has. Anything can print that
// it lacks something, so each claim is checked, and none is ever acted on unasked.

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/joho/godotenv"

	"iflow/internal/guest/native"
	"iflow/internal/host/project"
	"iflow/internal/host/remote"
	"iflow/internal/host/userenv/toolchains"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/secrets"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/link/relay"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
	"iflow/mounts"
	"iflow/runner"
)

const (
	mountHint   = "hint: if you want the sandbox to read it, pass --mount PATH"
	forwardHint = "hint: to reach a service of your own, pass --forward-port PORT"
	imageHint   = "hint: install it in .iflow/sandbox.Dockerfile, or pass -s native to use your machine's programs"
)

var (
	missingProgram = lazy.Regexp(`([\w.+-]+): (?:command )?not found|command not found: ([\w.+-]+)|"([\w.+-]+)": executable file not found|` +
		`spawn(?:Sync)? ([\w.+-]+) ENOENT|env: \W{0,3}([\w.+-]+)\W{0,3}: No such file|make\S*: ([\w.+-]+): No such file`)
	missingVariable = lazy.Regexp(`(?i)undefined|not (set|defined|found|present)|missing|required|must be|KeyError|unset|unbound|empty`)
	variableLike    = lazy.Regexp(`\b[A-Z][A-Z0-9_]{3,}\b`)
)

// Wanted returns what commands have lacked since the last call, for the user to be asked
// about. Nothing comes twice.
func (b *Sandbox) Wanted() []project.Grant {
	b.mu.Lock()
	defer b.mu.Unlock()
	news := b.wanted[b.asked:]
	b.asked = len(b.wanted)
	return slices.Clone(news)
}

func (b *Sandbox) want(kind project.GrantKind, value string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if grant := (project.Grant{Kind: kind, Value: value}); !slices.Contains(b.wanted, grant) && len(b.wanted) < maxBlocks {
		b.wanted = append(b.wanted, grant)
	}
}

// machine describes what no sandbox may be shown or offered.
func (b *Sandbox) machine() toolchains.Host {
	cfg := b.Config
	return toolchains.Host{Home: cfg.UserHome, Workspace: b.Workspace.Folders, Private: slices.Concat(cfg.UserDirs(), cfg.KeyFiles), Hidden: cfg.Sandbox.HiddenPaths}
}

// shows reports whether a sandbox has one of the host's paths in its usual place.
func shows(plan *runner.Plan, path string) bool {
	return slices.ContainsFunc(plan.Mounts, func(m mounts.Mount) bool {
		for above := path; m.Type != "tmpfs" && above != filepath.Dir(above); above = filepath.Dir(above) {
			if matches, _ := filepath.Match(m.Destination, above); matches || m.Destination == mounts.Inside(above) { // the system's are patterns
				return true
			}
		}
		return false
	})
}

func (b *Sandbox) explainProgram(line string) string {
	name := strings.Join(missingProgram().FindStringSubmatch(line)[1:], "")
	path, err := untrusted.LookPath(name, b.Workspace.Folders)
	switch {
	case err != nil:
		return ""
	case b.plan.Provider.Name == remote.Kubernetes:
		return fmt.Sprintf("the image %s lacks %q\nhint: name one that has it with --sandbox-image", b.plan.Image, name)
	case b.plan.Image != "":
		return fmt.Sprintf("your machine has %q, but the sandbox takes its programs from %s\n%s", name, b.plan.Image, imageHint)
	}
	return b.explainMissing(path)
}

// explainMissing is about a path as the sandbox spells it.
func (b *Sandbox) explainMissing(name string) string {
	way := paths.Trace(paths.From("", name))
	steps := way.Steps()
	i := slices.IndexFunc(steps, func(step string) bool { return !shows(b.plan, step) })
	if i < 0 || b.Workspace.Far || paths.WithinAny(way.Real, []string{"/proc", "/sys", "/dev", "/run"}) {
		return ""
	}
	path := steps[i]
	_, absent := os.Stat(way.Real)
	inHome := paths.Within(path, b.Config.UserHome)
	switch offerable := toolchains.Offerable(b.machine(), way.Real); {
	case !offerable && inHome: // whether it exists is not the sandbox's to learn
		return fmt.Sprintf("%q is in your home folder, which the sandbox cannot see\n%s", path, seeMounts)
	case !offerable || absent != nil:
		return ""
	case b.plan.Image != "" && paths.WithinAny(path, append([]string{"/etc"}, native.SystemTrees...)):
		return fmt.Sprintf("your machine has %q, but the sandbox's system is that of %s\n%s", path, b.plan.Image, imageHint)
	case i < len(way.Links) && paths.Within(name, path): // a folder on the way is a symlink
		path = paths.From("", name)
	}
	if !strings.ContainsAny(path, ",:") { // which a mount cannot have
		b.want(project.Mount, path)
	}
	return fmt.Sprintf("your machine has %q, and the sandbox cannot see it\n%s", path, mountHint)
}

func (b *Sandbox) explainPort(digits string) string {
	port, err := strconv.ParseUint(digits, 10, 16)
	switch {
	case err != nil || slices.Contains(b.gate.Ports(), uint16(port)):
		return ""
	case runtime.GOOS != "linux": // where there is no table to look in
		b.want(project.Forward, digits)
		return fmt.Sprintf("nothing listens on port %d in the sandbox, and the host's ports are out of reach\n%s", port, forwardHint)
	case !slices.Contains(relay.ListeningPorts(), uint16(port)):
		return ""
	}
	b.want(project.Forward, digits)
	return fmt.Sprintf("your machine has a server on port %d, which the sandbox cannot reach\n%s", port, forwardHint)
}

// explainVariable finds the hidden env file that sets a variable which a line misses.
func (b *Sandbox) explainVariable(line string) string {
	names := variableLike().FindAllString(line, 10)
	if names == nil || !missingVariable().MatchString(line) {
		return ""
	}
	for _, mount := range b.plan.View.Mounts {
		if !b.mayReveal(mount) || !strings.Contains(filepath.Base(mount.Over), rules.EnvFile) {
			continue
		}
		const limit = 64 << 10
		text, _ := untrusted.ReadFile(filepath.Dir(mount.Over), filepath.Base(mount.Over), limit)
		set, _ := godotenv.UnmarshalBytes(text) // one that cannot be read sets nothing
		if i := slices.IndexFunc(names, func(name string) bool { return set[name] != "" }); i >= 0 {
			b.wantRevealed(mount)
			return fmt.Sprintf("%s is set in %q, which is hidden\nhint: to show that, pass --reveal PATH", names[i], relative(mount.Destination, b.plan.Process.Cwd))
		}
	}
	return ""
}

// mayReveal reports whether a mount covers a secret of the project's that has only its name against it.
func (b *Sandbox) mayReveal(mount mounts.Mount) bool {
	holdsKey := slices.ContainsFunc(b.Config.KeyFiles, func(file string) bool { return paths.Within(file, mount.Over) })
	return mount.Role == mounts.Hidden && mount.Why == secrets.ByName && !holdsKey
}

func (b *Sandbox) wantRevealed(mount mounts.Mount) {
	if name, err := filepath.Rel(b.Workspace.Folders[0], mount.Over); err == nil && b.mayReveal(mount) {
		b.want(project.RevealFile, filepath.ToSlash(name))
	}
}
