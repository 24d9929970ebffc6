package stage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/stage/internal/names"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/paths"
)

// This file finds a pair's repositories, and has package repo carry them.

type repositories struct {
	// bases and open are by the name of the common directory.
	bases map[string]*repo.Base
	open  map[string]*repo.Repo
	// gitDirs is the common directories that are not called ".git".
	gitDirs []string
}

func (p *pair) locate(name string) (repo.Place, bool) {
	if p.folder.Path == p.Kept || p.gitDirs == nil && !strings.Contains(name, ".git") {
		return repo.Place{}, false
	}
	at, found := repo.Locate(name, p.gitDirs, func(dir string) bool {
		has := func(t *tree.Tree) bool { return t.At(dir+"/HEAD").Kind != tree.Absent }
		return p.bases[dir] != nil || has(p.folder) || has(p.stage)
	})
	isDir := func(t *tree.Tree) bool { return t.At(name).Kind == tree.Dir }
	return at, found && (name != at.Dir || isDir(p.folder) || isDir(p.stage)) && !names.Git(path.Dir(strings.SplitAfter(at.Dir, ".git")[0]))
}

// byValue reports whether a file crosses by what it says.
func (p *pair) byValue(at repo.Place, name string) bool {
	class := at.Class()
	a := p.agreed[name]
	return (class == repo.Ref || class == repo.Index || class == repo.Config) &&
		(isFile(p.folder.At(name)) || isFile(p.stage.At(name)) || isFile(a.Folder) || isFile(a.Stage))
}

// isRepoWork is false for what goes to the stage like any other file.
func (p *pair) isRepoWork(at repo.Place, name string) bool {
	inFolder, inStage := p.sides(name)
	switch {
	case name == at.Dir && inFolder:
		if p.folder.At(name).Kind != tree.Dir {
			delete(p.bases, name)
			delete(p.open, name)
		}
		return false
	case p.byValue(at, name), at.Class() == repo.Passing:
		return p.folder.At(at.Dir).Kind == tree.Dir || inStage
	}
	// The sandbox may be using objects that the user's git has packed or pruned. And the
	// folders of refs go when they are empty, not before.
	kept := strings.HasPrefix(at.Name, "objects/") || p.stage.At(name).Kind == tree.Dir && strings.HasPrefix(at.Own(), "refs/")
	return !inFolder || kept && p.folder.At(name).Kind == tree.Absent
}

func (p *pair) repo(dir string) *repo.Repo {
	if p.open[dir] != nil {
		return p.open[dir]
	}
	if p.bases[dir] == nil {
		p.bases[dir] = &repo.Base{}
		p.bases[dir].Made = p.folder.At(tree.Join(dir, "HEAD")).Kind == tree.Absent && p.stage.At(tree.Join(dir, "HEAD")).Kind != tree.Absent
	}
	r := &repo.Repo{Dir: dir, Folder: p.folder, Stage: p.stage, Base: p.bases[dir].Ready(), Host: p.host}
	r.Foreign = func(worktree string) bool { return p.isForeign(tree.Join(dir, worktree), worktree != ".") }
	r.IsWorktree = func(value string) bool {
		name := path.Join(dir, value)
		return value == path.Clean(value) && !path.IsAbs(value) && tree.PlainName(name) && !names.Git(name) && !rules.Obeyed(names.Fold(name)) &&
			paths.Real(p.folder.Abs(name)) == p.folder.Abs(name)
	}
	r.Wrote = func(t *tree.Tree, name string, now tree.Entry) {
		a := p.agreed[name]
		if a.Apart = true; t == p.folder {
			a.Folder, a.Landed = now, true
		} else {
			a.Stage = now
		}
		p.amend(name, a)
	}
	p.open[dir] = r
	return r
}

// isForeign reports whether a linked worktree's files are out of the sandbox's sight, so that its git would prune it.
func (p *pair) isForeign(dir string, linked bool) bool {
	if !linked || p.agreed[dir+"/gitdir"].Landed {
		return false
	}
	text, _ := p.folder.Read(dir + "/gitdir").Bytes(repo.MaxConfig) // then it has no files anywhere
	return len(text) > 0 && !paths.WithinAny(paths.From(p.folder.Abs(dir), strings.TrimSpace(string(text))), p.Folders)
}

// gits returns the folder's entries that are called ".git".
func (p *pair) gits() []string { return p.folder.Named(".git") }

// findGitDirs settles which folders are repositories under another name.
func (p *pair) findGitDirs() error {
	p.gitDirs = nil
	if p.folder.Path == p.Kept {
		return nil
	}
	entries := slices.Clone(p.gits())
	for i, name := range entries {
		entries[i] = p.folder.Abs(name)
	}
	for _, folder := range p.Folders {
		entries = append(entries, filepath.Join(folder, ".git"))
	}
	for _, entry := range entries {
		r, ok := gitdir.Open(entry)
		name, inside := p.nameOf(r.Common)
		if !ok || !inside {
			continue
		}
		if p.folder.At(tree.Join(name, "reftable")).Kind == tree.Dir {
			return fmt.Errorf("%w: %s keeps its refs in git's reftable format", ErrUnfit, r.Common)
		}
		if !strings.Contains("/"+name+"/", "/.git/") && !slices.Contains(p.gitDirs, name) && p.folder.At(tree.Join(name, "HEAD")).Kind == tree.File {
			p.gitDirs = append(p.gitDirs, name)
		}
	}
	return nil
}

// startRepos follows the copying of their files.
func (p *pair) startRepos(changed map[string][]repo.Place) error {
	for dir := range p.bases {
		if _, listed := changed[dir]; !listed {
			changed[dir] = nil
		}
	}
	clear(p.open)
	for dir, files := range changed {
		if p.folder.At(dir).Kind != tree.Dir {
			delete(p.bases, dir)
		} else if err := p.repo(dir).Start(files); errors.Is(err, tree.ErrChanged) {
			p.sawChange = true
			for _, file := range files {
				p.forget(tree.Join(dir, file.Name))
			}
		} else if full(err) {
			return err
		}
		for _, file := range files {
			if name := tree.Join(dir, file.Name); file.Class() == repo.Index && p.agreed[name].Folder.Changed != unknown {
				p.agree(name, agreement{Folder: p.agreed[name].Folder, Stage: p.stage.At(name)})
			}
		}
	}
	return nil
}

// checkout returns the repository that has the nearest working tree above a name, and its git directory in that.
func (p *pair) checkout(name string) (r *repo.Repo, worktree, top string) {
	top, found, ok := gitdir.Enclosing(p.folder.Abs(name))
	for _, owner := range p.pairs {
		dir, inside := owner.nameOf(found.Dir)
		if at, inGit := owner.locate(tree.Join(dir, "HEAD")); ok && inside && inGit && owner.bases[at.Dir] != nil {
			return owner.repo(at.Dir), at.Worktree, top
		}
	}
	return nil, "", ""
}

// switched returns the branch that the user has left, if they have.
func (p *pair) switched() (from string, switched bool) {
	if p.folder.At(".git").Kind == tree.Absent {
		return "", false
	}
	r, worktree, _ := p.checkout(".git")
	if r == nil {
		return "", false
	}
	return r.Switched(worktree)
}

func (l *landing) followsSwitch(ctx context.Context, c tree.Change) bool {
	r, worktree, top := l.checkout(c.Name)
	inTree, err := filepath.Rel(top, l.folder.Abs(c.Name))
	return r != nil && err == nil && r.FollowsSwitch(ctx, worktree, filepath.ToSlash(inTree), l.folder.Read(c.Name), c)
}
