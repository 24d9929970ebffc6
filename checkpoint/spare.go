package checkpoint

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/checkpoint/internal/tree"
)

// gitFile is a path in a git directory.
type gitFile struct{ root, name string }

// spareLaterWork finds the refs that the undone run did not move and the user since
// has. They keep their values and logs, and a HEAD that is among them its index.
func (c *comparison) spareLaterWork(from, to, since state) error {
	c.spared = map[gitFile]string{}
	heads := map[string]string{}
	for root := range to {
		if !isGit(root) {
			continue
		}
		now, errNow := c.refs(from[root])
		target, errTarget := c.refs(to[root])
		left, errLeft := c.refs(since[root])
		if err := cmp.Or(errNow, errTarget, errLeft); err != nil {
			return err
		}
		for name, value := range now {
			if left[name] == target[name] && value != target[name] {
				c.spared[gitFile{root, name}], c.spared[gitFile{root, "logs/" + name}] = value, ""
			}
		}
		heads[root] = now["HEAD"]
	}
	for root, head := range heads {
		common := strings.TrimSuffix(root, "/worktrees/"+path.Base(root))
		if c.spared[gitFile{root, "HEAD"}] != "" || c.spared[gitFile{common, head}] != "" {
			c.spared[gitFile{root, "index"}], c.spared[gitFile{root, "logs/HEAD"}] = "", ""
		}
	}
	return nil
}

// spares reports whether a file in a git directory holds the user's later work.
func (c *comparison) spares(root, name string, n sides) bool {
	_, spared := c.spared[gitFile{root, name}]
	return spared || c.scope.Since != nil && name == "index" && n.from.Saved() && n.since == n.to
}

// unpackSpared gives a file of its own to each spared ref that lacks one, if the
// packed refs are about to be replaced.
func (c *comparison) unpackSpared(root string, from tree.Node) error {
	if !slices.ContainsFunc(c.steps, func(st step) bool { return st.root == root && st.name == "packed-refs" }) {
		return nil
	}
	batch := c.db.Begin()
	defer batch.Discard()
	for _, file := range slices.SortedFunc(maps.Keys(c.spared), func(a, b gitFile) int { return cmp.Compare(a.name, b.name) }) {
		value, ref := c.spared[file], plumbing.ReferenceName(file.name)
		// Whoever wrote the packed refs chose the names.
		if file.root != root || !plumbing.IsHash(value) || !strings.HasPrefix(file.name, "refs/") || ref.Validate() != nil {
			continue
		}
		if loose, err := tree.Lookup(c.db, from, file.name); err != nil {
			return err
		} else if loose.Kind != tree.Absent {
			continue
		}
		id, err := batch.Put(plumbing.BlobObject, []byte(value+"\n"))
		if err != nil {
			return err
		}
		c.steps = append(c.steps, step{root: root, name: file.name, to: tree.Node{Kind: tree.File, Perm: 0o644, Hash: id}})
	}
	return batch.Commit()
}
