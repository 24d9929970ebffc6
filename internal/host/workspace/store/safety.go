package store

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/tree"
)

// dropUnsafe takes out the steps whose data is damaged, and those that would leave a
// repository or a database in a state that it never had. Unless thorough, it only
// checks that the data is there.
func (c *comparison) dropUnsafe(ctx context.Context, thorough bool) error {
	var failure error
	c.steps = slices.DeleteFunc(c.steps, func(st step) bool {
		err := errors.Join(ctx.Err(), c.check(st.to, thorough), c.check(st.from, thorough))
		if errors.Is(err, ErrDamaged) {
			c.damaged = append(c.damaged, Omission{c.label(st.root, st.name), whyDamaged})
		} else if err != nil {
			failure = err
		}
		return err != nil
	})
	if failure == nil {
		c.keepRepositoriesReadable()
		c.keepDatabasesWhole()
	}
	return failure
}

func (s *Store) check(n tree.Node, thorough bool) error {
	if n.Kind != tree.File && n.Kind != tree.Symlink {
		return nil
	} else if thorough {
		return tree.Copy(s.db, counted{io.Discard, s.progress}, n)
	}
	blobs, err := tree.Blobs(s.db, n)
	for _, id := range blobs {
		if !s.db.Has(id) {
			return ErrDamaged
		}
	}
	return err
}

// keepRepositoriesReadable leaves a repository as it is if some of its objects, or
// anything else that is damaged, would be missing.
func (c *comparison) keepRepositoriesReadable() {
	roots := map[string]bool{}
	for _, st := range c.steps {
		roots[st.root] = isGit(st.root)
	}
	maps.DeleteFunc(roots, func(_ string, git bool) bool { return !git })
	for _, root := range keysOf(roots) {
		dir := c.label(root, top)
		lacksObjects := slices.ContainsFunc(c.kept, func(o Omission) bool { return strings.HasPrefix(o.Path, dir+"/objects/") })
		damaged := slices.ContainsFunc(c.damaged, func(o Omission) bool {
			name, within := strings.CutPrefix(o.Path+"/", dir+"/")
			return within && !isLFS(name) && !strings.HasPrefix(name, "logs/")
		})
		if lacksObjects || damaged {
			c.steps = slices.DeleteFunc(c.steps, func(st step) bool { return st.root == root })
			c.keep(root, top, "its branches and index cannot go back, since git could not read them without what is missing")
			c.stuck = append(c.stuck, c.kept[len(c.kept)-1])
		}
	}
}

// keepDatabasesWhole lets a database and its journals come back together or not at
// all, and never under a process that has them open.
func (c *comparison) keepDatabasesWhole() {
	databases := map[string]bool{} // by label
	for _, st := range c.steps {
		database, isJournal := disk.DatabaseOf(st.name)
		if !isGit(st.root) && st.from.Kind != tree.Dir && st.to.Kind != tree.Dir && (isJournal || c.isDatabase(st.from)) {
			databases[c.label(st.root, database)] = true
		}
	}
	if len(databases) == 0 {
		return
	}
	held := map[string]bool{}
	for _, o := range slices.Concat(c.kept, c.damaged) {
		if database, _ := disk.DatabaseOf(o.Path); databases[database] && !held[database] {
			held[database] = true
			c.kept = append(c.kept, Omission{database, "a database comes back with its journal or not at all"})
		}
	}
	open := disk.OpenFiles()
	for _, database := range keysOf(databases) {
		if user := open.User(c.locate(folderPrefix + database).Path()); user != "" && !held[database] {
			o := Omission{database, user + " has the database open"}
			held[database], c.kept, c.inUse = true, append(c.kept, o), append(c.inUse, o)
		}
	}
	c.steps = slices.DeleteFunc(c.steps, func(st step) bool {
		database, _ := disk.DatabaseOf(c.label(st.root, st.name))
		return held[database]
	})
}

func (s *Store) isDatabase(n tree.Node) bool {
	if n.Kind != tree.File {
		return false
	}
	blobs, err := tree.Blobs(s.db, n)
	if err != nil {
		return false
	}
	return disk.IsDatabase(s.db.Start(blobs[0], 16))
}
