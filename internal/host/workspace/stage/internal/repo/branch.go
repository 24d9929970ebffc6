package repo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/hint"
)

// ErrNoCommit means that there is nothing to make a branch of.
var ErrNoCommit = hint.Errorf("there is no commit to make a branch of, or no repository to make it in").Try("bring the work back as files")

// CheckBranch fails unless the folder can be given a new branch.
func (c *Checkout) CheckBranch(name string) error {
	ref := "refs/heads/" + name
	switch why := objection(ref, c.Agents, c.folder, foldersOf(c.folder)); {
	case why != "":
		return hint.Errorf("%q cannot be the name of a branch: %s", name, why).Try("see git help check-ref-format")
	case c.Agents == "":
		return ErrNoCommit
	case c.folder[ref] != "":
		return hint.Errorf("the branch %s exists", name).Try("choose another name")
	}
	return nil
}

// Worktree is the files of a copy's working tree, by their paths in it.
type Worktree struct {
	// Touched is the files that the sandbox has changed, and whether git ignores each.
	Touched map[string]bool
	// Read returns one as it now is, or false if it is not to be looked at.
	Read func(path string) (tree.Change, bool)
	// Author, as "NAME <ADDRESS>", and Message are for a commit of them.
	Author, Message string
}

// PlanBranch gives the folder a new branch at the copy's HEAD, with one more commit for what
// has not been committed there. It returns the number of files in that. The folder must
// have the copy's objects.
func (c *Checkout) PlanBranch(ctx context.Context, name string, w Worktree) (uncommitted int, err error) {
	if err := c.complete(ctx, []string{c.Agents + "^{commit}"}, c.folder); err != nil {
		return 0, err
	}
	files, err := c.indexOf(ctx, c.Agents)
	if err != nil {
		return 0, err
	}
	start, err := c.indexOf(ctx, c.Start)
	if err != nil {
		return 0, err
	}
	// A file that was committed may have been put back as it was.
	wanted, committed := maps.Clone(w.Touched), map[string]bool{}
	for _, pair := range [][2]index{{start, files}, {files, start}} {
		for _, e := range pair[0] {
			if i, found := pair[1].find(e.path); !found || !pair[1][i].same(e) {
				wanted[e.path], committed[e.path] = false, true
			}
		}
	}
	var written index
	for _, path := range keysOf(wanted) {
		i, tracked := files.find(path)
		now, visible := w.Read(path)
		switch {
		case !visible, !tracked && wanted[path], tracked && files[i].mode == gitlink:
		case tracked && committed[path] && c.isFiltered(ctx, files[i], now):
		case now.Kind == tree.File || now.Kind == tree.Link:
			e, err := c.entryOf(ctx, path, now)
			if err != nil {
				return 0, fmt.Errorf("%q cannot be committed: %w", path, err)
			}
			if !tracked {
				files = slices.Insert(files, i, e)
			} else if files[i].same(e) {
				continue
			}
			files[i], written, uncommitted = e, append(written, e), uncommitted+1
		case tracked:
			files, uncommitted = slices.Delete(files, i, i+1), uncommitted+1
		}
	}
	if err := files.check(written); err != nil {
		return 0, err
	}
	tip := c.Agents
	if uncommitted > 0 {
		now := time.Now()
		signature := fmt.Sprintf("%s %d %s", w.Author, now.Unix(), now.Format("-0700"))
		tip, err = c.commit(ctx, files, tip, "author "+signature+"\ncommitter "+signature+"\n\n"+strings.TrimSpace(w.Message)+"\n")
	}
	c.down["refs/heads/"+name] = tip
	return uncommitted, err
}

// isFiltered reports whether an entry is a file as LFS or git's conversion of line ends stores it.
func (r *Repo) isFiltered(ctx context.Context, e entry, file tree.Change) bool {
	if file.Kind != tree.File || e.mode != modeOf(file) {
		return false
	}
	stored, err := r.readObject(ctx, "blob", e.name())
	if err != nil {
		return false
	} else if strings.HasPrefix(stored, "version https://git-lfs.github.com/spec/") {
		hash := sha256.New()
		return file.Content(hash) == nil && strings.Contains(stored, fmt.Sprintf("\noid sha256:%x\n", hash.Sum(nil)))
	}
	content, err := file.Bytes(2 * MaxMerge)
	return err == nil && strings.ReplaceAll(string(content), "\r\n", "\n") == stored
}

func modeOf(c tree.Change) uint32 {
	if c.Kind == tree.Link {
		return symlink
	} else if c.Perm&0o100 != 0 {
		return regular | 0o755
	}
	return regular | 0o644
}

func (r *Repo) entryOf(ctx context.Context, path string, c tree.Change) (entry, error) {
	e := entry{path: path, mode: modeOf(c)}
	content, err := c.Bytes(maxText)
	if err != nil {
		return e, err
	}
	return r.withContent(ctx, e, string(content))
}

// TipOf returns the commit at which [Checkout.PlanBranch] puts a branch.
func (c *Checkout) TipOf(name string) string { return c.down["refs/heads/"+name] }
