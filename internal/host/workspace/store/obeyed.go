package store

import (
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/paths"
)

// A checkpoint or a copy may hold what a sandbox planted and no audit has seen yet.
// This file keeps a restore from putting that where the host would obey it.

// gitControls decide what git runs in a bare repository.
var gitControls = []string{"config", "config.worktree", "hooks", "commondir"}

func hasName(listing tree.Listing, wanted ...string) bool {
	for name := range listing {
		if slices.Contains(wanted, strings.ToLower(name)) {
			return true
		}
	}
	return false
}

// controlsAmong returns the names in a folder that must not be written, because
// git would then take it for a repository and obey what is in it.
func controlsAmong(from, to tree.Listing) []string {
	isRepository := func(listings ...tree.Listing) bool {
		has := func(name string) bool {
			return slices.ContainsFunc(listings, func(l tree.Listing) bool { return hasName(l, name) })
		}
		return has("head") && (has("commondir") || has("objects") && has("refs"))
	}
	switch {
	case !isRepository(from, to):
		return nil
	case !isRepository(from) && hasName(from, gitControls...): // these would come into force
		return append([]string{"head", "objects", "refs"}, gitControls...)
	}
	return gitControls
}

// obeyed reports whether the host would run or obey a path, or the node at it.
func (c *comparison) obeyed(abs string, to tree.Node) bool {
	lower := strings.ToLower(abs) // as some file systems see it
	if c.inSettings(abs) || rules.IsEnvFile(filepath.Base(abs)) && c.configures(to) {
		return true
	}
	return slices.ContainsFunc(c.care.Obeyed, func(obeyed string) bool {
		obeyed = strings.ToLower(obeyed)
		return paths.Within(lower, obeyed) || to.Kind == tree.Symlink && paths.Within(obeyed, lower)
	})
}

// inSettings looks only beneath the workspace's folders: a copy itself lies in ~/.iflow.
func (c *comparison) inSettings(abs string) bool {
	return slices.ContainsFunc(c.opts.Folders, func(folder string) bool {
		name, err := filepath.Rel(folder, abs)
		return err == nil && filepath.IsLocal(name) && rules.Obeyed(filepath.ToSlash(name))
	})
}

// configures reports whether a .env sets an agent's own variables, or might.
func (c *comparison) configures(env tree.Node) bool {
	if env.Kind != tree.File {
		return env.Kind == tree.Symlink
	}
	content, ok, _ := c.content(env, objects.Large)
	return !ok || c.care.Variables.SetIn(content) || rules.AgentVariables.SetIn(content)
}

// leadsToOwnRepository reports whether a .git file points where git keeps a submodule
// or a linked worktree, within the workspace. Any other could lead git to a planted one.
func (c *comparison) leadsToOwnRepository(abs string, pointer tree.Node) bool {
	text, _, _ := c.text(pointer, 4<<10)
	target, ok := strings.CutPrefix(strings.TrimRight(text, "\r\n"), "gitdir: ")
	target = paths.From(filepath.Dir(abs), target)
	slashed := filepath.ToSlash(target)
	return ok && pointer.Kind == tree.File && paths.WithinAny(target, c.opts.Folders) && paths.Real(target) == target &&
		(strings.Contains(slashed, "/.git/modules/") || strings.Contains(slashed, "/.git/worktrees/"))
}

// named reports whether the user has asked for an obeyed path. To name an ordinary
// folder above it is not to name it.
func (c *comparison) named(abs string) bool {
	return slices.ContainsFunc(c.scope.Paths, func(p string) bool {
		return paths.Within(p, abs) || paths.Within(abs, p) && c.obeyed(p, tree.Node{})
	})
}
