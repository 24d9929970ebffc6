package checkpoint

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/checkpoint/internal/tree"
	"iflow/internal/paths"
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
}

// sides is one path in the states that are compared.
type sides struct{ from, to, since tree.Node }

func (c *comparison) states(from, to, since state) error {
	for _, root := range slices.Sorted(maps.Keys(to)) {
		// Half of a change to a repository would break it, so that is taken whole or not at all.
		if isGit(root) && (c.scope.KeepGit || c.scope.Paths != nil || since != nil && since[root] == to[root]) {
			continue
		}
		if _, err := c.entries(root, "", sides{from[root], to[root], since[root]}, false); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) absolute(root, name string) string {
	return filepath.Join(s.locate(root).Path(), filepath.FromSlash(name))
}

// entries compares what is in a folder, and reports whether anything will stay in
// it that the target lacks. In a bare repository, git's controls need care.
func (c *comparison) entries(root, dir string, n sides, bare bool) (stays bool, err error) {
	var listings [3]tree.Listing
	for i, node := range []tree.Node{n.from, n.to, n.since} {
		if listings[i], err = tree.Read(c.db, node); err != nil {
			return false, err
		}
	}
	from, to, since := listings[0], listings[1], listings[2]
	bare = bare || !isGit(root) && (isRepository(to) || isRepository(from))
	names := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if strings.Contains(name, "/") {
			continue // another root
		}
		done, err := c.path(root, path.Join(dir, name), sides{from[name], to[name], since[name]}, bare)
		if err != nil {
			return false, err
		}
		stays = stays || !done && from[name].Kind != tree.Absent
	}
	return stays, nil
}

func isRepository(listing tree.Listing) bool {
	has := map[string]bool{}
	for name := range listing {
		has[strings.ToLower(name)] = true
	}
	return has["head"] && (has["commondir"] || has["objects"] && has["refs"])
}

// path compares one path, and reports whether it will be as the target has it.
func (c *comparison) path(root, name string, n sides, bare bool) (done bool, err error) {
	if n.from == n.to {
		return true, nil
	}
	abs := c.absolute(root, name)
	limited := c.scope.Since != nil && !isGit(root)
	if limited && n.since == n.to || !c.inScope(abs, n.to) || isGit(root) && staysInGit(name, n) {
		return false, nil
	}
	if why, held := c.hold(abs, n, bare); held {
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
	stays, err := c.entries(root, name, n, bare)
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

// staysInGit spares objects, which a later commit may need, and the real configuration.
func staysInGit(name string, n sides) bool {
	return n.to.Kind == tree.Absent && (name == "config" || strings.HasPrefix(name+"/", "objects/")) || name == "config" && n.from.Kind != tree.Absent
}

// hold reports whether a path must be left as it is, and why, if that is worth saying.
func (c *comparison) hold(abs string, n sides, bare bool) (why string, held bool) {
	switch {
	case n.to.Kind == tree.LeftOut && n.from.Kind == tree.Absent:
		return "it is gone, and was never saved", true
	case n.from.Kind == tree.LeftOut && n.to.Saved():
		return "what is there now is a secret, or cannot be saved first", true
	case n.to.Kind == tree.LeftOut || n.from.Kind == tree.LeftOut:
		return "", true
	case !c.careful:
		return "", false
	}
	lower := strings.ToLower(abs) // as some file systems see it
	touches := func(obeyed string) bool {
		obeyed = strings.ToLower(obeyed)
		return paths.Within(lower, obeyed) || n.to.Kind == tree.Symlink && paths.Within(obeyed, lower)
	}
	control := bare && n.to.Saved() && slices.Contains([]string{"config", "config.worktree", "hooks", "commondir"}, filepath.Base(lower))
	// To name a folder above it is not to name it.
	named := slices.ContainsFunc(c.scope.Paths, func(p string) bool { return paths.Within(p, abs) || paths.WithinAny(p, c.care.Obeyed) })
	return "your machine obeys it; name it after -- to restore it", (control || slices.ContainsFunc(c.care.Obeyed, touches)) && !named
}
