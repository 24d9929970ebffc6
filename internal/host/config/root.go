package config

// This file is about the repository around a project that is a subfolder of one.

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/paths"
)

// Root is the top of the repository that a project lies beneath.
type Root struct {
	// Dir is empty if there is none. The home folder is never one.
	Dir   string
	Trust trust.Level

	verdict trust.Verdict
}

// OpenRoot returns the root that the sandbox may read and use git in, if there is one.
func (c *Config) OpenRoot() string {
	if !c.rootApplies() || c.Sandbox.Confine || !paths.Within(c.Dir, c.Root.Dir) { // a copy lies elsewhere
		return ""
	}
	return c.Root.Dir
}

func (c *Config) rootApplies() bool {
	return c.trusted() && c.Root.Trust == trust.Trusted && !c.opts.Inspect
}

// ofProject reports whether a layer is from the files of the project or its root.
func (c *Config) ofProject(l *layer) bool { return c.project.has(l) || c.root.has(l) }

// judgeRoot sets c.Root, and reads its files.
func (c *Config) judgeRoot(mentioned []string) error {
	dir, _, found := gitdir.Enclosing(filepath.Join(c.Dir, ".git"))
	if !found || dir == c.Dir || dir == filepath.Dir(dir) {
		return nil
	}
	for _, home := range []string{c.UserHome, c.Home} {
		for ; home != filepath.Dir(home); home = filepath.Dir(home) {
			if paths.Same(home, dir) {
				return nil
			}
		}
	}
	if info, err := os.Lstat(filepath.Join(dir, ".git")); err != nil || !isOwn(info) { // anyone can make /tmp/.git
		return nil
	}
	files, verdict, err := c.judge(dir, mentioned)
	c.root, c.Root = files, Root{dir, verdict.Level, verdict}
	return err
}

// shareTrust gives a linked worktree the trust of the same folder in its repository's
// main one, as long as they have the same files for iflow.
func (c *Config) shareTrust(dir string, verdict trust.Verdict, mentioned []string) (trust.Verdict, error) {
	worktree, repo, found := gitdir.Enclosing(filepath.Join(dir, ".git"))
	if !found || !repo.Linked() || !repo.Claims(worktree) || filepath.Base(repo.Common) != ".git" {
		return verdict, nil
	}
	var main trust.Verdict
	for _, beneath := range []string{"", dir[len(worktree):]} { // the top's files count for a subfolder too
		here, there := worktree+beneath, filepath.Dir(repo.Common)+beneath
		var err error
		main, err = c.TrustStore().Judge(there, c.readFiles(there, mentioned).snapshot())
		if err != nil || main.Level != trust.Trusted || !maps.Equal(main.Snapshot.Digests, c.readFiles(here, mentioned).snapshot().Digests) {
			return verdict, err
		}
	}
	return verdict.SharedFrom(main, "a worktree of "+filepath.Dir(repo.Common)), nil
}

// rebase makes a value in the root's settings mean what it would mean there.
func (c *Config) rebase(l *layer, e entry, v reflect.Value) {
	ofRoot := c.root.has(l)
	if servers, ok := v.Interface().(map[string]MCPServer); ok {
		for name := range servers {
			c.rootServers[name] = ofRoot
		}
	}
	list, _ := v.Interface().([]string)
	switch key := e.key(); {
	case !ofRoot:
	case slices.Contains([]string{"tools.sandboxAllowedPaths", "includeDirectories", "policyPaths", "tools.sandboxMounts"}, key):
		var kept []string
		for _, item := range list {
			path := paths.From(c.Root.Dir, paths.ExpandHome(item, c.UserHome))
			whole := path
			if key == "tools.sandboxMounts" {
				whole = mountFrom(c.Root.Dir, item)
				path, _, _ = strings.Cut(path, ":")
			}
			// A sandbox that was started at the root could have put that symlink there.
			if way := paths.Trace(path); way.Touches([]string{c.Root.Dir}) && !paths.Within(way.Real, c.Root.Dir) && key != "policyPaths" {
				c.warn("%s: %q is ignored: a symlink leads outside the repository, to %s", e.origin, item, way.Real)
			} else {
				kept = append(kept, whole)
			}
		}
		v.Set(reflect.ValueOf(kept))
	case key == "tools.sandboxHiddenPaths", key == "tools.sandboxRevealedPaths":
		folder := filepath.ToSlash(c.Dir[len(c.Root.Dir)+1:])
		for _, pattern := range list {
			list = append(list, patternsBeneath(pattern, strings.Split(folder, "/"))...)
		}
		v.Set(reflect.ValueOf(list))
	}
}

// patternsBeneath returns what a pattern with a slash in it means in a subfolder.
func patternsBeneath(pattern string, folder []string) []string {
	steps := strings.Split(strings.Trim(pattern, "/"), "/")
	for i, step := range steps {
		switch {
		case len(steps) == 1:
		case step == "**":
			// It may stand for any part of the way to the subfolder.
			rest := strings.Join(steps[i+1:], "/")
			found := []string{"**/" + rest}
			for skipped := i; skipped < len(folder); skipped++ {
				found = append(found, patternsBeneath(rest, folder[skipped:])...)
			}
			return found
		case i == len(folder):
			return []string{strings.Join(steps[i:], "/")}
		case doublestar.MatchUnvalidated(step, folder[i]):
			continue
		}
		break
	}
	return nil
}

// placeRootServers has the root's servers start there, if they can.
func (c *Config) placeRootServers() {
	for _, name := range slices.Sorted(maps.Keys(c.rootServers)) {
		if server := c.Addons.MCPServers[name]; c.rootServers[name] && server.Command != "" && c.OpenRoot() != "" {
			server.Dir = paths.From(c.Root.Dir, server.Dir)
			c.Addons.MCPServers[name] = server
		}
	}
}

// A trustedFolder is the project or its root.
type trustedFolder struct {
	dir     string
	verdict trust.Verdict
	*projectFiles
}

// trustedFolders returns those whose files apply, the weakest first.
func (c *Config) trustedFolders() (folders []trustedFolder) {
	if c.rootApplies() {
		folders = append(folders, trustedFolder{c.Root.Dir, c.Root.verdict, c.root})
	}
	if c.trusted() {
		folders = append(folders, trustedFolder{c.Dir, c.Trust, c.project})
	}
	return folders
}
