package repo

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/lazy"
)

// symbolic begins the value of a ref that names another.
const symbolic = "ref: "

var objectName = lazy.Regexp(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

type looseRef struct {
	entry tree.Entry
	value string
}

// readRefs returns the value of every ref and HEAD, packed or not.
func (r *Repo) readRefs(t *tree.Tree) (map[string]string, error) {
	packed, err := r.read(t, "packed-refs", maxText)
	if err != nil {
		return nil, err
	}
	refs := map[string]string{}
	for line := range strings.Lines(string(packed)) {
		if value, name, _ := strings.Cut(strings.TrimSpace(line), " "); objectName().MatchString(value) && strings.HasPrefix(name, "refs/") {
			refs[name] = value
		}
	}
	if r.loose == nil {
		r.loose = map[*tree.Tree]map[string]looseRef{r.Folder: {}, r.Stage: {}}
	}
	for _, dir := range r.worktrees(t) {
		for _, name := range append(t.Beneath(r.name(tree.Join(dir, "refs"))), r.name(tree.Join(dir, "HEAD"))) {
			c := t.Read(name)
			if c.Kind == tree.Absent || c.Kind == tree.Dir || strings.HasSuffix(name, ".lock") || tree.IsDraft(name) {
				continue
			}
			if r.loose[t][name].entry != c.Entry {
				text, err := c.Bytes(4 << 10)
				if errors.Is(err, tree.ErrChanged) {
					return nil, err
				} else if text = bytes.TrimSpace(text); len(text) == 0 || err != nil {
					text = []byte("unreadable") // which is not the same as deleted
				}
				r.loose[t][name] = looseRef{c.Entry, string(text)}
			}
			refs[strings.TrimPrefix(name, r.Dir+"/")] = r.loose[t][name].value
		}
	}
	return refs, nil
}

// resolve follows a ref to an object's name, or to nothing.
func resolve(refs map[string]string, name string) string {
	const maxDepth = 5 // git's own
	for range maxDepth {
		target, isSymbolic := strings.CutPrefix(refs[name], symbolic)
		if !isSymbolic {
			break
		}
		name = target
	}
	if !objectName().MatchString(refs[name]) {
		return ""
	}
	return refs[name]
}

// own notes values that are the user's.
func (b *Base) own(refs map[string]string) {
	for _, value := range refs {
		if objectName().MatchString(value) && !b.Landed[value] {
			b.Had = append(b.Had, value)
		}
	}
}

func (b *Base) noteHeads() {
	const remembered = 20
	for name := range b.Refs {
		if _, own := worktreeOf(name); own != "HEAD" {
			continue
		}
		if commit := resolve(b.Refs, name); commit != "" && !slices.Contains(b.Heads, commit) {
			b.Heads = append(b.Heads[max(0, len(b.Heads)-remembered):], commit)
		}
	}
}

// objection says why a ref cannot take a value in a folder that would have some others.
func objection(name, value string, others map[string]string, folders map[string]bool) string {
	_, own := worktreeOf(name)
	valid := func(name string) bool {
		return strings.HasPrefix(name, "refs/") && plumbing.ReferenceName(name).Validate() == nil
	}
	switch target, isSymbolic := strings.CutPrefix(value, symbolic); {
	case own != "HEAD" && !valid(own):
		return "git would not accept its name"
	case strings.HasPrefix(strings.ToLower(own), "refs/replace/"):
		return "it would have git show one commit in the place of another"
	case value == "":
		return ""
	case isSymbolic && !valid(target), !isSymbolic && !objectName().MatchString(value):
		return "git could not read it"
	}
	blocked := folders[name]
	for above := path.Dir(name); above != "."; above = path.Dir(above) {
		blocked = blocked || others[above] != ""
	}
	if blocked {
		return "another ref is in the way"
	}
	return ""
}

// writeRefs gives refs new values, or with an empty one deletes them. HEAD comes last, so a
// new repository is whole when git first finds it. The caller holds the locks of HEAD and packed-refs.
func (r *Repo) writeRefs(t *tree.Tree, updates map[string]string) error {
	var deleted, written, heads []string
	for _, name := range slices.Sorted(maps.Keys(updates)) {
		if _, own := worktreeOf(name); own == "HEAD" {
			heads = append(heads, name)
		} else if updates[name] == "" {
			deleted = append(deleted, name)
		} else {
			written = append(written, name)
		}
	}
	set := func(names []string) error {
		for _, name := range names {
			var content []byte
			if updates[name] != "" {
				content = []byte(updates[name] + "\n")
			}
			if err := r.write(t, name, content); err != nil {
				return err
			}
		}
		return nil
	}
	under := func(names []string, work func() error) error {
		return r.locked(t, names, func() error {
			for _, name := range append([]string{"packed-refs"}, names...) {
				if err := r.unchanged(t, name); err != nil {
					return err
				}
			}
			return work()
		})
	}
	// Deletions come first, since a branch may take the name of another's folder.
	err := under(deleted, func() error {
		if err := r.unpack(t, deleted); err != nil {
			return err
		}
		return set(deleted)
	})
	if err != nil {
		return err
	}
	for _, name := range written {
		for _, empty := range slices.Backward(t.Beneath(r.name(name))) {
			if t.At(empty).Kind == tree.Dir {
				_, _ = t.Put(tree.Change{Name: empty}) // or the ref cannot be written
			}
		}
	}
	return under(written, func() error { return set(append(written, heads...)) })
}

func (b *Base) set(name, value string) {
	if b.Refs[name] = value; value == "" {
		delete(b.Refs, name)
	}
}

// unpack takes refs out of packed-refs.
func (r *Repo) unpack(t *tree.Tree, sorted []string) error {
	if sorted == nil {
		return nil
	}
	packed, err := r.read(t, "packed-refs", maxText)
	kept, dropping := []byte{}, false
	for line := range bytes.Lines(packed) {
		if line[0] != '^' { // which belongs to the line before
			_, name, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
			_, dropping = slices.BinarySearch(sorted, name)
		}
		if !dropping {
			kept = append(kept, line...)
		}
	}
	if err != nil || len(kept) == len(packed) {
		return err
	}
	return r.write(t, "packed-refs", kept)
}

// Switched returns the branch that a worktree was on, if the user has left it.
func (r *Repo) Switched(worktree string) (from string, switched bool) {
	name := tree.Join(worktree, "HEAD")
	text, err := r.read(r.Folder, name, maxText)
	was, now := r.Base.Refs[name], string(bytes.TrimSpace(text))
	detached := objectName().MatchString(was) && objectName().MatchString(now) // a commit moves it too
	if err != nil || was == "" || now == "" || now == was || detached {
		return "", false
	}
	users, _ := r.readRefs(r.Folder) // then the branch counts as gone
	agents, _ := r.readRefs(r.Stage)
	left := strings.TrimPrefix(was, symbolic)
	renamed := left != was && r.Base.Refs[left] != "" && users[left] == "" && resolve(users, name) == r.Base.Refs[left]
	return strings.TrimPrefix(left, "refs/heads/"), !renamed && agents[name] != now
}
