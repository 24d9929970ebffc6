package stage

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/hint"
)

// A copy's agreements stay as they were when it was made. Each time that it is applied, what
// has landed is noted beside them, so that the next time brings only newer work, unless
// the user has taken the earlier work back.

const (
	appliedName    = "applied"
	appliedVersion = 1
)

// applications is the stored list of them, oldest first.
type applications struct {
	Version int
	All     []application
}

// application is one time that a copy was applied.
type application struct {
	Time time.Time
	// Files is the copy's version of each path that was settled.
	Files map[string]agreement
	// Commit was the copy's HEAD. Tip, if set, is where its commits put the user's branch.
	Commit, Tip string
	// Refs is the other branches and the tags that were brought. Older records have none.
	Refs []repo.Gift
	// AsBranch is set if Tip became a branch of its own, and no file changed.
	AsBranch bool
}

// hasLanded is false for a branch that the user has not merged. To take some of its files is not that.
func (a application) hasLanded(ctx context.Context, git *repo.Checkout) bool {
	return !a.AsBranch || git != nil && git.Has(ctx, a.Tip)
}

func (s *Stage) loadApplied() ([]application, error) {
	stored, err := loadGobs[applications](s.path(appliedName))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil || len(stored) != 1 || stored[0].Version != appliedVersion:
		return nil, hint.Errorf("%s is damaged, or of another release", s.path(appliedName)).Try("delete it")
	}
	return stored[0].All, nil
}

// countApplied makes what has been applied, and still stands, the point from which both
// sides have changed. It returns the copy's commit from which the others are still to land.
func (s *Stage) countApplied(ctx context.Context, earlier []application, git *repo.Checkout) (since string, err error) {
	if git != nil {
		since = git.Start
	}
	for _, a := range earlier {
		restored, err := s.care.Restored(ctx, a.Time)
		if err != nil {
			return "", err
		}
		slices.Sort(restored)
		stands := a.Tip == "" || git != nil && (git.Has(ctx, a.Tip) || !a.AsBranch && len(restored) == 0 && !s.replaced && git.HasRewritten(ctx, since, a.Commit, a.Tip))
		if stands && a.Tip != "" {
			since = a.Commit
		}
		for _, ref := range a.Refs {
			if git != nil && !s.replaced && !hasRef(restored, ref.At) {
				git.Given(ref)
			}
		}
		for path, landed := range a.Files {
			for _, p := range s.pairs {
				name, inside := p.nameOf(path)
				if !inside {
					continue
				}
				// Where that is in doubt, the older base is the safe one: what is there already merges with itself.
				// It is in doubt for any folder that has been replaced, since a backup may be older.
				now := p.folder.Read(name)
				sum, _ := now.Sum()
				isThere := sum == landed.Sum && now.Perm == landed.Folder.Perm
				if isThere || stands && !s.replaced && !among(restored, s.Short(path)) {
					p.amend(name, landed)
				}
			}
		}
	}
	return since, nil
}

// among takes a folder to be restored with what is in it, since it is then not listed itself.
func among(sorted []string, name string) bool {
	_, asFile := slices.BinarySearch(sorted, name)
	i, _ := slices.BinarySearch(sorted, name+"/")
	return asFile || i < len(sorted) && strings.HasPrefix(sorted[i], name+"/")
}

// hasRef allows for the name of a repository after a ref's, as in a linked worktree.
func hasRef(restored []string, ref string) bool {
	return slices.ContainsFunc(restored, func(name string) bool { return name == ref || strings.HasPrefix(name, ref+" ") })
}

// settled returns the files of some landings that were not turned back.
func settled(landings []*landing) map[*pair][]string {
	names := map[*pair][]string{}
	for _, l := range landings {
		unsettled := func(name string) bool { return l.pending[name] || l.stranded[name] || l.agreed[name].Apart }
		names[l.pair] = append(slices.DeleteFunc(slices.Clone(l.files), unsettled), l.same...)
	}
	return names
}

// saveApplied notes the copy's present version of some files.
func (s *Stage) saveApplied(earlier []application, a application, files map[*pair][]string) error {
	a.Time, a.Files = time.Now(), map[string]agreement{}
	noted := map[*pair][]string{}
	for p, names := range files {
		for _, name := range names {
			c := p.stage.Read(name)
			sum, err := c.Sum()
			if err != nil {
				continue
			}
			landed := agreement{Folder: c.Entry, Stage: c.Entry, Sum: sum}
			if c.Kind == tree.Dir {
				landed.Folder = p.folder.At(name)
			}
			a.Files[p.folder.Abs(name)], noted[p] = landed, append(noted[p], name)
			p.set(name, landed)
		}
	}
	if err := s.saveBases(len(earlier)+1, func(p *pair) []string { return noted[p] }); err != nil {
		return err
	}
	return saveGob(s.path(appliedName), applications{appliedVersion, append(earlier, a)})
}
