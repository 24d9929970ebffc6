// Package gitdir knows where git keeps the files that make it run programs. It
// reads repositories without running git, since any of them may be hostile.
package gitdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

// maxText bounds a pointer or a configuration file.
const maxText = 4 << 20

// Repo is where a repository's data lives. The paths hold no symlinks.
type Repo struct {
	// Dir holds HEAD and the index.
	Dir string
	// Common holds the objects, configuration and hooks. It is Dir, except for
	// a linked worktree.
	Common string
}

// Open follows a ".git" entry, or a bare repository's path, as git would.
func Open(entry string) (Repo, bool) {
	if _, err := os.Lstat(entry); err != nil {
		return Repo{}, false
	}
	dir := entry
	if target, ok := strings.CutPrefix(pointer(filepath.Dir(entry), filepath.Base(entry)), "gitdir: "); ok {
		dir = paths.From(filepath.Dir(entry), target)
	}
	dir = paths.Real(dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Repo{}, false
	}
	return Repo{Dir: dir, Common: paths.Real(paths.From(dir, pointer(dir, "commondir")))}, true
}

// Enclosing returns the nearest working tree above a path, and its repository.
func Enclosing(path string) (worktree string, repo Repo, ok bool) {
	for worktree = filepath.Dir(path); worktree != path; path, worktree = worktree, filepath.Dir(worktree) {
		if repo, ok = Open(filepath.Join(worktree, ".git")); ok {
			return worktree, repo, true
		}
	}
	return "", Repo{}, false
}

// pointer returns the line in a file, or nothing if there is no such file.
func pointer(dir, name string) string {
	text, _ := untrusted.ReadFile(dir, name, maxText)
	return strings.TrimRight(string(text), "\r\n")
}

// Claims reports whether the repository itself names worktree as its working
// tree, as those of linked worktrees and submodules do. Anyone can write a
// ".git" file that points at somebody else's repository; only this is proof.
func (r Repo) Claims(worktree string) bool {
	if r.Linked() {
		return paths.Real(paths.From(r.Dir, pointer(r.Dir, "gitdir"))) == filepath.Join(worktree, ".git")
	}
	config, _ := ReadConfig(filepath.Join(r.Dir, "config"))
	named := config.Last("core.worktree")
	return r.Dir == r.Common && named != "" && paths.Real(paths.From(r.Dir, named)) == worktree
}

// OwnedBy returns the repository of a working tree, if that lies in its ".git" or claims it.
func OwnedBy(worktree string) (Repo, bool) {
	entry := filepath.Join(worktree, ".git")
	repo, ok := Open(entry)
	return repo, ok && (repo.Dir == entry && repo.Common == entry || repo.Claims(worktree))
}

// Linked reports whether this is a linked worktree in the place where git puts them.
func (r Repo) Linked() bool {
	return filepath.Dir(r.Dir) == filepath.Join(r.Common, "worktrees")
}

// Family returns dir and the git directories inside it, which are those of its
// submodules and linked worktrees. It also returns the symlinks among them,
// which git never makes but would follow.
func Family(dir string) (dirs, links []string) {
	dirs = []string{dir}
	var search func(path string, kind fs.FileMode)
	search = func(path string, kind fs.FileMode) {
		if kind&fs.ModeSymlink != 0 {
			links = append(links, path)
			return
		}
		entries, _ := os.ReadDir(path)
		if survey.IsGitDir(entries) {
			moreDirs, moreLinks := Family(path)
			dirs, links = append(dirs, moreDirs...), append(links, moreLinks...)
			return
		}
		for _, entry := range entries {
			search(filepath.Join(path, entry.Name()), entry.Type())
		}
	}
	for _, name := range []string{"modules", "worktrees"} {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			search(filepath.Join(dir, name), info.Mode())
		}
	}
	return dirs, links
}

// Worktree is what a repository has on record of a linked worktree.
type Worktree struct {
	// Dir is the record, and Entry the ".git" file that it names.
	Dir, Entry string
	// Head is the name of the ref that is checked out, or else a commit.
	Head string
}

// Worktrees returns the linked worktrees of a git directory.
func Worktrees(dir string) (all []Worktree) {
	entries, _ := os.ReadDir(filepath.Join(dir, "worktrees")) // most have none
	for _, entry := range entries {
		record := filepath.Join(dir, "worktrees", entry.Name())
		if named := pointer(record, "gitdir"); entry.IsDir() && named != "" {
			all = append(all, Worktree{record, paths.From(record, named), strings.TrimPrefix(pointer(record, "HEAD"), "ref: ")})
		}
	}
	return all
}
