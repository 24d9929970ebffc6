package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
)

// reverter takes a run's edits out of the present. Where later work overlaps them, it
// notes a conflict, and the goal has the path as it was before the run.
type reverter struct {
	*Store
	batch *objects.Batch
	// undoing is unset for [Scope.Since] between unrelated checkpoints, such as those of a
	// copy and its project. Then no text is merged and nothing unsaved is touched.
	undoing bool
	// resuming is set while an interrupted restore is finished.
	resuming, force bool

	conflicts, kept, damaged []Omission
	overlaps, uncertain      map[string]bool // by label
	// unsaved is what must be saved before it can be replaced.
	unsaved []string
}

// goal reads the present into a plan, and returns what it should become.
func (r *reverter) goal(ctx context.Context, p *Plan) (goal state, err error) {
	r.overlaps, r.uncertain, r.force = map[string]bool{}, map[string]bool{}, p.undo.Force
	intervals, err := r.prepare(ctx, p)
	if err != nil {
		return nil, err
	}
	if p.Run != nil && !r.resuming {
		changes, err := r.changesIn(intervals)
		if err != nil {
			return nil, err
		}
		p.Lost = slices.DeleteFunc(changes.Lost, func(o Omission) bool {
			return o.Why == whyDamaged || o.Why == whyClosed && r.isSaved(p.from, o.Path)
		})
		for _, file := range changes.Files {
			r.uncertain[file.Path] = file.Uncertain
		}
	}
	if goal, err = r.roots(p.from, intervals, p.Scope.KeepGit); err != nil || r.unsaved == nil {
		return goal, err
	}
	for _, path := range r.unsaved {
		r.scanner.ForceAll(path)
	}
	p.from, err = r.present(ctx)
	return goal, err
}

// isSaved reports whether a state holds the path with this label, in any root.
func (s *Store) isSaved(in state, label string) bool {
	for root, dir := range in {
		if name, within := strings.CutPrefix(label, s.label(root, top)+"/"); within || root == project {
			if n, _ := tree.Lookup(s.db, dir, name); n.Saved() {
				return true
			}
		}
	}
	return false
}

// prepare finds the intervals to take back, and reads the present as the run would have.
func (r *reverter) prepare(ctx context.Context, p *Plan) (intervals []interval, err error) {
	run := p.Run
	if run == nil {
		if run, err = r.between(p.Target, *p.Scope.Since); err != nil {
			return nil, err
		}
	}
	last := run.checkpoints[len(run.checkpoints)-1]
	r.undoing, r.resuming = last.Run != "", run.Unfinished
	for _, commit := range slices.Compact([]string{last.Commit, last.latest().Commit}) {
		left, err := r.stateAt(commit)
		if r.dropLostRoots(left); err == nil {
			err = r.cover(left)
		}
		if err != nil {
			return nil, err
		}
	}
	if p.from, err = r.present(ctx); err != nil {
		return nil, err
	}
	if intervals, err = r.intervals(run, p.from); err == nil && r.resuming {
		i := intervals[len(intervals)-1] // from what it found to what it meant to leave
		intervals = []interval{{before: i.after, after: i.before}}
	}
	return intervals, err
}

// between returns the part of a run from one checkpoint to another, or just the two.
func (s *Store) between(first, last Checkpoint) (*Run, error) {
	list, err := s.List()
	list = slices.DeleteFunc(list, func(c Checkpoint) bool { return c.Run != first.Run || c.Name < first.Name || c.Name > last.Name })
	if first.Run == "" || first.Run != last.Run || len(list) < 2 {
		first.Marks, first.Then, last.Run = nil, ByRun, ""
		list = []Checkpoint{last, first}
	}
	list[0].Marks = nil
	slices.Reverse(list)
	return &Run{checkpoints: list}, err
}

func (r *reverter) roots(now state, intervals []interval, keepGit bool) (goal state, err error) {
	r.batch = r.db.BeginReadable()
	defer r.batch.Discard()
	goal = maps.Clone(now)
	for _, root := range rootsOf(intervals) {
		switch edits := editsOf(root, intervals); {
		case edits == nil:
		case !isGit(root):
			if goal[root], err = r.revert(place{root, top}, now[root], edits); !r.undoing {
				goal[root] = tree.Node{Kind: goal[root].Kind, Perm: now[root].Perm, Hash: goal[root].Hash}
			}
		case !keepGit:
			goal[root], err = r.repository(root, now[root], edits)
		}
		if err != nil {
			return nil, err
		}
	}
	// A repository that stays keeps its folder, and one that comes back needs it.
	for _, root := range keysOf(goal) {
		if dir, nested := r.worktreeOf(root); nested && goal[root].Kind == tree.Dir && now[root].Kind == tree.Absent {
			if folder, name, n, _ := r.find(goal, dir); n.Kind == tree.Absent && folder != "" {
				if goal[folder], err = tree.Graft(r.db, r.batch, goal[folder], map[string]tree.Node{name: {Kind: tree.Dir, Perm: 0o755}}); err != nil {
					return nil, err
				}
			}
		}
	}
	for _, root := range keysOf(goal) {
		if isGit(root) && r.undoing && !r.resuming && goal[root].Kind == tree.Dir {
			if err := r.checkWorktrees(root, now, goal); err != nil && !errors.Is(err, ErrDamaged) {
				return nil, err
			}
		}
	}
	return goal, r.batch.Commit()
}

