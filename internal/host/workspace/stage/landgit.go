package stage

import (
	"context"
	"errors"
	"iter"
	"path"
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/stage/internal/names"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
)

// repoLanding is one repository's part of a landing.
type repoLanding struct {
	*repo.Repo
	plan *repo.Plan
	// values is the files that the plan was made from, as they were then.
	values map[string]agreement
	// objects and others are what the sandbox has changed besides, in order.
	objects, others []string
	// dropped is set if the sandbox has removed a repository that it had made.
	dropped bool
}

// prepareRepo is [pair.prepare] for the names that are pending in one repository.
func (l *landing) prepareRepo(dir string, pending []string) error {
	for name := range l.stranded {
		if at, inGit := l.locate(name); inGit && at.Dir == dir && !l.pending[name] {
			pending = append(pending, name)
		}
	}
	r := &repoLanding{Repo: l.repo(dir), values: map[string]agreement{}}
	switch inFolder, inStage := r.Exists(l.folder), r.Exists(l.stage); {
	case inFolder && !inStage && r.Base.Refs["HEAD"] != "":
		l.prepareRemoved(r, pending)
		return nil
	case !inFolder && !inStage && l.Moment == Meanwhile: // git is still making it
		return nil
	}
	var files []repo.File
	for _, name := range pending {
		at, _ := l.locate(name)
		switch inFolder, inStage := l.sides(name); {
		case at.Class() == repo.Passing:
			l.agree(name, agreement{Folder: l.folder.At(name), Stage: l.stage.At(name), Apart: true})
		case l.byValue(at, name):
			files = append(files, repo.File{Place: at, InFolder: inFolder, InStage: inStage})
			r.values[name] = agreement{Folder: l.folder.At(name), Stage: l.stage.At(name), Apart: true}
		case inFolder, at.Class() == repo.Derived && l.stage.At(name).Kind != tree.Dir, strings.HasPrefix(at.Name+"/", "objects/") && l.stage.At(name).Kind == tree.Absent:
			l.agree(name, agreement{Folder: l.folder.At(name), Stage: l.stage.At(name), Apart: true})
		case !l.lands:
			delete(l.pending, name)
			l.later[name] = true
		case r.Foreign(at.Worktree):
			if err := l.raise(name, l.round); err != nil {
				return err
			}
		case at.Class() == repo.Object:
			r.objects = append(r.objects, name)
		default:
			r.others = append(r.others, name)
		}
	}
	if l.Moment != Last && r.Busy(l.stage) {
		return nil
	} else if l.Moment == Last {
		l.clearLocks(dir)
	}
	var err error
	if r.plan, err = r.Plan(files); err != nil {
		return l.repoFailed(r, err)
	}
	if l.lands && (r.plan.Lands() || r.objects != nil || r.others != nil) {
		l.repos = append(l.repos, r)
		return nil
	}
	return l.finishRepo(r, l.lands)
}

// clearLocks removes those that the sandbox's git has left.
func (l *landing) clearLocks(dir string) {
	for _, name := range l.stage.Beneath(dir) {
		if strings.HasSuffix(name, ".lock") {
			_ = l.stage.Clear(name) // then it counts as busy
		}
	}
}

// prepareRemoved deals with a repository that the stage has lost. History is only ever added to,
// so the folder keeps one that the user has had.
func (l *landing) prepareRemoved(r *repoLanding, pending []string) {
	if r.Base.Made && l.lands {
		r.dropped = true
		l.repos = append(l.repos, r)
		return
	} else if l.Moment == Meanwhile {
		return
	}
	for _, name := range pending {
		l.agree(name, agreement{Folder: l.folder.At(name), Stage: l.stage.At(name), Apart: true})
	}
	if l.lands {
		l.refuse(r.Dir, "the sandbox has removed the repository, and the real one stays", notKept)
	}
}

// dropRepos removes what has landed of those that the sandbox made and removed.
func (l *landing) dropRepos(ctx context.Context) error {
	for _, r := range slices.Backward(l.repos) {
		if !r.dropped {
			continue
		}
		for _, name := range slices.Backward(append([]string{r.Dir}, l.folder.Beneath(r.Dir)...)) {
			if _, err := l.folder.Put(tree.Change{Name: name}); err == nil {
				l.agree(name, agreement{})
			} else if errors.Is(err, tree.ErrChanged) {
				l.sawChange = true
			}
		}
		if !r.Exists(l.folder) {
			delete(l.bases, r.Dir)
			delete(l.open, r.Dir)
		}
		l.again = true // for what the stage has in its place
	}
	return ctx.Err()
}

