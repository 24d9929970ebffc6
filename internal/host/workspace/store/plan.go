package store

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// Plan is what a restore would do.
type Plan struct {
	Target  Checkpoint
	Scope   Scope
	Changes []Change
	Refs    []RefChange
	// Kept differs from the checkpoint, and will be left as it is.
	Kept []Omission
	// GitFiles counts the changes inside git directories: refs, logs, index and objects.
	GitFiles int

	// The rest is for an undo.

	// Run is what is taken back.
	Run *Run
	// Lost is what the run changed or removed, and no checkpoint holds.
	Lost []Omission
	// These stop the undo, unless it is forced.
	conflicts, inUse []Omission

	undo    Undo
	steps   []step
	from    state      // the present
	damaged []Omission // those of Kept whose saved data cannot be read
	stuck   []Omission // those of Kept that are repositories
}

// Empty reports whether there is nothing to do.
func (p *Plan) Empty() bool { return len(p.steps) == 0 }

// Plan works out a restore, and changes nothing in the workspace.
func (s *Store) Plan(ctx context.Context, target Checkpoint, scope Scope) (*Plan, error) {
	return s.preview(ctx, &Plan{Target: target, Scope: scope})
}

func (s *Store) preview(ctx context.Context, request *Plan) (plan *Plan, err error) {
	err = s.locked(ctx, func() (err error) {
		return s.withPlan(ctx, request, false, func(p *Plan) error {
			plan = p
			return nil
		})
	})
	return plan, err
}

// withPlan works out a plan, and uses it while the store still sees the workspace as
// the plan did. If it meets damage, it heals what it can and starts again. With
// thorough, it reads all the content that the plan needs.
func (s *Store) withPlan(ctx context.Context, request *Plan, thorough bool, use func(*Plan) error) error {
	own, outposts := s.view, s.outposts
	defer func() { s.view, s.outposts = own, slices.Clip(outposts) }()
	plan, err := s.plan(ctx, request, thorough)
	if s.db.Suspect() || errors.Is(err, ErrDamaged) || err == nil && plan.damaged != nil {
		if err = s.heal(ctx); err == nil {
			plan, err = s.plan(ctx, request, thorough)
		}
	}
	if err != nil {
		return err
	}
	return use(plan)
}

func (s *Store) plan(ctx context.Context, request *Plan, thorough bool) (*Plan, error) {
	to, err := s.stateOf(request.Target)
	if err != nil {
		return nil, err
	}
	s.lookAfresh(to)
	p := &Plan{Target: request.Target, Scope: request.Scope, Run: request.Run, undo: request.undo}
	c := &comparison{Store: s, scope: p.Scope, careful: true, kept: s.dropLostRoots(to)}
	if err := s.cover(to); err != nil {
		return nil, err
	}
	r := &reverter{Store: s}
	if p.Run != nil || p.Scope.Since != nil {
		to, err = r.goal(ctx, p)
		if s.dropLostRoots(to); err == nil {
			err = c.states(p.from, to)
		}
	} else {
		err = c.wholly(ctx, p, to)
	}
	if err == nil {
		err = s.checkNamed(p.Scope.Paths, p.from, to)
	}
	if err == nil {
		err = c.dropUnsafe(ctx, thorough)
	}
	if err != nil {
		return nil, err
	}
	p.steps, p.Kept, p.damaged = c.steps, slices.Concat(r.kept, c.kept, r.damaged, c.damaged), slices.Concat(r.damaged, c.damaged)
	p.Kept = slices.DeleteFunc(p.Kept, func(kept Omission) bool {
		return slices.ContainsFunc(p.Lost, func(lost Omission) bool { return lost.Path == kept.Path })
	})
	if p.stuck = c.stuck; p.Run != nil {
		p.conflicts, p.inUse = r.conflicts, c.inUse
	}
	return p, s.describe(p, to, r)
}

// wholly compares the present with a checkpoint.
func (c *comparison) wholly(ctx context.Context, p *Plan, to state) error {
	edits, err := c.editsAfter(p.Target)
	if err != nil {
		return err
	}
	for _, edit := range edits {
		c.scanner.Force(edit.File)
	}
	if p.from, err = c.present(ctx); err != nil {
		return err
	}
	return errors.Join(c.states(p.from, to), c.ignoredEdits(p.from, to, edits))
}

// lookAfresh gives the store a view that a restore may widen, and returns the way back
// to the earlier one. It saves no more than the target's version did, since what the
// target could not have held must not be taken for new.
func (s *Store) lookAfresh(target state) (back func()) {
	earlier, budget := s.view, s.opts.MaxIgnored
	if !target.whole() {
		budget = 0
	}
	s.view = view{scanner: s.scanner.Fork(s.limits(budget)), indexes: map[string]fs.FileInfo{}}
	return func() { s.view = earlier }
}

