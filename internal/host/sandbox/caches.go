package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/egress"
	"iflow/internal/host/userenv/caches"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/paths"
	"iflow/mounts"
	"iflow/runner"
)

// planCaches asks for the host's caches. They may hold private code, so a folder that
// is not trusted gets them only if the user says so.
func (b *Sandbox) planCaches(options *runner.Options) {
	folders := options.Mounts.Folders
	if options.Mounts.Root != nil {
		folders = append(slices.Clip(folders), options.Mounts.Root)
	}
	found := caches.Find(caches.Host{Home: b.Config.UserHome, Getenv: os.Getenv, Workspace: b.Workspace.Folders}, folders)
	wanted := b.Config.Sandbox.Caches
	withheld := wanted == nil && !b.trusted()
	b.cachesWithheld.Store(withheld && found != nil)
	if b.caches, b.triesCaches = found, false; withheld || b.noOverlays || wanted != nil && !*wanted {
		return
	}
	found = slices.DeleteFunc(slices.Clone(found), func(c caches.Cache) bool {
		hidden := slices.ContainsFunc(b.Config.Sandbox.HiddenPaths, func(path string) bool {
			return filepath.IsAbs(path) && (paths.Within(paths.Real(path), c.Source) || paths.Within(c.Source, paths.Real(path)))
		})
		if hidden {
			b.Notices.Warn("the sandbox does not get your cache for " + c.Name + ", since tools.sandboxHiddenPaths names a part of it")
		}
		return hidden
	})
	options.Caches, b.triesCaches = found, len(found) > 0
	if slices.ContainsFunc(found, func(c caches.Cache) bool { return c.Name == "cargo" }) {
		b.gate.UseMirrors("@crates") // Cargo files a package under its registry's address
	}
}

// useSharedModules points Go at its cache if the user has shared that very folder.
// The other tools cannot work with one that is read-only.
func (b *Sandbox) useSharedModules(setup *link.Setup, plan *runner.Plan) {
	for _, cache := range b.caches {
		for _, m := range plan.View.Mounts {
			if cache.Name == "go" && m.Role == mounts.Shared && m.Source == cache.Source {
				setup.Env = append(setup.Env, "GOMODCACHE="+m.Destination)
			}
		}
	}
}

// keepUvOffline has uv make do with its cache where no host is allowed, and nobody could allow
// one. Otherwise it would not use what it cannot check to be fresh, as when it builds the
// project again for a stage.
func (b *Sandbox) keepUvOffline(setup *link.Setup, plan *runner.Plan) {
	hasCache := slices.ContainsFunc(plan.Process.Env, func(entry string) bool { return strings.HasPrefix(entry, "UV_CACHE_DIR=") })
	opensHost := func(p egress.Passage) bool { return p.Kind == egress.Public || p.Kind == egress.Named }
	if hasCache && b.AskHost == nil && plan.Network == runner.Private && !slices.ContainsFunc(b.gate.Explain(), opensHost) && b.gate.Logins() == nil {
		setup.Env = append(setup.Env, "UV_OFFLINE=1")
	}
}

// offerCaches follows a refused connection.
func (b *Sandbox) offerCaches() {
	if b.cachesWithheld.Load() {
		b.Notices.Tell("the folder is not trusted, so the sandbox does not have your caches of packages\nhint: pass --host-caches, which lets it read any private package in them")
	}
}

// giveUpCaches reports whether a start has failed for an overlay, which not every kernel,
// engine and file system can make. The next one then goes without.
func (b *Sandbox) giveUpCaches(err error) bool {
	if err == nil || !b.triesCaches || !strings.Contains(err.Error(), "overlay") {
		return false
	}
	b.noOverlays = true
	cause, _ := hint.Split(err)
	b.Notices.Warn("the sandbox does not get your caches of packages: " + cause + "\nhint: set tools.sandboxCaches to false, and it is not tried")
	return true
}
