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

// Kind is the way in which a file controls git.
type Kind int

// The kinds of control.
const (
	Settings  Kind = iota // a configuration file
	Hooks                 // a hook, or a directory of them
	CommonDir             // the pointer to the configuration and hooks
)

// Control is a path that decides what git runs. It need not exist.
type Control struct {
	Path string
	Kind Kind
}

// Controls returns the controls in one git directory.
func Controls(dir string) []Control {
	return []Control{
		{filepath.Join(dir, "config"), Settings},
		{filepath.Join(dir, "config.worktree"), Settings},
		{filepath.Join(dir, "hooks"), Hooks},
		{filepath.Join(dir, "commondir"), CommonDir},
	}
}

// Referenced returns the [Repo.Outposts] of a folder's repositories, and of the one above it.
func Referenced(folder *survey.Folder, user func() Config) (controls []Control) {
	for _, name := range folder.Gits {
		if repo, ok := Open(folder.Abs(name)); ok {
			controls = append(controls, repo.Outposts(filepath.Dir(folder.Abs(name)), user())...)
		}
	}
	if worktree, repo, ok := Enclosing(folder.Path); ok {
		controls = append(controls, repo.Outposts(worktree, user())...)
	}
	return controls
}

// Outposts returns the controls that a repository keeps elsewhere: included
// configuration, a relocated hooks directory, and the targets of hooks that are
// symlinks. The user's own configuration counts too, and comes first.
func (r Repo) Outposts(worktree string, user Config) []Control {
	const maxIncludeDepth = 10 // git's own limit
	var outposts []Control
	hooks := []string{filepath.Join(r.Common, "hooks")}
	seen := map[string]bool{}

	var follow func(config Config, dir string, depth int)
	follow = func(config Config, dir string, depth int) {
		for _, entry := range config {
			switch {
			case entry.Key() == "core.hookspath":
				hooks = append(hooks, paths.From(worktree, entry.Value))
			case entry.includes() && dir != "" && depth < maxIncludeDepth:
				if file := paths.From(dir, entry.Value); !seen[file] {
					seen[file] = true
					outposts = append(outposts, Control{file, Settings})
					included, _ := ReadConfig(file)
					follow(included, filepath.Dir(file), depth+1)
				}
			}
		}
	}
	follow(user, "", 0)
	for _, file := range []string{filepath.Join(r.Common, "config"), filepath.Join(r.Dir, "config.worktree")} {
		config, _ := ReadConfig(file) // git refuses to work with a file that is broken
		follow(config, filepath.Dir(file), 0)
	}

	for _, dir := range hooks {
		if dir != worktree {
			outposts = append(outposts, Control{dir, Hooks}, Control{paths.Real(dir), Hooks})
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				outposts = append(outposts, Control{paths.Real(filepath.Join(dir, entry.Name())), Hooks})
			}
		}
	}
	return outposts
}
