package stage

import (
	"context"
	"path"
	"slices"

	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/hint"
)

// A copy is a stage that gets nothing from its folders, and lands only when it is applied.
// Its agreements stay as they were when it was made, so it can be applied again after an undo.

// Apply lands a copy's files, if approve lets it. The repositories stay as they are.
func (s *Stage) Apply(ctx context.Context, approve func(*store.Plan) error, under Landing) error {
	defer s.tell()
	plan, r := &store.Plan{}, &round{Moment: Last, lands: true, final: true}
	var landings []*landing
	for _, p := range s.pairs {
		if err := p.scanBoth(ctx, true, true); err != nil {
			return err
		}
		l := &landing{pair: p, round: r}
		for _, name := range p.unlanded() {
			if _, inGit := p.locate(name); inGit || path.Base(name) == ".git" {
				continue
			}
			l.files = append(l.files, name)
			if change, shown := p.describe(name); shown {
				plan.Changes = append(plan.Changes, change)
			}
		}
		landings = append(landings, l)
	}
	if err := approve(plan); err != nil {
		return err
	}
	return under(func() error {
		for _, l := range landings {
			for _, name := range l.files {
				if _, isNew := slices.BinarySearch(l.files, path.Dir(name)); !isNew && l.stage.At(name).Kind != tree.Absent {
					_ = l.folder.MakeFolders(name) // the user has removed them; a failure is told with the file
				}
			}
			if err := l.run(ctx); err != nil {
				return err
			}
		}
		if r.surprised {
			return hint.Errorf("some files changed while the copy was applied").Try("apply it again")
		}
		return nil
	}, true)
}

// describe passes over folders, for which what is in them speaks.
func (p *pair) describe(name string) (_ store.Change, shown bool) {
	users, agents := p.folder.At(name), p.stage.At(name)
	change := store.Change{Action: store.Replace, Path: p.Short(p.folder.Abs(name)), Conflict: p.altered(p.folder, name, p.agreed[name].Folder)}
	if users.Kind == tree.Absent {
		change.Action = store.Create
	} else if agents.Kind == tree.Absent {
		change.Action = store.Delete
	}
	isFile := func(e tree.Entry) bool { return e.Kind != tree.Absent && e.Kind != tree.Dir }
	return change, isFile(users) || isFile(agents)
}

// Branch gives the project a new branch at a copy's HEAD, and changes no file that exists.
func (s *Stage) Branch(ctx context.Context, name string, under Landing) error {
	defer s.tell()
	for _, p := range s.pairs {
		if err := p.scanBoth(ctx, true, true); err != nil {
			return err
		}
	}
	p := s.pairs[0]
	r, worktree, _ := p.checkout(".git")
	if r == nil {
		return repo.ErrNoCommit
	}
	plan, err := r.PlanBranch(worktree, name)
	if err != nil {
		return err
	}
	for _, owner := range s.pairs {
		if owner.folder == r.Folder {
			p = owner
		}
	}
	l := &landing{pair: p, round: &round{Moment: Last}}
	return under(func() error {
		if err := l.addObjects(ctx, &repoLanding{Repo: r}, l.allObjects(r.Dir)); err != nil {
			return err
		}
		if err := plan.Check(ctx); err != nil {
			return err
		}
		if err := plan.Land(ctx); err != nil {
			return hint.Errorf("%s: %w", p.folder.Abs(r.Dir), err).Try("try again")
		}
		return nil
	}, false)
}
