package stage

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"time"

	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/ignore"
)

// A copy is a stage that gets nothing from its folders, and lands only when it is applied.
// merge.go has the files that both have changed, and applied.go what has landed before.

// ErrConflict means that a copy and its folder have changed the same part of a file.
var ErrConflict = errors.New("the marked files conflict with your own changes")

// Applying says what [Stage.Apply] does about conflicts. With neither set, it then changes nothing.
type Applying struct {
	// Markers has both versions of the lines written into the file.
	Markers bool
	// Force has the copy's version replace the user's, also if the copy was applied before.
	Force bool
	// Show gets the changes before they are made, unless there are none.
	Show func(*store.Plan)
}

// Applied is what [Stage.Apply] has done.
type Applied struct {
	// Files counts those that were to change. Of them, Merged had changed on both sides, and Marked have markers.
	Files          int
	Merged, Marked []string
	// Commits counts those that were added to Branch.
	Commits int
	Branch  string
	// Refs is the other branches and the tags that were added.
	Refs []string
	// Aside is set if some commits could only be put under refs/iflow.
	Aside bool
	// Before is set if the copy had been applied already.
	Before bool
}

// Apply merges a copy's files into the folders, and adds its commits to the branch that the user is on.
func (s *Stage) Apply(ctx context.Context, how Applying, under Landing) (done Applied, err error) {
	defer s.tell()
	defer func() { s.noteApplied(err) }()
	git, err := s.scanCopy(ctx)
	if err != nil {
		return done, err
	}
	earlier, err := s.loadApplied()
	if err != nil {
		return done, err
	}
	counted := earlier
	done.Before = slices.ContainsFunc(earlier, func(a application) bool { return a.hasLanded(ctx, git) })
	if how.Force {
		counted = nil
	}
	since, err := s.countApplied(ctx, counted, git)
	if err != nil {
		return done, err
	}
	landings, err := s.planApply(ctx, how, git, &done)
	hasCommits := git != nil && git.Moved(since)
	if err != nil || !hasCommits && !slices.ContainsFunc(landings, func(l *landing) bool { return l.files != nil }) {
		return done, err
	}
	return done, s.landCopy(under, func() error {
		var brought repo.Brought
		var now application
		var revived []string
		if hasCommits { // planned first, so that a repository which cannot be read stops all of it
			if err := s.addObjects(ctx, git); err != nil {
				return err
			}
			if brought, err = git.PlanCommits(ctx, since); err != nil {
				return err
			}
			done.Refs, done.Aside, now.Refs = git.Adds(), len(git.Refusals) > 0, git.Gifts()
			if brought.Commits > 0 {
				revived = git.Revived(ctx, since, brought.Tip, s.pairs[0].changedByUser())
			}
		}
		for _, l := range landings {
			if err := l.runWhole(ctx); err != nil {
				return err
			}
		}
		if hasCommits {
			if err := s.landPlan(ctx, git); err != nil {
				return err
			}
			done.Commits, done.Branch, now.Commit, now.Tip = brought.Commits, brought.Branch, git.Agents, brought.Tip
		}
		if revived != nil {
			s.care.Tell("the new commits have changes to " + listOf(revived) + " that you have stashed or taken back; your files still lack them" +
				"\nhint: git status shows the difference; git restore -p brings them into the files, which git stash pop would not")
		}
		return s.saveApplied(earlier, now, settled(landings))
	}, true)
}

// changedByUser returns a function that reads a file of the folder, by its path in the working tree,
// if the user has changed its content since the agreement.
func (p *pair) changedByUser() func(string) (tree.Change, bool) {
	_, _, top := p.checkout(".git")
	return func(path string) (tree.Change, bool) {
		name, visible := p.nameInWorktree(top, path)
		if !visible || !p.altered(p.folder, name, p.agreed[name].Folder) {
			return tree.Change{}, false
		}
		file := p.folder.Read(name)
		sum, err := file.Sum()
		return file, err == nil && sum != p.agreed[name].Sum
	}
}

// noteApplied follows an attempt to apply the copy. [Stage.Close] stores it.
func (s *Stage) noteApplied(failure error) {
	if failure == nil {
		s.record.Applied = time.Now()
	}
}

// landCopy first records that a kill could leave drafts and locks in the folders.
func (s *Stage) landCopy(under Landing, land func() error, rebuildable bool) error {
	s.record.Applying = true
	if err := s.saveRecord(); err != nil {
		return err
	}
	return under(land, rebuildable)
}

// scanCopy looks at both sides, and returns the project's own repository, or nil if the folder has none.
func (s *Stage) scanCopy(ctx context.Context) (*repo.Checkout, error) {
	for _, p := range s.pairs {
		if err := p.scanBoth(ctx, true, true); err != nil {
			return nil, err
		}
	}
	r, worktree, _ := s.pairs[0].checkout(".git")
	if r == nil {
		return nil, nil
	}
	git, err := r.Checkout(worktree)
	if err != nil { // the files can do without it
		s.care.Tell("the commits in " + strconv.Quote(r.Dir) + " cannot be read: " + err.Error())
	} else if git.Merging(git.Stage) {
		s.care.Tell("a merge or rebase has stopped in the copy, so its files may have conflict markers or lack some of the work\nhint: resume the run to have that finished")
	}
	return git, nil
}

