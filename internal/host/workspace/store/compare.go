package store

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/paths"
)

// top is the name of a root within itself.
const top = "."

// step turns one path of a root from one state into another.
type step struct {
	root, name string
	from, to   tree.Node
}

// removesRoot reports whether the step deletes a whole git directory.
func (st step) removesRoot() bool { return st.name == top && st.to.Kind == tree.Absent }

// comparison finds the steps between two states, a folder's before its entries'.
type comparison struct {
	*Store
	scope Scope
	// careful holds back what the host obeys.
	careful bool
	steps   []step
	// These are left as they are. The databases in use and the repositories that are
	// stuck are among what is kept, too.
	kept, damaged, inUse, stuck []Omission
	// occupied is the folders whose repositories stay.
	occupied map[string]bool
}

// sides is one path in the states that are compared.
type sides struct{ from, to tree.Node }

func (c *comparison) states(from, to state) error {
	c.occupied = map[string]bool{}
	roots := keysOf(from, to)
	for _, root := range roots {
		// Named paths never take in a repository, since half of a change would break it.
		if isGit(root) && !c.scope.KeepGit && c.scope.Paths == nil {
			if err := c.repository(root, from, to); err != nil {
				return err
			}
		}
		if dir, nested := c.worktreeOf(root); nested && from[root].Kind != tree.Absent && !slices.Contains(c.steps, step{root, top, from[root], tree.Node{}}) {
			c.occupied[dir] = true
		}
	}
	for _, root := range roots {
		if !isGit(root) && to[root].Kind == tree.Dir {
			if err := c.root(root, sides{from[root], to[root]}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *comparison) root(root string, n sides) error {
	if n.to.Perm != 0 && n.from.Perm != n.to.Perm && (c.scope.Paths == nil || slices.Contains(c.scope.Paths, c.absolute(root, top))) {
		c.steps = append(c.steps, step{root, top, n.from, n.to})
	}
	_, err := c.entries(root, top, n)
	return err
}

// repository compares a git directory. One that the target lacks goes only if all that
// matters of it is saved.
func (c *comparison) repository(root string, from, to state) error {
	n := sides{from[root], to[root]}
	dir, nested := c.worktreeOf(root)
	switch {
	case n.from == n.to || n.from.Kind == tree.LeftOut || n.to.Kind == tree.LeftOut:
		return nil
	case n.to.Kind == tree.Dir && nested:
		if _, _, folder, _ := c.find(to, dir); folder.Kind == tree.Absent || folder.Kind == tree.File || folder.Kind == tree.Symlink {
			return nil
		}
		fallthrough
	case n.to.Kind == tree.Dir:
		return c.root(root, n)
	case !to.whole() || filepath.Base(c.absolute(root, top)) != ".git" || c.locate(root).Name == top:
		return nil
	}
	if _, _, folder, _ := c.find(to, dir); nested && folder.Kind == tree.LeftOut {
		return nil // the target did not look there
	}
	unsaved := ""
	err := tree.Walk(c.db, n.from, "", func(name string, n tree.Node) error {
		if !n.Saved() {
			unsaved = name
		}
		return nil
	})
	if unsaved != "" {
		c.keep(root, top, "it has "+quote(unsaved)+", which is not saved; delete the repository yourself if it should go")
	} else {
		c.steps = append(c.steps, step{root, top, n.from, n.to})
	}
	return err
}

func (s *Store) absolute(root, name string) string {
	return filepath.Join(s.locate(root).Path(), filepath.FromSlash(name))
}

// label is a path as the user sees it.
func (s *Store) label(root, name string) string { return s.relative(s.absolute(root, name)) }

func (c *comparison) keep(root, name, why string) {
	c.kept = append(c.kept, Omission{c.label(root, name), why})
}

const whyDamaged = "its saved data is damaged"

// entries compares what is in a folder, and reports whether anything will stay in
// it that the target lacks.
func (c *comparison) entries(root, dir string, n sides) (stays bool, err error) {
	from, err := tree.Read(c.db, n.from)
	if err != nil {
		return false, err
	}
	to, err := tree.Read(c.db, n.to)
	if c.careful && errors.Is(err, ErrDamaged) {
		c.damaged = append(c.damaged, Omission{c.label(root, dir), whyDamaged})
		return true, nil
	} else if err != nil {
		return false, err
	}
	var controls []string
	if c.careful && !isGit(root) {
		controls = controlsAmong(from, to)
	}
	for _, name := range keysOf(from, to) {
		if strings.Contains(name, "/") {
			continue // another root
		}
		done, err := c.path(root, path.Join(dir, name), sides{from[name], to[name]}, slices.Contains(controls, strings.ToLower(name)))
		if err != nil {
			return false, err
		}
		stays = stays || !done && from[name].Kind != tree.Absent
	}
	return stays || len(c.occupied) > 0 && c.occupied[c.absolute(root, dir)], nil
}

// same reports whether two nodes are, also if a large file is stored in two ways.
func (s *Store) same(a, b tree.Node) bool {
	return a == b || a.Kind == tree.File && b.Kind == tree.File && a.Perm == b.Perm && tree.SameContent(s.db, a, b)
}

// path compares one path, and reports whether it will be as the target has it.
// A control is what git would obey in a bare repository.
func (c *comparison) path(root, name string, n sides, control bool) (done bool, err error) {
	if c.same(n.from, n.to) {
		return true, nil
	}
	abs := c.absolute(root, name)
	if !c.inScope(abs, n.to) || isGit(root) && staysInGit(name, n) {
		return false, nil
	}
	if why, held := c.hold(abs, n, control); held {
		if why != "" {
			c.keep(root, name, why)
		}
		return false, nil
	}

	at := len(c.steps)
	if n.from.Kind != tree.Dir || n.to.Kind != tree.Dir || n.from.Perm != n.to.Perm {
		c.steps = append(c.steps, step{root, name, n.from, n.to})
	}
	stays, err := c.entries(root, name, n)
	if stays && n.to.Kind != tree.Dir {
		c.steps = slices.Delete(c.steps, at, at+1)
		if n.to.Saved() {
			c.keep(root, name, "a folder is in its place, with files that must stay")
		}
	}
	return !stays, err
}

// inScope also takes in the folders that lead to a named path.
func (c *comparison) inScope(abs string, to tree.Node) bool {
	return c.scope.Paths == nil || slices.ContainsFunc(c.scope.Paths, func(named string) bool {
		return paths.Within(abs, named) || paths.Within(named, abs) && (to.Kind == tree.Dir || to.Kind == tree.Absent)
	})
}

// staysInGit spares what a later commit or index may need, and the real configuration.
func staysInGit(name string, n sides) bool {
	return isObject(name) && n.to.Kind == tree.Absent || name == "config" && n.from.Kind != tree.Absent
}

// hold reports whether a path must be left as it is, and why, if that is worth saying.
func (c *comparison) hold(abs string, n sides, control bool) (why string, held bool) {
	switch {
	case n.to.Kind == tree.LeftOut && n.from.Kind == tree.Absent:
		return c.reason(n.to.Why) + ", so its content was never saved", true
	case n.from.Kind == tree.LeftOut && n.to.Saved():
		return "what is there now cannot be saved first: " + c.reason(n.from.Why), true
	case n.to.Kind == tree.LeftOut || n.from.Kind == tree.LeftOut:
		return "", true
	case filepath.Base(abs) == ".git" && n.to.Saved() && !c.leadsToOwnRepository(abs, n.to):
		return "it could lead git to a planted repository", true
	case !c.careful, n.to.Kind == tree.Absent && c.isEmptyFolder(n.from): // such as one that a quarantine has left
		return "", false
	}
	return "your machine obeys it; name it after -- to restore it", (control && n.to.Saved() || c.obeyed(abs, n.to)) && !c.named(abs)
}

func (s *Store) isEmptyFolder(n tree.Node) bool {
	if n.Kind != tree.Dir {
		return false
	}
	listing, err := tree.Read(s.db, n)
	return err == nil && len(listing) == 0
}