func (l *landing) landRepos(ctx context.Context) error {
	for _, r := range l.repos {
		if r.dropped {
			continue
		}
		if err := l.landRepo(ctx, r); err != nil {
			if err := l.repoFailed(r, err); err != nil {
				return err
			}
		}
		l.obeyed = nil
	}
	return ctx.Err()
}

func (l *landing) landRepo(ctx context.Context, r *repoLanding) error {
	if !r.Exists(l.folder) {
		if err := l.vetNewRepo(r); err != nil {
			return err
		}
	}
	isDir := func(name string) bool { return l.stage.At(name).Kind == tree.Dir }
	wasDir := func(name string) bool { return !isDir(name) && l.folder.At(name).Kind == tree.Dir }
	// Folders come first, but for those that refs need: one may take the name of a ref that goes.
	early := func(name string) bool {
		return isDir(name) && l.folder.At(name).Kind != tree.File && l.folder.At(path.Dir(name)).Kind == tree.Dir
	}
	if err := l.landOthers(slices.All(r.others), early); err != nil {
		return err
	}
	if err := l.addObjects(ctx, r, r.objects); err != nil {
		return err
	}
	err := r.plan.Check(ctx)
	if err != nil && l.final { // the user's git may have pruned what the stage still had
		if err = l.addObjects(ctx, r, l.allObjects(r.Dir)); err == nil {
			err = r.plan.Check(ctx)
		}
	}
	if err != nil {
		return err
	}
	if r.plan.Lands() && r.Busy(l.folder) {
		return repo.ErrBusy
	}
	if err := r.plan.Land(ctx); err != nil {
		return err
	}
	if keys := r.plan.Keys(); keys != nil && !r.Base.Made {
		file := l.Short(l.folder.Abs(tree.Join(r.Dir, "config")))
		l.settings[file] = append(l.settings[file], keys...)
	}
	gone := func(name string) bool { return l.stage.At(name).Kind == tree.Absent || wasDir(name) }
	if err := l.landOthers(slices.Backward(r.others), gone); err != nil {
		return err
	}
	if err := l.landOthers(slices.All(r.others), func(string) bool { return true }); err != nil {
		return err
	}
	return l.finishRepo(r, true)
}

// vetNewRepo precedes all that would make git find a repository.
func (l *landing) vetNewRepo(r *repoLanding) error {
	if path.Base(r.Dir) != ".git" {
		return nil // a submodule's, which is vetted with the file that leads to it
	}
	worktree := path.Dir(r.Dir)
	if rules.Obeyed(names.Fold(worktree)) || l.folder.At(worktree).Kind != tree.Dir {
		return tree.ErrNoFolder
	} else if kind := l.folder.At(r.Dir).Kind; kind != tree.Dir && kind != tree.Absent {
		return errGitRuns
	}
	return l.vetWorktree(gitdir.Repo{Dir: l.folder.Abs(r.Dir), Common: l.folder.Abs(r.Dir)}, l.folder.Abs(worktree))
}

func (p *pair) allObjects(dir string) []string {
	return slices.DeleteFunc(slices.Concat(p.stage.Beneath(tree.Join(dir, "objects")), p.stage.Beneath(tree.Join(dir, "lfs"))), func(name string) bool {
		at, _ := p.locate(name)
		return at.Class() != repo.Object
	})
}

func (l *landing) addObjects(ctx context.Context, r *repoLanding, objects []string) error {
	for _, name := range objects {
		c := l.stage.Read(name)
		if c.Kind != tree.Absent {
			if err := r.AddObject(ctx, c); errors.Is(err, repo.ErrForged) {
				l.refuse(name, err.Error(), notKept)
			} else if err != nil {
				return err
			}
		}
		now := l.folder.At(name)
		l.agree(name, agreement{Folder: now, Stage: c.Entry, Apart: now.Kind != c.Kind || now.Size != c.Size || !l.agreed[name].Landed})
	}
	return nil
}