// planApply decides on each file, and changes none.
func (s *Stage) planApply(ctx context.Context, how Applying, git *repo.Checkout, done *Applied) (landings []*landing, err error) {
	bases := s.openBases()
	defer bases.close()
	plan := &store.Plan{}
	var rebuildable []store.Change // which come last, since a long list is cut off
	for _, p := range s.pairs {
		l := &landing{pair: p, round: &round{Moment: Last, lands: true, final: true}, merged: map[string]tree.Change{}}
		for _, name := range p.unlanded() {
			if p.passOverGit(name, git) {
				continue
			}
			change, shown := p.describe(name)
			if change.Conflict && shown {
				switch merged, result := p.merge(ctx, name, bases); {
				case result == clean && merged.Same(p.folder.Read(name)):
					l.same = append(l.same, name)
					continue
				case result == clean:
					l.merged[name], change.Conflict, done.Merged = merged, false, append(done.Merged, change.Path)
				case result == marked && how.Markers:
					l.merged[name], done.Marked = merged, append(done.Marked, change.Path)
				case how.Force:
				case p.yields(name):
					p.refuse(name, "git ignores it, and it has changed in the real folder too", notKept)
					continue
				default:
					err = ErrConflict
				}
			}
			if l.files = append(l.files, name); shown && p.isDependency(name) {
				rebuildable = append(rebuildable, change)
			} else if shown {
				plan.Changes = append(plan.Changes, change)
			}
		}
		landings = append(landings, l)
	}
	plan.Changes = append(plan.Changes, rebuildable...)
	if done.Files = len(plan.Changes); done.Files > 0 {
		how.Show(plan)
	}
	return landings, cmp.Or(ctx.Err(), err)
}

// passOverGit reports whether a name is a repository's, and refuses it unless that is the project's own.
func (p *pair) passOverGit(name string, own *repo.Checkout) bool {
	if _, inGit := p.locate(name); !inGit && path.Base(name) != ".git" {
		return false
	}
	if own == nil || own.Folder != p.folder || own.Dir != name {
		p.refuse(name, "only the project's own repository gets commits from a copy", notKept)
	}
	return true
}

// yields reports whether a conflict in a file leaves the user's version, and stops nothing.
// Two tasks that run the same tests write the same caches and logs.
func (p *pair) yields(name string) bool {
	return ignore.Tree{Root: p.folder.Root(), Git: true}.Ignores(name, false)
}

// describe passes over folders, for which what is in them speaks.
func (p *pair) describe(name string) (_ store.Change, shown bool) {
	users, agents := p.folder.At(name), p.stage.At(name)
	change := store.Change{Action: store.Replace, Path: p.Short(p.folder.Abs(name))}
	change.Conflict = p.altered(p.folder, name, p.agreed[name].Folder) || p.obstructed(name)
	if users.Kind == tree.Absent {
		change.Action = store.Create
	} else if agents.Kind == tree.Absent {
		change.Action = store.Delete
	}
	return change, isFile(users) || isFile(agents)
}

// obstructed reports whether the user's work at another name leaves no room for the stage's version of one:
// they have added to a folder that it would replace, or put a file in the place of a folder above it.
func (p *pair) obstructed(name string) bool {
	agents := p.stage.At(name)
	for dir := path.Dir(name); dir != "." && agents.Kind != tree.Absent; dir = path.Dir(dir) {
		if p.agreed[dir].Folder.Kind == tree.Dir && isFile(p.folder.At(dir)) {
			return true
		}
	}
	return isFile(agents) && slices.ContainsFunc(p.folder.Beneath(name), func(inside string) bool { return p.agreed[inside].Folder.Kind == tree.Absent })
}

// isFile takes a link for one too.
func isFile(e tree.Entry) bool { return e.Kind != tree.Absent && e.Kind != tree.Dir }

// runWhole is [landing.run] where no later round follows.
func (l *landing) runWhole(ctx context.Context) error {
	for _, name := range l.files {
		if _, isNew := slices.BinarySearch(l.files, path.Dir(name)); !isNew && l.stage.At(name).Kind != tree.Absent {
			_ = l.folder.MakeFolders(name) // the user has removed them; a failure is told with the file
		}
	}
	if err := l.run(ctx); err != nil || !l.surprised {
		return err
	}
	return hint.Errorf("some files changed while the copy was applied").Try("apply it again")
}

// owner returns the pair that has a repository.
func (s *Stage) owner(git *repo.Checkout) *pair {
	return s.pairs[slices.IndexFunc(s.pairs, func(p *pair) bool { return p.folder == git.Folder })]
}

// addObjects verifies those that the folder lacks, and adds them.
func (s *Stage) addObjects(ctx context.Context, git *repo.Checkout) error {
	l := &landing{pair: s.owner(git), round: &round{Moment: Last}}
	return l.addObjects(ctx, &repoLanding{Repo: git.Repo}, l.allObjects(git.Dir))
}

func (s *Stage) landPlan(ctx context.Context, git *repo.Checkout) error {
	if err := git.Check(ctx); err != nil {
		return err
	}
	if err := git.Land(ctx); err != nil {
		return hint.Errorf("%s: %w", git.Folder.Abs(git.Dir), err).Try("try again")
	}
	for _, refusal := range git.Refusals {
		s.owner(git).refuse(refusal.Name, refusal.Why, notKept)
	}
	return nil
}
