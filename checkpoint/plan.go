package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"iflow/checkpoint/internal/tree"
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

	steps []step
}

// Empty reports whether there is nothing to do.
func (p *Plan) Empty() bool { return len(p.steps) == 0 }

// Plan works out a restore, and changes nothing in the workspace.
func (s *Store) Plan(ctx context.Context, target Checkpoint, scope Scope) (plan *Plan, err error) {
	err = s.locked(ctx, func() (err error) {
		plan, err = s.plan(target, scope, func() (state, error) { return s.present(ctx) })
		return err
	})
	return plan, err
}

func (s *Store) plan(target Checkpoint, scope Scope, present func() (state, error)) (*Plan, error) {
	to, err := s.stateOf(target)
	if err != nil {
		return nil, err
	}
	var since state
	if scope.Since != nil {
		if since, err = s.stateOf(*scope.Since); err != nil {
			return nil, err
		}
	}
	lost := s.dropLostRoots(to)
	edits, err := s.editsAfter(target, scope.Since)
	if err == nil {
		err = s.cover(to, edits)
	}
	if err != nil {
		return nil, err
	}
	from, err := present()
	if err != nil {
		return nil, err
	}

	c := &comparison{Store: s, scope: scope, careful: true, kept: lost}
	if err := errors.Join(c.states(from, to, since), c.ignoredEdits(from, to, edits), s.checkNamed(scope.Paths, from, to)); err != nil {
		return nil, err
	}
	return s.describe(&Plan{Target: target, Scope: scope, Kept: c.kept, steps: c.steps}, from, to, since, c.spared)
}

// cover makes the next snapshot take in all that a restore could overwrite,
// whatever the ignore files now say, and whatever has become a secret.
func (s *Store) cover(target state, edits []Checkpoint) error {
	s.care = nil
	for _, edit := range edits {
		s.scanner.Force(edit.File)
	}
	for root, top := range target {
		dir := s.locate(root).Path()
		if isGit(root) {
			// It may no longer look like a repository, or be this folder's.
			if !slices.Contains(s.outposts, dir) {
				s.outposts = append(s.outposts, dir)
			}
			continue
		}
		s.adopt(dir)
		err := tree.Walk(s.db, top, "", func(name string, n tree.Node) error {
			if n.Saved() {
				s.scanner.Force(filepath.Join(dir, name))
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
func (s *Store) editsAfter(target Checkpoint, until *Checkpoint) (edits []Checkpoint, err error) {
	list, err := s.List()
	seen := map[string]bool{}
	for _, c := range slices.Backward(list) {
		for _, c.File = range c.files() {
			if c.Name >= target.Name && (until == nil || c.Name <= until.Name) && !seen[c.File] {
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
	c.scope.Since = nil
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
			if _, err := c.path(root, name, sides{from: now, to: then}, false); err != nil {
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

func (s *Store) describe(p *Plan, from, to, since state, spared map[gitFile]string) (*Plan, error) {
	var gits []string
	for _, st := range p.steps {
		if isGit(st.root) {
			p.GitFiles, gits = p.GitFiles+1, append(gits, st.root)
			continue
		}
		change := Change{Replace, s.relative(s.absolute(st.root, st.name)), st.conflict}
		if st.from.Kind == tree.Absent {
			change.Action = Create
		} else if st.to.Kind == tree.Absent {
			change.Action = Delete
		}
		if st.to.Kind == tree.Dir || change.Action == Delete && st.from.Kind == tree.Dir {
			change.Path += "/"
		}
		p.Changes = append(p.Changes, change)
	}
	for _, root := range slices.Compact(gits) {
		refs, err := s.refChanges(root, sides{from[root], to[root], since[root]}, spared)
		if err != nil {
			return nil, err
		}
		p.Refs = append(p.Refs, refs...)
	}
	return p, nil
}

// String is the preview. Names that could do harm on a terminal are quoted.
func (p *Plan) String() string {
	var b strings.Builder
	section := func(n int, line func(i int) string) {
		const shown = 40
		for i := range min(n, shown) {
			b.WriteString("  " + line(i) + "\n")
		}
		if n > shown {
			fmt.Fprintf(&b, "  and %d more\n", n-shown)
		}
	}
	// What would be lost comes first, so that it is not cut off.
	changes := slices.Clone(p.Changes)
	rank := func(c Change) int {
		return slices.Index([]bool{c.Conflict, c.Action == Delete, c.Action == Replace, true}, true)
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return rank(a) - rank(b) })
	section(len(changes), func(i int) string { return changes[i].String() })
	section(len(p.Refs), func(i int) string { return p.Refs[i].String() })
	if p.GitFiles > 0 && len(p.Refs) == 0 {
		b.WriteString("  git      the index, logs or objects\n")
	}
	section(len(p.Kept), func(i int) string { return "leave    " + p.Kept[i].String() })
	return b.String()
}

func (c Change) String() string {
	line := fmt.Sprintf("%-8s %s", c.Action, quote(c.Path))
	if c.Conflict {
		line += " (changed since)"
	}
	return line
}

func (o Omission) String() string { return quote(o.Path) + ": " + o.Why }

func quote(name string) string {
	if quoted := fmt.Sprintf("%q", name); quoted != `"`+name+`"` {
		return quoted
	}
	return name
}
