package sandbox

import (
	"slices"

	"iflow/internal/host/userenv/toolchains"
	"iflow/internal/shared/paths"
	"iflow/mounts"
	"iflow/runner"
)

const mountHint = "hint: if you want the sandbox to read it, add it to SANDBOX_MOUNTS"

// machine describes what no sandbox may be shown or offered.
func (b *Sandbox) machine() toolchains.Host {
	cfg := b.Config
	return toolchains.Host{Home: cfg.UserHome, Workspace: b.Workspace.Folders, Private: slices.Concat(cfg.UserDirs(), cfg.KeyFiles), Hidden: cfg.Sandbox.HiddenPaths}
}

// shows reports whether a sandbox has one of the host's paths in its usual place.
func shows(plan *runner.Plan, path string) bool {
	return slices.ContainsFunc(plan.Mounts, func(m mounts.Mount) bool {
		return m.Type != "tmpfs" && paths.Within(mounts.Inside(path), m.Destination)
	})
}
