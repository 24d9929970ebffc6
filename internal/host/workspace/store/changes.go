package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"iflow/internal/host/workspace/store/internal/tree"
)

// Changes is what a run did, by content. The user's work between its calls is not among it.
type Changes struct {
	Files []FileChange
	Refs  []RefChange
	// Git is the other parts of repositories that changed: the index, objects that went,
	// LFS objects, an operation in progress, or a whole repository.
	Git []FileChange
	// Lost is what was changed or removed, and cannot be brought back.
	Lost []Omission
	// Undoable is set if an undo has anything to take back.
	Undoable bool
	// Back is the [Undo.Back] that would now take this run.
	Back int
}

// FileChange is a file, an empty or unsaved folder, or a folder's permissions.
type FileChange struct {
	Action Action
	// Path is as in [Change].
	Path string
	// Ignored is the outermost part of the path that git ignores, if there is one.
	Ignored string
	// Uncertain is set if it changed between calls, beside a background job or a server.
	Uncertain bool

	at place
}

// Empty reports whether the run changed nothing.
func (c *Changes) Empty() bool {
	return !c.Undoable && len(c.Files)+len(c.Refs)+len(c.Git)+len(c.Lost) == 0
}

// Changes returns what a run has done, up to its last checkpoint.
func (s *Store) Changes(ctx context.Context, id string) (changes *Changes, err error) {
	changes = new(Changes)
	err = s.locked(ctx, func() error {
		list, err := s.listBackTo(func(c Checkpoint) bool { return c.Run == id && c.Tool == Start && c.Turn <= 1 })
		if err != nil {
			return err
		}
		later, overtaken := 0, false
		for _, run := range runs(list, LastRun) {
			own := run.checkpoints[0].Run == id
			found, err := s.changesOf(run)
			if !own {
				counts := err != nil || run.counts(found)
				if overtaken = overtaken || counts; counts && !run.Restore {
					later++
				}
				continue
			} else if err == nil {
				if changes = found; overtaken {
					changes.Back = later + 1
				}
				s.markIgnored(changes.Files)
			}
			return err
		}
		return nil
	})
	return changes, err
}

// Appeared returns the absolute paths of the files and repositories that were made
// between the last two states that this store has saved.
func (s *Store) Appeared(ctx context.Context) (paths []string, err error) {
	s.mu.Lock()
	commits := []string{s.earlier, s.current.latest().Commit}
	s.mu.Unlock()
	if commits[0] == "" || commits[0] == commits[1] {
		return nil, nil
	}
	err = s.locked(ctx, func() error {
		before, errBefore := s.stateAt(commits[0])
		after, errAfter := s.stateAt(commits[1])
		if err := cmp.Or(errBefore, errAfter); err != nil {
			return err
		}
		l := &lister{Store: s}
		for _, root := range keysOf(after) {
			if isGit(root) && before[root].Kind == tree.Absent {
				paths = append(paths, s.absolute(root, top))
			} else if !isGit(root) {
				err = errors.Join(err, l.path(place{root, top}, []edit{{before: before[root], after: after[root]}}))
			}
		}
		for _, file := range l.Files {
			if file.Action == Create {
				paths = append(paths, s.absolute(file.at.root, file.at.name))
			}
		}
		return err
	})
	return paths, err
}

func (s *Store) changesOf(run *Run) (*Changes, error) {
	intervals, err := s.intervals(run, nil)
	if err != nil {
		return nil, err
	}
	return s.changesIn(intervals)
}

func (s *Store) changesIn(intervals []interval) (*Changes, error) {
	l := &lister{Store: s}
	for _, root := range rootsOf(intervals) {
		err := error(nil)
		if edits := editsOf(root, intervals); isGit(root) {
			err = l.repository(root, edits)
		} else {
			err = l.path(place{root, top}, edits)
		}
		if err != nil {
			return nil, err
		}
	}
	return &l.Changes, nil
}

// lister gathers changes.
type lister struct {
	*Store
	Changes
}

func (l *lister) path(at place, edits []edit) error {
	all, own := sift(edits)
	if involvesUnsaved(own) {
		l.unsaved(at, own)
		return nil
	}
	listed := len(l.Files)
	entries, err := l.beneath(all)
	if errors.Is(err, ErrDamaged) {
		l.Lost, l.Undoable = append(l.Lost, Omission{l.label(at.root, at.name), whyDamaged}), true
	} else if err != nil {
		return err
	}
	for _, name := range keysOf(entries) {
		if err := l.path(at.below(name), entries[name]); err != nil {
			return err
		}
	}
	if own = shapes(own); len(own) == 0 {
		return nil
	}
	before, after := own[0].before, own[len(own)-1].after
	cameOrWent := before.Kind == tree.Dir && after.Kind == tree.Absent || before.Kind == tree.Absent && after.Kind == tree.Dir
	if l.Undoable = true; !cameOrWent || listed == len(l.Files) {
		l.Files = append(l.Files, l.describeEdits(at, own))
	}
	return nil
}

