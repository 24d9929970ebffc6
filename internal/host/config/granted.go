package config

// This file gathers what the user lets the sandbox have: by a setting, a flag or an answer.

import (
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/project"
	"iflow/internal/shared/paths"
)

// Granted returns the grants of some kinds, the weakest first.
func (c *Config) Granted(kinds ...project.GrantKind) (grants []project.Grant) {
	s := c.Sandbox
	for _, setting := range []struct {
		kind   project.GrantKind
		key    string
		values []string
	}{
		{project.Mount, "tools.sandboxMounts", s.Mounts}, {project.Reveal, "tools.sandboxRevealedPaths", s.RevealedPaths},
		{project.Forward, "tools.sandboxForwardedPorts", s.ForwardedPorts}, {project.Publish, "tools.sandboxPublishedPorts", s.PublishedPorts},
		{project.Env, "tools.sandboxEnv", s.Env},
	} {
		grants = append(grants, grantsOf(setting.kind, setting.key, setting.values)...)
	}
	grants = slices.Concat(grants, c.Answers, c.FlagGrants())
	return slices.DeleteFunc(grants, func(g project.Grant) bool { return !slices.Contains(kinds, g.Kind) })
}

// FlagGrants returns those of the command line.
func (c *Config) FlagGrants() []project.Grant {
	f := c.Flags
	var mounts []string
	for _, mount := range f.Mounts {
		mounts = append(mounts, c.MountFrom(mount))
	}
	return slices.Concat(grantsOf(project.Mount, "--mount", mounts), grantsOf(project.Reveal, "--reveal", f.Reveal),
		grantsOf(project.Forward, "--forward-port", f.ForwardPorts), grantsOf(project.Publish, "--publish", f.PublishPorts), grantsOf(project.Env, "--env", f.Env),
		grantsOf(project.Login, "--login", f.Logins))
}

func grantsOf(kind project.GrantKind, source string, values []string) (grants []project.Grant) {
	for _, value := range values {
		grants = append(grants, project.Grant{Kind: kind, Value: value, Source: source})
	}
	return grants
}

// MountFrom takes a mount whose source is relative to be written in the project's folder.
func (c *Config) MountFrom(mount string) string { return mountFrom(c.Project.Dir, mount) }

func mountFrom(dir, mount string) string {
	if mount == "" || filepath.IsAbs(mount) || strings.HasPrefix(mount, "~") {
		return mount
	}
	source, _, _ := strings.Cut(mount, ":")
	return paths.From(dir, source) + mount[len(source):]
}

// SharedMounts returns all of them as a value of SANDBOX_MOUNTS.
func (c *Config) SharedMounts() string {
	list := c.SandboxVariables.Mounts
	for _, mount := range c.Granted(project.Mount) {
		list += "," + mount.Value
	}
	return list
}

// Revealed returns the patterns and paths of the secrets that are not to be hidden.
func (c *Config) Revealed() (patterns []string) {
	for _, grant := range c.Granted(project.Reveal, project.RevealFile) {
		if grant.Kind == project.Reveal && !strings.HasPrefix(grant.Value, "../") { // no pattern leads upward
			patterns = append(patterns, grant.Value)
			continue
		}
		for _, dir := range slices.Compact([]string{c.Project.Dir, c.Dir}) {
			// A sandbox could have put a symlink to another secret in its place.
			if file := filepath.Join(dir, grant.Value); paths.Real(file) == file {
				patterns = append(patterns, file)
			}
		}
	}
	return patterns
}

// Sent returns, as absolute paths and patterns, the ignored files that may leave this machine.
func (c *Config) Sent() (patterns []string) {
	for _, pattern := range slices.Concat(c.Sandbox.SentPaths, c.Revealed()) {
		patterns = append(patterns, paths.From(c.Dir, pattern))
	}
	return patterns
}