// cover makes the next snapshot take in all that a state holds, whatever the ignore
// files now say, and leave out what it left out.
func (s *Store) cover(saved state) error {
	for _, root := range slices.Sorted(maps.Keys(saved)) {
		dir := s.locate(root).Path()
		if !isGit(root) {
			s.adopt(dir)
		} else if !slices.Contains(s.outposts, dir) { // it may no longer look like a repository, or be this folder's
			s.outposts = append(s.outposts, dir)
		}
		err := tree.Walk(s.db, saved[root], "", func(name string, n tree.Node) error {
			if n.Saved() {
				s.scanner.Force(filepath.Join(dir, name))
			} else {
				s.scanner.Leave(filepath.Join(dir, name), n.Why)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// editsAfter returns, for each file that an edit tool wrote after a checkpoint,
// the checkpoint before the first such edit.
func (s *Store) editsAfter(target Checkpoint) (edits []Checkpoint, err error) {
	list, err := s.List()
	seen := map[string]bool{}
	for _, c := range slices.Backward(list) {
		for _, c.File = range c.files() {
			if c.Name >= target.Name && !seen[c.File] {
				edits, seen[c.File] = append(edits, c), true
			}
		}
	}
	return edits, err
}

// find looks up an absolute path.
func (s *Store) find(in state, abs string) (root, name string, n tree.Node, err error) {
	for root, top := range in {
		if dir := s.locate(root).Path(); !isGit(root) && paths.Within(abs, dir) {
			if name, _ = filepath.Rel(dir, abs); name != "." {
				top, err = tree.Lookup(s.db, top, filepath.ToSlash(name))
			}
			return root, filepath.ToSlash(name), top, err
		}
	}
	return "", "", tree.Node{}, nil
}

// ignoredEdits adds the steps for ignored files, which were first saved when an
// edit tool was about to write them.
func (c *comparison) ignoredEdits(from, to state, edits []Checkpoint) error {
	for _, edit := range edits {
		root, name, n, err := c.find(to, edit.File)
		if err != nil {
			return err
		} else if n.Kind != tree.LeftOut {
			continue
		}
		saved, err := c.stateOf(edit)
		if err != nil {
			return err
		}
		_, _, then, errThen := c.find(saved, edit.File)
		_, _, now, errNow := c.find(from, edit.File)
		if err := errors.Join(errThen, errNow); err != nil {
			return err
		}
		// A folder on the way may have become a symlink.
		if dir := filepath.Dir(edit.File); paths.Real(dir) == dir {
			if _, err := c.path(root, name, sides{now, then}, false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) checkNamed(named []string, from, to state) error {
	for _, abs := range named {
		_, _, now, _ := s.find(from, abs) // the comparison has met any error
		if _, _, then, _ := s.find(to, abs); now.Kind == tree.Absent && then.Kind == tree.Absent {
			return hint.Errorf("%s is neither in the checkpoint nor in the workspace", s.relative(abs)).Try("see iflow checkpoint diff")
		}
	}
	return nil
}

// describe puts the steps in the user's terms.
func (s *Store) describe(p *Plan, to state, r *reverter) error {
	var gits []string
	for _, st := range p.steps {
		if isGit(st.root) {
			if p.GitFiles++; !st.removesRoot() {
				gits = append(gits, st.root)
				continue
			}
		}
		path := s.label(st.root, st.name)
		change := Change{Action: actionOf(st.from, st.to), Path: path, Conflict: r.overlaps[path]}
		if st.to.Kind == tree.Dir || change.Action == Delete && st.from.Kind == tree.Dir {
			change.Path += "/"
		}
		change.Uncertain = r.uncertain[change.Path]
		p.Changes = append(p.Changes, change)
	}
	for _, root := range slices.Compact(gits) {
		before, errBefore := s.refs(p.from[root])
		after, errAfter := s.refs(to[root])
		if err := errors.Join(errBefore, errAfter); err != nil {
			return err
		}
		for _, change := range s.refChanges(root, to[root], before, after, func(string) bool { return true }) {
			change.Conflict = r.overlaps[change.Name]
			p.Refs = append(p.Refs, change)
		}
	}
	return nil
}

func actionOf(from, to tree.Node) Action {
	switch {
	case from.Kind == tree.Absent:
		return Create
	case to.Kind == tree.Absent:
		return Delete
	}
	return Replace
}