// landOthers lands the folders of a git directory and its inert files, and turns back the rest.
func (l *landing) landOthers(order iter.Seq2[int, string], chosen func(string) bool) error {
	for _, name := range order {
		if _, changed := l.sides(name); !changed || !chosen(name) {
			continue
		}
		c := l.stage.Read(name)
		vetted, err := l.vetOther(c)
		switch {
		case errors.Is(err, tree.ErrChanged):
			l.sawChange = true
		case err == nil:
			if err := l.put(c.Entry, vetted); err != nil {
				return err
			}
		case !l.alike(name) && l.Moment != Meanwhile:
			l.turnBack(c, err)
		}
	}
	return nil
}

func (l *landing) vetOther(c tree.Change) (tree.Change, error) {
	at, _ := l.locate(c.Name)
	was, own := l.folder.At(c.Name), at.Own()
	switch {
	case c.Kind == tree.Special, names.Git(at.Name), names.Fold(at.Worktree) != strings.ToLower(at.Worktree):
		return c, errNotPlain
	case c.Kind == tree.Absent && was.Kind == tree.Absent:
		return c, nil
	case c.Kind == tree.Dir && was.Kind != tree.Link && (was.Kind != tree.File || strings.HasPrefix(own, "logs/")):
		// A folder in the place of one of git's files would keep it from working.
		if folded := (repo.Place{Name: names.Fold(own), Worktree: "."}); !strings.Contains(own, "/") && folded.Class() != repo.Unknown || names.Fold(own) == "commondir" {
			return c, errNotPlain
		}
		return c, l.vetBare(c)
	case c.Kind == tree.Absent && was.Kind == tree.Dir:
		if at.Worktree == "." && (own == "." || own == "refs") {
			return c, errGitRuns
		}
		return c, nil
	case at.Class() != repo.Inert:
		return c, errGitRuns
	case own == "shallow" && !l.repo(at.Dir).Base.Made:
		return c, objection{"it says where history ends, and git would prune what lies beyond", offered}
	}
	c, cut, err := repo.Disarm(at, c)
	if cut && err == nil {
		l.refuse(c.Name, "its exec lines would run outside the sandbox, so it lands without them", notKept)
	}
	if err == nil && own == "gitdir" && c.Kind == tree.File {
		c, err = l.repoint(c, l.Original)
	}
	if err == nil {
		err = l.vetBare(c)
	}
	return c, err
}

// finishRepo gives the stage what the user has done, and tells what did not land.
func (l *landing) finishRepo(r *repoLanding, landed bool) error {
	for name, a := range r.values {
		// What the plan has written since is known from [repo.Repo.Wrote].
		if now := l.agreed[name]; now.Folder == l.folder.At(name) {
			a.Folder = now.Folder
		}
		r.values[name] = a
	}
	raised, err := r.plan.Raise(landed)
	l.journal.repos[r.Dir] = true
	if err != nil {
		return l.repoFailed(r, err)
	}
	l.again = l.again || raised // its objects may have come after the scan
	for name, a := range r.values {
		if now := l.agreed[name]; now.Stage == l.stage.At(name) || !landed {
			a.Stage = now.Stage
		}
		if l.agree(name, a); a.Stage != l.stage.At(name) && !landed {
			l.later[name] = true
		}
	}
	for _, refusal := range r.plan.Refusals {
		if refusal.Settings != nil && landed {
			l.holdSettings(refusal.Name, refusal.Why, refusal.Settings)
		} else if landed {
			l.refuse(refusal.Name, refusal.Why, notKept)
		}
	}
	return nil
}

// repoFailed returns only an error that nothing can get round.
func (l *landing) repoFailed(r *repoLanding, err error) error {
	switch {
	case full(err), errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, repo.ErrBusy):
		l.busy = l.folder.Abs(r.Dir)
	case errors.Is(err, tree.ErrChanged) && (!l.final || l.Moment != Last):
		l.sawChange = true
	case !l.final:
		l.again = true
	default:
		for _, name := range slices.Concat(keys(r.values), r.objects, r.others) {
			if l.pending[name] {
				delete(l.pending, name)
				l.stranded[name] = true
			}
		}
		l.refuse(r.Dir, "its refs and index stay as they were: "+err.Error(), notKept)
	}
	return nil
}
