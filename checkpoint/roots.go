package checkpoint

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/checkpoint/internal/scan"
	"iflow/internal/host/workspace/gitdir"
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

// history is what is saved of a git directory. Nothing in it can make git run a program.
var history = []string{
	"objects", "refs", "reftable", "logs", "info", "packed-refs", "shallow", "index",
	"HEAD", "ORIG_HEAD", "MERGE_HEAD", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD",
}

func isHistory(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	unfinished := strings.HasSuffix(name, ".lock") || top == "objects" && strings.HasPrefix(path.Base(name), "tmp_")
	return !unfinished && (slices.Contains(history, top) || strings.HasPrefix(top, "sharedindex."))
}

// harmlessConfig returns what a git directory needs of its configuration to work
// again, without credentials and without what could run a program.
func harmlessConfig(dir string) []byte {
	config, _ := gitdir.ReadConfig(filepath.Join(dir, "config")) // most often there is none
	return slices.DeleteFunc(config, func(e gitdir.Entry) bool {
		return !e.Harmless() || strings.HasPrefix(e.Value, "http") && strings.Contains(e.Value, "@")
	}).Encode()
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
	root.Keep = isHistory
	for _, folder := range s.opts.Folders {
		if paths.Within(root.Path(), folder) {
			root.Name, _ = filepath.Rel(folder, root.Path())
			root.Base = folder
			break
		}
	}
	return root
}

// roots names the roots that there are now. A folder inside another is part of that.
func (s *Store) roots() (names []string) {
	gits := slices.Clone(s.outposts)
	for i, folder := range s.opts.Folders {
		if i == 0 || !paths.WithinAny(folder, s.opts.Folders[:i]) {
			names = append(names, folderPrefix+s.relative(folder))
		}
		dir := filepath.Join(folder, ".git")
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			family, _ := gitdir.Family(dir)
			gits = append(gits, slices.DeleteFunc(family, func(d string) bool { return paths.Within(d, filepath.Join(dir, "worktrees")) })...)
		}
	}
	slices.Sort(gits)
	for _, dir := range slices.Compact(gits) {
		names = append(names, gitPrefix+s.relative(dir))
	}
	return names
}

// dropLostRoots takes out of a state, and names, the roots that are no longer in their
// places. A symlink on the way would lead a restore out of the workspace.
func (s *Store) dropLostRoots(saved state) (lost []Omission) {
	for _, name := range slices.Sorted(maps.Keys(saved)) {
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
		for name := range index {
			s.scanner.Force(filepath.Join(worktree, name))
		}
	}
}
