// Package outbound says which files cross between the host and a sandbox on another
// machine. What git ignores leaves the host only if the user names it, and the
// dependencies that a sandbox installs stay with it.
package outbound

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/ignore"
)

// Filter judges the slash-separated names of one folder, by the user's own copy of it.
type Filter struct {
	dir   string
	tree  ignore.Tree
	named []string

	// listings has, by folder, whether each entry is ignored. Tracked has the sorted index of each repository.
	listings map[string]map[string]bool
	tracked  map[string][]string
}

// Open takes the user's own ignore file, and the absolute paths and patterns that they have named.
func Open(dir, excludes string, named []string) (*Filter, error) {
	root, err := os.OpenRoot(dir)
	f := &Filter{dir: dir, tree: ignore.Tree{Root: root, Git: true, Excludes: excludes}}
	for _, pattern := range named {
		if name, err := filepath.Rel(dir, pattern); err == nil && filepath.IsLocal(name) {
			f.named = append(f.named, filepath.ToSlash(name))
		}
	}
	f.Forget()
	return f, err
}

// Close releases the folder.
func (f *Filter) Close() { f.tree.Root.Close() }

// Forget has the ignore files and indexes read again.
func (f *Filter) Forget() {
	f.listings, f.tracked = map[string]map[string]bool{}, map[string][]string{}
}

// Stays reports whether a name is not to leave the host.
func (f *Filter) Stays(name string, isDir bool) bool {
	inGit := strings.Contains(filepath.ToSlash(f.dir)+"/"+name+"/", "/.git/")
	if top, _, nested := strings.Cut(name, "/.git"); inGit && nested && top != "" { // it goes with its working tree
		return f.ignores(top, true) && !f.isNamed(name, isDir)
	}
	return !inGit && f.ignores(name, isDir) && !f.isNamed(name, isDir) && !f.isTracked(name)
}

// Unwanted reports whether a folder that the sandbox has made is one that a tool can fill again.
func (f *Filter) Unwanted(dir string, has func(name string) bool) bool {
	return rules.Rebuildable(dir, has) && f.tree.Ignores(dir, true) && !f.isNamed(dir, true)
}

func (f *Filter) ignores(name string, isDir bool) bool {
	dir := path.Dir(name)
	if dir != "." && f.ignores(dir, true) {
		return true
	}
	if f.listings[dir] == nil {
		f.listings[dir] = map[string]bool{}
		listing, _ := f.tree.List(dir) // a copy may have folders that the user has not
		for _, entry := range listing.Kept {
			f.listings[dir][entry.Name()] = false
		}
		for _, entry := range listing.Ignored {
			f.listings[dir][entry.Name()] = true
		}
	}
	ignored, listed := f.listings[dir][path.Base(name)]
	if !listed {
		ignored = f.tree.Ignores(name, isDir)
		f.listings[dir][path.Base(name)] = ignored
	}
	return ignored
}

// isNamed also holds for what lies beneath a name, and for the folders on the way to one.
func (f *Filter) isNamed(name string, isDir bool) bool {
	return slices.ContainsFunc(f.named, func(pattern string) bool {
		if pattern == "." || name == pattern || strings.HasPrefix(name, pattern+"/") || doublestar.MatchUnvalidated(pattern+"/**", name) {
			return true
		}
		for pattern = path.Dir(pattern); isDir && pattern != "."; pattern = path.Dir(pattern) {
			if name == pattern || doublestar.MatchUnvalidated(pattern, name) {
				return true
			}
		}
		return false
	})
}

// isTracked reports whether git has a name, or anything beneath it, although it is ignored.
func (f *Filter) isTracked(name string) bool {
	file := filepath.Join(f.dir, filepath.FromSlash(name))
	worktree, repo, found := gitdir.Enclosing(file)
	if !found {
		return false
	}
	names, read := f.tracked[worktree]
	if !read {
		index, _ := repo.ReadIndex() // without it, nothing that is ignored leaves
		for name := range index {
			names = append(names, name)
		}
		slices.Sort(names)
		f.tracked[worktree] = names
	}
	rel, _ := filepath.Rel(worktree, file) // it lies in that
	rel = filepath.ToSlash(rel)
	_, has := slices.BinarySearch(names, rel)
	next, _ := slices.BinarySearch(names, rel+"/")
	return has || next < len(names) && strings.HasPrefix(names[next], rel+"/")
}
