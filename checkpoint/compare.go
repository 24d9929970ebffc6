package checkpoint

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/checkpoint/internal/tree"
	"iflow/internal/shared/paths"
)

// step turns one path of a root from one state into another.
type step struct {
	root, name string
	from, to   tree.Node
	conflict   bool
}

// comparison finds the steps between two states, a folder's before its entries'.
type comparison struct {
	*Store
	scope Scope
	// careful holds back what the host obeys.
	careful bool
	steps   []step
	kept    []Omission
	// spared is the files in git directories that stay, with the value of each that is a ref.
	spared map[gitFile]string
}

// sides is one path in the states that are compared.
type sides struct{ from, to, since tree.Node }

func (c *comparison) states(from, to, since state) error {
	if since != nil && !c.scope.KeepGit {
		if err := c.spareLaterWork(from, to, since); err != nil {
			return err
		}
	}
	for _, root := range slices.Sorted(maps.Keys(to)) {
		// Named paths never take in a repository, since half of a change would break it.
		if isGit(root) && (c.scope.KeepGit || c.scope.Paths != nil || since != nil && since[root] == to[root]) {
			continue
		}
		if _, err := c.entries(root, "", sides{from[root], to[root], since[root]}); err != nil {
			return err
		}
		if isGit(root) && since != nil {
			if err := c.unpackSpared(root, from[root]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) absolute(root, name string) string {
	return filepath.Join(s.locate(root).Path(), filepath.FromSlash(name))
}

// entries compares what is in a folder, and reports whether anything will stay in
// it that the target lacks.
func (c *comparison) entries(root, dir string, n sides) (stays bool, err error) {
	var listings [3]tree.Listing
	for i, node := range []tree.Node{n.from, n.to, n.since} {
		if listings[i], err = tree.Read(c.db, node); err != nil {
			return false, err
		}
	}
	from, to, since := listings[0], listings[1], listings[2]
	var controls []string
	if c.careful && !isGit(root) {
		controls = controlsAmong(from, to)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if strings.Contains(name, "/") {
			continue // another root
		}
		done, err := c.path(root, path.Join(dir, name), sides{from[name], to[name], since[name]}, slices.Contains(controls, strings.ToLower(name)))
		if err != nil {
			return false, err
		}
		stays = stays || !done && from[name].Kind != tree.Absent
	}
	return stays, nil
}

// path compares one path, and reports whether it will be as the target has it.
// A control is what git would obey in a bare repository.
func (c *comparison) path(root, name string, n sides, control bool) (done bool, err error) {
	if n.from == n.to {
		return true, nil
	}
	abs := c.absolute(root, name)
	limited := c.scope.Since != nil && !isGit(root)
	// What a copy was never given, it has not deleted.
	untouched := n.since == n.to || n.since.Kind == tree.LeftOut && n.to.Kind == tree.Absent
	if limited && untouched || !c.inScope(abs, n.to) || isGit(root) && (staysInGit(name, n) || c.spares(root, name, n)) {
		return false, nil
	}
	if why, held := c.hold(abs, n, control); held {
		if why != "" {
			c.kept = append(c.kept, Omission{c.relative(abs), why})
		}
		return false, nil
	}

	at := len(c.steps)
	if n.from.Kind != tree.Dir || n.to.Kind != tree.Dir || n.from.Perm != n.to.Perm && (!limited || n.since.Perm != n.to.Perm) {
		conflict := limited && n.from != n.since && (n.from.Kind != tree.Dir || n.since.Kind != tree.Dir && n.to.Kind != tree.Dir)
		c.steps = append(c.steps, step{root, name, n.from, n.to, conflict})
	}
	stays, err := c.entries(root, name, n)
	if stays && n.to.Kind != tree.Dir {
		c.steps = slices.Delete(c.steps, at, at+1)
		if n.to.Saved() {
			c.kept = append(c.kept, Omission{c.relative(abs), "a folder is in its place, with files that must stay"})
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
	needed := strings.HasPrefix(name+"/", "objects/") || strings.HasPrefix(name, "sharedindex.")
	return needed && n.to.Kind == tree.Absent || name == "config" && n.from.Kind != tree.Absent
}

// hold reports whether a path must be left as it is, and why, if that is worth saying.
func (c *comparison) hold(abs string, n sides, control bool) (why string, held bool) {
	switch {
	case n.to.Kind == tree.LeftOut && n.from.Kind == tree.Absent:
		return "it was ignored, secret or skipped, so its content was never saved", true
	case n.from.Kind == tree.LeftOut && (n.to.Saved() || n.since.Saved() && n.to.Kind == tree.Absent):
		return "what is there now is secret or ignored, or cannot be saved first", true
	case n.to.Kind == tree.LeftOut || n.from.Kind == tree.LeftOut:
		return "", true
	case !c.careful:
		return "", false
	}
	return "your machine obeys it; name it after -- to restore it", (control && n.to.Saved() || c.obeyed(abs, n.to)) && !c.named(abs)
}
