// Package repo carries a git repository between a folder and its stage. It never mirrors
// the files: objects are verified and added, and refs, indexes and settings cross by what
// they say, each against the value on which both sides last agreed.
//
// Begin with [Repo.Plan]. The stage may be hostile, so git is never run in it.
package repo

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/stage/internal/tree"
)

// maxText bounds any file that is read whole, other than an index.
const maxText = 64 << 20

// ErrBusy means that git is at work on one side. A later try may succeed.
var ErrBusy = errors.New("git is at work there")

// Base is what both sides last agreed on. Its keys are relative to the common directory. It is stored.
type Base struct {
	Refs    map[string]string
	Indexes map[string][]byte
	Configs map[string]gitdir.Config
	// Had is what the user's own refs have pointed to, and Heads the commits that were checked out.
	Had, Heads []string
	// Landed is the values that refs have got from a sandbox, also in earlier runs, and
	// Added the settings that they have got in this one.
	Landed, Added map[string]bool
	// Made is set for a repository that the sandbox made and the user has not worked in.
	Made bool
}

// Ready makes the maps that a new base lacks, or a stored one has lost for being empty.
func (b *Base) Ready() *Base {
	ensure(&b.Refs)
	ensure(&b.Indexes)
	ensure(&b.Configs)
	ensure(&b.Landed)
	ensure(&b.Added)
	return b
}

func ensure[V any](m *map[string]V) {
	if *m == nil {
		*m = map[string]V{}
	}
}

// Repo is one common directory, with its linked worktrees, on both sides.
type Repo struct {
	// Dir is its name in both trees.
	Dir           string
	Folder, Stage *tree.Tree
	Base          *Base
	Host          *Host
	// Foreign reports whether a linked worktree is one of the user's that the stage does not have.
	Foreign func(worktree string) bool
	// IsWorktree reports whether a submodule's core.worktree names a folder that it may.
	IsWorktree func(value string) bool
	// Wrote is told of each file that is written.
	Wrote func(t *tree.Tree, name string, now tree.Entry)

	loose map[*tree.Tree]map[string]looseRef
}

func (r *Repo) name(rel string) string { return tree.Join(r.Dir, rel) }

// read returns nothing for a file that is not there.
func (r *Repo) read(t *tree.Tree, rel string, limit int64) ([]byte, error) {
	c := t.Read(r.name(rel))
	if c.Kind != tree.File && c.Kind != tree.Absent {
		return nil, &fs.PathError{Op: "read", Path: c.Name, Err: errors.New("it is not a plain file")}
	}
	return c.Bytes(limit)
}

// write makes a file, or with nil removes it.
func (r *Repo) write(t *tree.Tree, rel string, content []byte) (err error) {
	c := tree.Change{Name: r.name(rel)}
	if was := t.At(c.Name); content != nil {
		if was.Kind != tree.File {
			was.Perm = t.At(r.Dir).Perm & 0o666
		}
		c, err = tree.Text(c.Name, was.Perm, content), t.MakeFolders(c.Name)
	} else if was.Kind == tree.Absent {
		return nil
	}
	if err != nil {
		return err
	}
	now, err := t.Put(c)
	if err == nil {
		r.Wrote(t, c.Name, now)
	}
	return err
}

// worktrees returns the git directories in a common one, itself among them.
func (r *Repo) worktrees(t *tree.Tree) []string {
	dirs := []string{"."}
	for _, name := range t.List(r.name("worktrees")) {
		dirs = append(dirs, "worktrees/"+name)
	}
	return dirs
}

// worktreeOf returns the git directory that a name belongs to, and the name in that.
func worktreeOf(rel string) (worktree, own string) {
	if parts := strings.SplitN(rel, "/", 3); len(parts) == 3 && parts[0] == "worktrees" {
		return parts[0] + "/" + parts[1], parts[2]
	}
	return ".", rel
}

func (r *Repo) hashSize() int {
	t := r.Folder
	if t.At(r.name("config")).Kind == tree.Absent {
		t = r.Stage
	}
	config, _ := r.readConfig(t, "config") // then it is the default
	return config.HashSize()
}

// Exists reports whether a side has the repository.
func (r *Repo) Exists(t *tree.Tree) bool { return t.At(r.name("HEAD")).Kind != tree.Absent }

// Busy reports whether git is in the middle of changing a side's index or refs.
func (r *Repo) Busy(t *tree.Tree) bool {
	return slices.ContainsFunc(r.worktrees(t), func(dir string) bool {
		return !r.Foreign(dir) && slices.ContainsFunc([]string{"index.lock", "HEAD.lock", "packed-refs.lock"}, func(lock string) bool {
			return t.At(r.name(tree.Join(dir, lock))).Kind != tree.Absent
		})
	})
}

// Mark is the content of the locks that a run takes, by which they are known if it is killed.
func Mark(run string) []byte { return []byte("iflow run " + run + "\n") }

// locked does some work while it holds git's own locks on some files.
func (r *Repo) locked(t *tree.Tree, files []string, work func() error) (err error) {
	if t.Idle {
		return work()
	}
	for _, file := range files {
		lock := r.name(file) + ".lock"
		if err := t.MakeFolders(lock); err != nil {
			return err
		}
		if t.Look(lock).Kind != tree.Absent {
			return ErrBusy
		}
		if _, err := t.Put(tree.Text(lock, 0o644, Mark(r.Host.Run))); errors.Is(err, tree.ErrChanged) {
			return ErrBusy
		} else if err != nil {
			return err
		}
		defer func() { _ = t.Root().Remove(lock); t.Look(lock) }() // if it stays, git says so
	}
	return work()
}

// unchanged fails if a file has changed since it was last seen.
func (r *Repo) unchanged(t *tree.Tree, rel string) error {
	if !t.Current(r.name(rel)) {
		return tree.ErrChanged
	}
	return nil
}

// Start takes the base from a stage whose refs and settings have just been copied, and gives it
// the folder's indexes. Of the files that are not named, the base is known.
func (r *Repo) Start(files []Place) (err error) {
	if r.Base.Refs, err = r.readRefs(r.Stage); err != nil {
		return err
	}
	r.Base.Had, r.Base.Heads, r.Base.Made = nil, nil, false
	clear(r.Base.Added)
	r.Base.own(r.Base.Refs)
	r.Base.noteHeads()
	for _, file := range files {
		switch file.Class() {
		case Config:
			r.Base.Configs[file.Name], _ = r.readConfig(r.Stage, file.Name) // then none of it lands
		case Index:
			err = errors.Join(err, r.startIndex(file.Name))
		}
	}
	return err
}