func (r *reverter) conflict(label, why string) {
	if !r.overlaps[label] {
		r.overlaps[label], r.conflicts = true, append(r.conflicts, Omission{label, why})
	}
}

const whyChanged = "it has been changed since, and that cannot be kept apart from what is taken back"

// revert returns what one path should become.
func (r *reverter) revert(at place, now tree.Node, edits []edit) (tree.Node, error) {
	all, own := sift(edits)
	switch {
	case len(own) == 0 && len(all) == 0:
		return now, nil
	case involvesUnsaved(own) || now.Kind == tree.LeftOut:
		return r.revertUnsaved(at, now, own), nil
	case isGit(at.root) && isUnit(at.name):
		return r.revertUnit(at, now, own), nil
	}
	goal, clash, err := r.revertShape(at, shape(now), shapes(own))
	if err != nil {
		return now, err
	}
	listing, err := r.revertEntries(at, now, all)
	if errors.Is(err, ErrDamaged) {
		r.damaged = append(r.damaged, Omission{r.label(at.root, at.name), whyDamaged})
		return now, nil
	} else if err != nil {
		return now, err
	}
	if len(listing) > 0 && goal.Kind != tree.Dir {
		switch i := slices.IndexFunc(own, func(e edit) bool { return e.before.Kind == tree.Dir }); {
		case goal.Kind == tree.Absent && now.Kind == tree.Dir: // it holds later work
			goal = shape(now)
		case i >= 0: // what comes back needs it
			goal, clash = shape(own[i].before), clash || goal.Kind != tree.Absent
		default: // a file comes back, where a folder holds later work
			clash = true
		}
	}
	if clash && isGit(at.root) && !isHandwritten(at.name) {
		return now, nil // the refs and the index are judged by what they mean
	} else if clash {
		r.conflict(r.label(at.root, at.name), whyChanged)
	}
	if goal.Kind == tree.Dir {
		goal.Hash, err = tree.Write(r.batch, listing)
	}
	return goal, err
}

// revertShape takes edits out of a path itself, newest first.
func (r *reverter) revertShape(at place, now tree.Node, own []edit) (goal tree.Node, clash bool, err error) {
	if len(own) == 0 || r.same(now, own[0].before) && len(own) == 1 {
		return now, false, nil
	}
	goal = now
	for _, e := range slices.Backward(own) {
		onlyPerm := e.before.Kind == e.after.Kind && e.before.Hash == e.after.Hash
		switch {
		case r.same(goal, e.after), r.resuming && goal.Kind == tree.Absent:
			goal = e.before
		case r.same(goal, e.before), onlyPerm && goal.Kind != e.after.Kind:
		case onlyPerm && goal.Perm == e.after.Perm:
			goal.Perm = e.before.Perm
		case onlyPerm:
		case goal.Kind == tree.Dir && (e.before.Kind == tree.Dir || e.after.Kind == tree.Dir):
			goal = e.before // what is in it decides
		default:
			merged, ok, err := r.merge(at, goal, e)
			if err != nil || !ok {
				return own[0].before, true, err
			}
			goal = merged
		}
	}
	return goal, false, nil
}

// merge takes an edit out of a file that has been changed since, if that was in other lines.
func (r *reverter) merge(at place, now tree.Node, e edit) (merged tree.Node, ok bool, err error) {
	if now.Kind != tree.File || e.before.Kind != tree.File || e.after.Kind != tree.File || !r.undoing {
		return now, false, nil
	}
	if merged = e.before; now.Perm != e.after.Perm {
		merged.Perm = now.Perm
	}
	if tree.SameContent(r.db, now, e.after) || tree.SameContent(r.db, now, e.before) {
		return merged, true, nil
	}
	var texts [3]string
	for i, n := range []tree.Node{e.after, e.before, now} {
		if texts[i], ok, _ = r.text(n, objects.Large); !ok || isGit(at.root) && !isHandwritten(at.name) {
			return now, false, nil
		}
	}
	text, ok := mergeLines(texts[0], texts[1], texts[2])
	if !ok || len(text) > objects.Large {
		return now, false, nil
	}
	merged.Hash, err = r.batch.Put(plumbing.BlobObject, []byte(text))
	return merged, true, err
}