func (s *Store) describeEdits(at place, own []edit) FileChange {
	before, after := own[0].before, own[len(own)-1].after
	change := FileChange{Action: actionOf(before, after), Path: s.label(at.root, at.name), at: at,
		Uncertain: slices.ContainsFunc(own, func(e edit) bool { return e.owner == Uncertain })}
	if n := cmp.Or(after, before); n.Kind == tree.Dir || n.Folder {
		change.Path += "/"
	}
	return change
}

// whyClosed is for what is saved as it was, and would have to be saved as it is before it is replaced.
const whyClosed = "it can no longer be read; once you have mended that with chmod, undo can take it back"

// unsaved lists a path that was left out before the run's change to it, or after.
func (l *lister) unsaved(at place, own []edit) {
	before, after := own[0].before, own[len(own)-1].after
	change := l.describeEdits(at, own)
	switch {
	case before.Kind == tree.LeftOut && before.Why == 0, before.Kind == tree.Absent && after.Kind == tree.LeftOut && after.Why == 0:
		return // the first version of the store did not look at such paths
	case before.Why == tree.Special, before.Kind == tree.Absent && after.Why == tree.Special:
		return // it has no content
	case before.Kind == tree.LeftOut:
		l.Lost = append(l.Lost, Omission{change.Path, l.reason(before.Why)})
	case before.Saved() && after.Why == tree.Unreadable:
		l.Lost = append(l.Lost, Omission{change.Path, whyClosed})
	case after.Kind == tree.LeftOut && !canBeSaved(after):
		l.Lost = append(l.Lost, Omission{change.Path, l.reason(after.Why)})
	default:
		l.Undoable = true
	}
	l.Files = append(l.Files, change)
}

// canBeSaved reports whether an undo may save a path that was left out, so as to replace it.
func canBeSaved(n tree.Node) bool {
	return n.Why == tree.Rebuildable || n.Why == tree.OverBudget || n.Why == 0
}

func (l *lister) repository(root string, edits []edit) error {
	all, own := sift(edits)
	if len(own) == 0 {
		return nil
	}
	inside := &lister{Store: l.Store}
	if err := inside.path(place{root, top}, edits); err != nil {
		return err
	}
	whole := l.describeEdits(place{root, top}, own)
	for _, lost := range inside.Lost {
		name := strings.TrimPrefix(lost.Path, whole.Path)
		gone := slices.ContainsFunc(inside.Files, func(f FileChange) bool { return f.Path == lost.Path && f.Action == Delete })
		// Git touches a pack that it uses, and the audit answers for the controls of a repository that stays.
		if lost.Why == whyDamaged || lost.Why == whyClosed || gone && name != "modules" && (isObject(name) || whole.Action == Delete) {
			l.Lost = append(l.Lost, lost)
		}
	}
	if whole.Action != Replace {
		l.Git, l.Undoable = append(l.Git, whole), l.Undoable || whole.Action == Delete || own[0].before.Kind == tree.Absent && own[0].after.Perm != 0
		return nil
	}

	refs, err := l.refEdits(all)
	if err != nil {
		return err
	}
	before, errBefore := l.refs(own[0].before)
	after, errAfter := l.refs(own[len(own)-1].after)
	staged, errStaged := l.changesIndex(own)
	if err := cmp.Or(errBefore, errAfter, errStaged); err != nil {
		return err
	}
	for name, moves := range refs {
		before[name], after[name] = moves[0].before, moves[len(moves)-1].after
	}
	moved := l.refChanges(root, own[0].before, before, after, func(name string) bool { return refs[name] != nil })
	for name, moves := range refs {
		if i := slices.IndexFunc(moved, func(c RefChange) bool { return c.Name == l.refLabel(root, name) }); i >= 0 {
			moved[i].Uncertain = slices.ContainsFunc(moves, func(m move) bool { return m.owner == Uncertain })
		}
	}
	listed := len(l.Git)
	for _, change := range inside.Files {
		part, _, _ := strings.Cut(change.at.name, "/")
		if change.at.name == stashLog {
			part = stashLog
		}
		matters := part == top || part == "info" || part == "reftable" || slices.Contains(operations, part) || part == stashLog ||
			part == "index" && staged || (part == "objects" || part == "lfs") && change.Action != Create
		if name := l.label(root, part); matters && !slices.ContainsFunc(l.Git[listed:], func(c FileChange) bool { return c.Path == name }) {
			l.Git = append(l.Git, FileChange{Action: Replace, Path: name, Uncertain: change.Uncertain})
		}
	}
	l.Refs, l.Undoable = append(l.Refs, moved...), l.Undoable || len(refs) > 0 || len(l.Git) > listed
	return nil
}
