package usergit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/words"
)

// Scopes is the configuration of one repository, with its includes read, by whose word it is.
type Scopes struct {
	// User is what git on the host may obey. None of it comes from the workspace, or names a path there.
	User gitdir.Config
	// Repository may have been written by anyone.
	Repository gitdir.Config
}

// Read returns the scopes of the project's repository, if it has one of its own.
func Read(host Host) (_ Scopes, ok bool) {
	b := &builder{Host: host}
	if b.Worktree, _, ok = gitdir.Enclosing(filepath.Join(host.Project, ".git")); ok {
		b.repo, ok = gitdir.OwnedBy(b.Worktree)
	}
	if !ok {
		return Scopes{}, false
	}
	local := b.readOwnFiles()

	// Git has read the plain includes, and UserConfig names each file as one.
	var planted gitdir.Config
	for _, e := range host.Config {
		if e.Key() == "include.path" && paths.Touches(e.Value, b.Workspace) {
			entries, _ := gitdir.ReadConfig(paths.Real(e.Value)) // package mounts deals with a file that cannot be read
			planted = append(planted, entries...)
		}
	}
	own := slices.DeleteFunc(slices.Clone(host.Config), func(e gitdir.Entry) bool {
		return e.Key() == "include.path" || slices.ContainsFunc(planted, func(p gitdir.Entry) bool { return p.Key() == e.Key() && p.Value == e.Value })
	})
	return Scopes{User: slices.DeleteFunc(b.inForce(own, local, "", 0), b.namesWorkspace), Repository: local}, true
}

// inForce replaces each include of a file in dir with its entries, or with none.
func (b *builder) inForce(config, local gitdir.Config, dir string, depth int) (all gitdir.Config) {
	for _, e := range config {
		if !e.Includes() {
			all = append(all, e)
			continue
		}
		holds, _ := b.holds(e, dir)
		if pattern, ok := strings.CutPrefix(e.Subsection, "hasconfig:remote.*.url:"); ok {
			holds = slices.ContainsFunc(local, func(e gitdir.Entry) bool {
				return e.Key() == "remote.*.url" && doublestar.MatchUnvalidated(pattern, e.Value)
			})
		}
		if file := gitdir.Expand(dir, e.Value); holds && depth < gitdir.MaxIncludeDepth && !paths.Touches(file, b.Workspace) {
			included, _ := gitdir.ReadConfig(paths.Real(file)) // as above
			all = append(all, b.inForce(included, local, filepath.Dir(file), depth+1)...)
		}
	}
	return all
}

// namesWorkspace reports whether a value, read as a path or as a command, leads into the workspace.
func (b *builder) namesWorkspace(e gitdir.Entry) bool {
	value := strings.TrimPrefix(e.Value, "!")
	parts, err := words.Split(value, os.Environ())
	if err != nil { // it is a whole script
		parts = strings.FieldsFunc(value, func(c rune) bool { return strings.ContainsRune(" \t\n\"';|&()", c) })
	}
	return slices.ContainsFunc(append(parts, value), func(word string) bool {
		return isRooted(word) && paths.Touches(gitdir.Expand("", word), b.Workspace)
	})
}
