package store

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/store/internal/scan"
	"iflow/internal/shared/paths"
)

// A root is a folder of the workspace, or a git directory. Its name is one of these
// prefixes and its path, which is relative if it lies in the project.
const (
	folderPrefix = "folder/"
	gitPrefix    = "git/"
	project      = folderPrefix + "."
)

func isGit(root string) bool { return strings.HasPrefix(root, gitPrefix) }

// operations hold a rebase, merge, cherry-pick or bisection that is in progress.
var operations = []string{
	"rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_RR", "MERGE_AUTOSTASH", "SQUASH_MSG",
	"REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "BISECT_START", "BISECT_TERMS", "BISECT_NAMES", "BISECT_EXPECTED_REV",
}

// history is the rest of what is saved of a git directory. Nothing in it can make git run a program.
var history = []string{
	"objects", "refs", "reftable", "logs", "info", "packed-refs", "shallow", "index", "rr-cache", "description",
	"HEAD", "ORIG_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG",
}

func isHistory(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	unfinished := strings.HasSuffix(name, ".lock") || top == "objects" && strings.HasPrefix(path.Base(name), "tmp_")
	return !unfinished && (slices.Contains(history, top) || slices.Contains(operations, top) || strings.HasPrefix(top, "sharedindex.") ||
		name == "lfs" || name == "branches" || isLFS(name))
}

func isLFS(name string) bool { return strings.HasPrefix(name+"/", "lfs/objects/") }

// isObject reports whether a path in a git directory is among what commits may need.
func isObject(name string) bool {
	return strings.HasPrefix(name+"/", "objects/") || name == "lfs" || isLFS(name) || strings.HasPrefix(name, "sharedindex.")
}

// unsavedConfig stands in a git directory's listing for the entries that [harmlessConfig] drops.
const unsavedConfig = "config (in part)"

// harmlessConfig returns what a git directory needs of its configuration to work
// again, without credentials and without what could run a program.
func harmlessConfig(dir string) (text []byte, all bool) {
	config, err := gitdir.ReadConfig(filepath.Join(dir, "config"))
	entries := len(config)
	config = slices.DeleteFunc(config, func(e gitdir.Entry) bool {
		return !e.Harmless() || strings.HasPrefix(e.Value, "http") && strings.Contains(e.Value, "@")
	})
	return config.Encode(), len(config) == entries && (err == nil || errors.Is(err, fs.ErrNotExist))
}

// unsavedIn names what a git directory holds that is never saved, and that git would not make again.
func unsavedIn(root scan.Root) (names []string) {
	dir, err := root.Open()
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".") // the scan has named what is unreadable
	for _, entry := range entries {
		name := entry.Name()
		dispensable := isHistory(name) || strings.HasSuffix(name, ".lock") || slices.Contains([]string{"config", "FETCH_HEAD", "gc.log", "gc.pid", scan.Draft}, name)
		if name == "hooks" && entry.IsDir() {
			hooks, _ := fs.ReadDir(dir.FS(), name)
			dispensable = !slices.ContainsFunc(hooks, func(hook fs.DirEntry) bool { return !strings.HasSuffix(hook.Name(), ".sample") })
		}
		if !dispensable {
			names = append(names, name)
		}
	}
	return names
}

// relative shortens a path that lies in the project.
func (s *Store) relative(name string) string {
	if rel, err := filepath.Rel(s.opts.Folders[0], name); err == nil && filepath.IsLocal(rel) {
		name = rel
	}
	return filepath.ToSlash(name)
}

// locate returns where a root is.
func (s *Store) locate(name string) scan.Root {
	_, dir, _ := strings.Cut(name, "/")
	root := scan.Root{Base: paths.From(s.opts.Folders[0], filepath.FromSlash(dir)), Name: "."}
	if !isGit(name) {
		return root
	}
	root.Keep, root.Optional = isHistory, isLFS
	for _, folder := range s.opts.Folders {
		if paths.Within(root.Path(), folder) {
			root.Name, _ = filepath.Rel(folder, root.Path())
			root.Base = folder
			break
		}
	}
	return root
}

// folderRoots names the folders. One inside another is part of that.
func (s *Store) folderRoots() (names []string) {
	for i, folder := range s.opts.Folders {
		if i == 0 || !paths.WithinAny(folder, s.opts.Folders[:i]) {
			names = append(names, folderPrefix+s.relative(folder))
		}
	}
	return names
}

// gitRoots names the git directories, each with whether it lies in an ignored folder.
func (s *Store) gitRoots(nested []scan.Repository) map[string]bool {
	for _, folder := range s.opts.Folders {
		nested = append(nested, scan.Repository{Path: filepath.Join(folder, ".git")})
	}
	names := map[string]bool{}
	for _, dir := range s.outposts {
		if paths.Real(dir) == dir {
			names[gitPrefix+s.relative(dir)] = false
		}
	}
	for _, repo := range nested {
		if info, err := os.Lstat(repo.Path); err != nil || !info.IsDir() {
			continue
		}
		family, _ := gitdir.Family(repo.Path)
		for _, dir := range family {
			name := gitPrefix + s.relative(dir)
			if _, known := names[name]; !known && !paths.Within(dir, filepath.Join(repo.Path, "worktrees")) {
				names[name] = repo.Ignored
			}
		}
	}
	return names
}

// worktreeOf returns the folder whose .git a root is or lies in, if that is beneath the top of a folder.
func (s *Store) worktreeOf(root string) (dir string, nested bool) {
	at := s.locate(root)
	above, _, nested := strings.Cut(filepath.ToSlash(at.Name)+"/", "/.git/")
	return filepath.Join(at.Base, above), nested && isGit(root) && !strings.HasPrefix(above, ".git/")
}

// dropLostRoots takes out of a state, and names, the roots that are no longer in their
// places. A symlink on the way would lead a restore out of the workspace.
func (s *Store) dropLostRoots(saved state) (lost []Omission) {
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		if _, nested := s.worktreeOf(name); nested {
			continue // its folder may come back first
		}
		root := s.locate(name)
		info, err := os.Lstat(root.Path())
		usable := err == nil && info.IsDir() || root.Name != "." && errors.Is(err, fs.ErrNotExist)
		if name != project && (!usable || paths.Real(root.Path()) != root.Path()) {
			delete(saved, name)
			lost = append(lost, Omission{s.relative(root.Path()), "the folder has gone, or lies behind a symlink; make it again to restore it"})
		}
	}
	return lost
}

// forceTracked has the files that git tracks saved even if a pattern ignores them.
func (s *Store) forceTracked() {
	for _, folder := range s.opts.Folders {
		worktree, repo, ok := gitdir.Enclosing(filepath.Join(folder, ".git"))
		if !ok {
			continue
		}
		info, err := os.Lstat(filepath.Join(repo.Dir, "index"))
		if before := s.indexes[folder]; err != nil || before != nil && os.SameFile(before, info) && before.ModTime().Equal(info.ModTime()) {
			continue
		}
		s.indexes[folder] = info
		index, _ := repo.ReadIndex() // without it, the ignore files alone decide
		s.scanner.ForceTracked(worktree, index)
	}
}