// mergeLines makes two sets of changes to a text. Like git, it refuses changes that touch.
func mergeLines(base, one, other string) (string, bool) {
	edits := slices.Concat(udiff.Lines(base, one), udiff.Lines(base, other))
	udiff.SortEdits(edits)
	edits = slices.Compact(edits)
	for i := 1; i < len(edits); i++ {
		if edits[i].Start <= edits[i-1].End {
			return "", false
		}
	}
	text, err := udiff.Apply(base, edits)
	return text, err == nil
}

func (r *reverter) revertEntries(at place, now tree.Node, edits []edit) (tree.Listing, error) {
	entries, err := r.beneath(edits)
	if err != nil {
		return nil, err
	}
	present, err := tree.Read(r.db, now)
	if err != nil {
		return nil, err
	}
	listing := tree.Listing{}
	maps.Copy(listing, present)
	if !isGit(at.root) && r.undoing && !r.resuming {
		r.revertDatabases(at, listing, edits, entries)
	}
	for _, name := range keysOf(entries) {
		if listing[name], err = r.revert(at.below(name), present[name], entries[name]); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(listing, func(name string, n tree.Node) bool { return n.Kind == tree.Absent || strings.Contains(name, "/") })
	return listing, nil
}

// revertUnsaved is for a path that was left out at some time. What cannot be saved
// first is never replaced.
func (r *reverter) revertUnsaved(at place, now tree.Node, own []edit) tree.Node {
	if len(own) == 0 {
		return now
	}
	before, after, label := own[0].before, own[len(own)-1].after, r.label(at.root, at.name)
	asLeft := len(own) == 1 && (now == after || after.Why == 0 && after.Kind == tree.LeftOut)
	switch {
	case before.Kind == tree.LeftOut, now == before, before.Kind == tree.Absent && after.Kind == tree.LeftOut && (!r.undoing || after.Why == 0):
		return now
	case now.Kind == tree.LeftOut && (!canBeSaved(now) || !r.undoing):
		if isGit(at.root) || after.Kind == tree.LeftOut && r.undoing {
			return now // it is named as lost, if it matters
		}
		r.kept = append(r.kept, Omission{label, "what is there now cannot be saved first: " + r.reason(now.Why)})
		return now
	case !asLeft && !r.force && now.Why == tree.Rebuildable:
		r.kept = append(r.kept, Omission{label, "it has been changed since, and a tool can build it again"})
		return now
	case !asLeft && isGit(at.root):
		return now
	case !asLeft:
		r.conflict(label, whyChanged)
	}
	if now.Kind == tree.LeftOut {
		r.unsaved = append(r.unsaved, r.absolute(at.root, at.name))
	}
	return before
}

// revertDatabases takes each database that has journals back as one, and takes its files out of entries.
func (r *reverter) revertDatabases(at place, listing tree.Listing, edits []edit, entries map[string][]edit) {
	databases := map[string]bool{}
	for _, name := range keysOf(entries) {
		database, isJournal := disk.DatabaseOf(name)
		isJournal = isJournal || slices.ContainsFunc(disk.Journals, func(ending string) bool { return listing[name+ending].Kind != tree.Absent })
		nodes := []tree.Node{listing[database]}
		for _, e := range entries[database] {
			nodes = append(nodes, e.before)
		}
		if isJournal && slices.ContainsFunc(nodes, r.isDatabase) {
			databases[database] = true
		}
	}
	for _, database := range keysOf(databases) {
		// The last file is an index, whose changes mean nothing.
		type files [5]tree.Node
		names := []string{database}
		for _, ending := range disk.Journals {
			names = append(names, database+ending)
		}
		in := func(listing tree.Listing) (nodes files) {
			for i, name := range names {
				nodes[i] = listing[name]
			}
			return nodes
		}
		same := func(a, b files) bool { return slices.EqualFunc(a[:len(a)-1], b[:len(b)-1], r.same) }
		var first, last files
		changed, interrupted := false, false
		for _, e := range edits {
			before, _ := tree.Read(r.db, e.before) // both have just been read
			after, _ := tree.Read(r.db, e.after)
			if same(in(before), in(after)) {
				continue
			} else if !changed {
				first = in(before)
			}
			interrupted = interrupted || changed && !same(last, in(before))
			changed, last = true, in(after)
		}
		for _, name := range names {
			delete(entries, name)
		}
		now, label := in(listing), r.label(at.root, at.below(database).name)
		switch {
		case !changed || same(now, first):
			continue
		case slices.ContainsFunc(slices.Concat(first[:], now[:]), func(n tree.Node) bool { return n.Kind == tree.LeftOut }):
			r.kept = append(r.kept, Omission{label, "the database or its journal is not saved, and they come back together or not at all"})
			continue
		case interrupted || !same(now, last):
			r.conflict(label, "the database has been changed since")
		}
		for i, name := range names {
			listing[name] = first[i]
		}
	}
}
