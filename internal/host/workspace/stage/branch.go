package stage

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/plain"
)

// Branch gives the project a new branch with a copy's commits, and changes no file that exists. What
// the sandbox has left uncommitted becomes one more commit, and Branch returns the number of its files.
func (s *Stage) Branch(ctx context.Context, name string, under Landing) (uncommitted int, err error) {
	defer s.tell()
	defer func() { s.noteApplied(err) }()
	git, err := s.scanCopy(ctx)
	if err != nil || git == nil {
		return 0, cmp.Or(err, repo.ErrNoCommit)
	}
	if err := git.CheckBranch(name); err != nil {
		return 0, err
	}
	earlier, err := s.loadApplied()
	if err != nil {
		return 0, err
	}
	work, taken := s.pairs[0].worktree()
	work.Author, work.Message = s.author(git), cmp.Or(plain.Line(s.record.Label.Prompt, 72), "Work from the copy "+s.ID())
	err = s.landCopy(under, func() error {
		if err := s.addObjects(ctx, git); err != nil {
			return err
		}
		if uncommitted, err = git.PlanBranch(ctx, name, work); err != nil {
			return err
		}
		for _, other := range git.Others() {
			s.owner(git).refuse(tree.Join(git.Dir, other), "--branch takes only the branch that the copy is on, and an apply without it adds the others", notKept)
		}
		for _, p := range s.pairs {
			for _, name := range p.unlanded() {
				p.passOverGit(name, git)
			}
		}
		if err := s.landPlan(ctx, git); err != nil {
			return err
		}
		return s.saveApplied(earlier, application{Commit: git.Agents, Tip: git.TipOf(name), AsBranch: true}, map[*pair][]string{s.pairs[0]: taken})
	}, false)
	return uncommitted, err
}

// worktree describes the stage as a part of its repository's working tree, which may begin above it.
// Taken is the changed files that a branch is sure to hold.
func (p *pair) worktree() (w repo.Worktree, taken []string) {
	_, _, top := p.checkout(".git")
	w.Touched = map[string]bool{}
	w.Read = func(path string) (tree.Change, bool) {
		name, visible := p.nameInWorktree(top, path)
		if !visible {
			return tree.Change{}, false
		}
		return p.stage.Read(name), true
	}
	nested := slices.DeleteFunc(p.stage.Named(".git"), func(name string) bool { return name == ".git" })
	for name, ignored := range p.touched() {
		inNested := slices.ContainsFunc(nested, func(git string) bool { return strings.HasPrefix(name, strings.TrimSuffix(git, ".git")) })
		if path, err := filepath.Rel(top, p.folder.Abs(name)); err == nil && !inNested {
			if w.Touched[filepath.ToSlash(path)] = ignored; !ignored && !p.isHidden(name) {
				taken = append(taken, name)
			}
		} else if !ignored {
			p.refuse(name, "a branch cannot hold the files of a nested repository, and an apply without --branch brings them", notKept)
		}
	}
	return w, taken
}

// nameInWorktree takes git's path for a file, in the working tree at top. Visible is false if the stage may not have it.
func (p *pair) nameInWorktree(top, path string) (name string, visible bool) {
	name, inside := p.nameOf(filepath.Join(top, filepath.FromSlash(path)))
	return name, inside && !p.isHidden(name)
}

// author returns the user, as the folder's git would name them.
func (s *Stage) author(git *repo.Checkout) string {
	own, _ := gitdir.ReadConfig(git.Folder.Abs(tree.Join(git.Dir, "config"))) // then the user's settings tell
	settings := slices.Concat(s.care.UserGit, own)
	word := func(key, otherwise string) string {
		return strings.NewReplacer("<", "", ">", "", "\n", " ").Replace(cmp.Or(settings.Last(key), otherwise))
	}
	return word("user.name", "iflow") + " <" + word("user.email", "iflow@localhost") + ">"
}
