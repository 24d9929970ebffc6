package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/index"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/store/internal/tree"
)

// A git directory is first taken back file by file, which gives the very bytes that it
// had where nobody has touched it since. Then the refs and the index are put right by what
// they mean, since git rewrites their files without changing that.

// repository returns what a git directory should become.
func (r *reverter) repository(root string, now tree.Node, edits []edit) (tree.Node, error) {
	goal, err := r.revertRepository(root, now, edits)
	if errors.Is(err, ErrDamaged) {
		r.damaged = append(r.damaged, Omission{r.label(root, top), whyDamaged})
		return now, nil
	}
	return goal, err
}

func (r *reverter) revertRepository(root string, now tree.Node, edits []edit) (tree.Node, error) {
	_, own := sift(edits)
	if len(own) == 0 || now.Kind == tree.LeftOut || involvesUnsaved(own) {
		return now, nil
	}
	if own[0].before.Kind == tree.Absent {
		return r.revertNew(root, now, own)
	} else if now.Kind == tree.Absent { // the newest state that it had, for the run's edits to be taken from
		for _, e := range own {
			now = cmp.Or(e.after, e.before)
		}
		if last := len(own) - 1; own[last].after.Kind != tree.Absent {
			r.conflict(r.label(root, top), "the repository has been removed since")
		} else if own = own[:last]; len(own) == 0 {
			return now, nil
		}
	}
	goal, err := r.revert(place{root, top}, now, own)
	if err != nil || r.resuming {
		return goal, err
	}
	fixes := map[string]tree.Node{}
	if err := errors.Join(r.revertRefs(root, now, goal, own, fixes), r.revertIndex(now, own, fixes)); err != nil {
		return now, err
	}
	if goal, err = tree.Graft(r.db, r.batch, goal, fixes); err != nil || goal == now {
		return goal, err
	}
	// What comes back may need objects that were collected since, or that were never saved. The
	// user's later commits may need those that the run made.
	clear(fixes)
	for _, e := range append(own, edit{before: now}) {
		if err := r.missingObjects(goal, e.before, top, fixes); err != nil {
			return now, err
		}
	}
	return tree.Graft(r.db, r.batch, goal, fixes)
}

// revertNew removes a repository that the run made, unless it holds later work.
func (r *reverter) revertNew(root string, now tree.Node, own []edit) (tree.Node, error) {
	if now.Kind == tree.Absent || own[0].after.Perm == 0 { // the first version of the store left it
		return now, nil
	}
	var others []edit
	for i, e := range own {
		next := now
		if i+1 < len(own) {
			next = own[i+1].before
		}
		others = joined(others, edit{before: e.after, after: next})
	}
	refs, errRefs := r.refEdits(others)
	staged, errIndex := r.changesIndex(others)
	if (len(refs) > 0 || staged) && !r.resuming {
		r.conflict(r.label(root, top), "the run made this repository, and it has been worked in since")
	}
	return tree.Node{}, cmp.Or(errRefs, errIndex)
}

func (r *reverter) missingObjects(goal, earlier tree.Node, dir string, missing map[string]tree.Node) error {
	have, errHave := tree.Read(r.db, goal)
	had, errHad := tree.Read(r.db, earlier)
	for name, n := range had {
		path := place{name: dir}.below(name).name
		switch _, known := missing[path]; {
		case n == have[name] || !isObject(path) || path == "objects/info" || strings.Contains(name, "multi-pack-index"):
		case n.Kind == tree.Dir:
			if err := r.missingObjects(have[name], n, path, missing); err != nil {
				return err
			}
		case have[name].Kind == tree.Absent && !known:
			missing[path] = n
		}
	}
	return cmp.Or(errHave, errHad)
}

// isHandwritten reports whether a path in a git directory is one that people edit, such as info/exclude.
func isHandwritten(name string) bool { return strings.HasPrefix(name, "info/") && name != "info/refs" }

// isUnit reports whether a path in a git directory makes sense only as a whole.
func isUnit(name string) bool { return name == "reftable" || slices.Contains(operations, name) }

func (r *reverter) revertUnit(at place, now tree.Node, own []edit) tree.Node {
	if len(own) == 0 {
		return now
	} else if now != own[0].before && (len(own) > 1 || now != own[0].after) && !r.resuming {
		r.conflict(r.label(at.root, at.name), "git has gone on from there since")
	}
	return own[0].before
}

// move is a change of a ref's value, or of an entry of the index.
type move struct {
	before, after string
	owner         Owner
}

// moves compares the two sides of each edit, as read by values, and joins the
// moves of one name where nobody came between.
func moves(edits []edit, values func(tree.Node) (map[string]string, error)) (map[string][]move, error) {
	all := map[string][]move{}
	for _, e := range edits {
		before, errBefore := values(e.before)
		after, errAfter := values(e.after)
		if err := cmp.Or(errBefore, errAfter); err != nil {
			return nil, err
		}
		for _, name := range keysOf(before, after) {
			m, list := move{before[name], after[name], e.owner}, all[name]
			if m.before == m.after {
				continue
			}
			if last := len(list) - 1; last >= 0 && list[last].after == m.before {
				m.before, m.owner, list = list[last].before, max(m.owner, list[last].owner), list[:last]
			}
			if m.before != m.after {
				list = append(list, m)
			}
			if all[name] = list; len(list) == 0 {
				delete(all, name)
			}
		}
	}
	return all, nil
}

func (s *Store) refEdits(own []edit) (map[string][]move, error) { return moves(own, s.refs) }

// revertRefs adds the files that give each ref the value that it should have.
func (r *reverter) revertRefs(root string, now, goal tree.Node, own []edit, fixes map[string]tree.Node) error {
	moved, errMoved := r.refEdits(own)
	present, errPresent := r.refs(now)
	got, errGot := r.refs(goal)
	first, errFirst := r.refs(own[0].before)
	if err := cmp.Or(errMoved, errPresent, errGot, errFirst); err != nil {
		return err
	}
	wanted := maps.Clone(present)
	if newest, ok, err := r.revertStashes(now, goal, present[stashRef], own, fixes); err != nil {
		return err
	} else if ok {
		wanted[stashRef] = newest
		delete(moved, stashRef)
	}
	for _, name := range keysOf(moved) {
		list := moved[name]
		if present[name] != list[0].before && (len(list) > 1 || present[name] != list[0].after) {
			if strings.HasPrefix(name, "refs/remotes/") {
				continue // the later fetch knows better
			}
			r.conflict(r.refLabel(root, name), "it has been moved since, so later commits would go too")
		}
		wanted[name] = list[0].before
	}
	if head := wanted["HEAD"]; head != first["HEAD"] && present[head] != "" && wanted[head] == "" {
		r.conflict(r.refLabel(root, head), "the run made this branch, and it has been checked out since")
		wanted["HEAD"] = first["HEAD"]
	}

	var dropped []string
	for _, name := range keysOf(wanted, got) {
		// Whoever wrote the packed refs chose the names.
		valid := name == "HEAD" || strings.HasPrefix(name, "refs/") && plumbing.ReferenceName(name).Validate() == nil
		switch value := wanted[name]; {
		case value == got[name] || !valid:
		case value == "":
			fixes[name], fixes["logs/"+name], dropped = tree.Node{}, tree.Node{}, append(dropped, name)
		default:
			if !plumbing.IsHash(value) {
				value = "ref: " + value
			}
			if err := r.fix(fixes, name, []byte(value+"\n")); err != nil {
				return err
			}
		}
	}
	return r.unpack(goal, dropped, fixes)
}

// checkWorktrees notes the branches that would go from under a linked worktree, and the
// worktrees that go while git's record of them, which is not saved, stays.
func (r *reverter) checkWorktrees(root string, now, goal state) error {
	worktrees := gitdir.Worktrees(r.locate(root).Path())
	if len(worktrees) == 0 {
		return nil
	}
	present, errPresent := r.refs(now[root])
	wanted, errWanted := r.refs(goal[root])
	if err := cmp.Or(errPresent, errWanted); err != nil {
		return err
	}
	for _, worktree := range worktrees {
		if own, saved := goal[gitPrefix+r.relative(worktree.Dir)]; saved {
			refs, err := r.refs(own)
			if worktree.Head = refs["HEAD"]; err != nil {
				return err
			}
		}
		_, _, is, _ := r.find(now, worktree.Entry) // the comparison meets any error
		_, _, will, _ := r.find(goal, worktree.Entry)
		_, errGone := os.Lstat(worktree.Entry)
		switch head := worktree.Head; {
		case is.Saved() && will.Kind == tree.Absent:
			r.kept = append(r.kept, Omission{r.relative(worktree.Dir), "it is git's record of a worktree that goes; git worktree prune removes it"})
		case errGone == nil && present[head] != "" && wanted[head] == "":
			r.conflict(r.refLabel(root, head), "it has been checked out since, in "+quote(r.relative(filepath.Dir(worktree.Entry))))
		}
	}
	return nil
}

// unpack takes some refs out of the packed ones.
func (r *reverter) unpack(goal tree.Node, names []string, fixes map[string]tree.Node) error {
	file, err := tree.Lookup(r.db, goal, "packed-refs")
	if err != nil || names == nil || file.Kind != tree.File {
		return err
	}
	packed, _, err := r.text(file, maxPacked)
	if err != nil {
		return err
	}
	var rest []byte
	dropping := false
	for line := range strings.Lines(packed) {
		if !strings.HasPrefix(line, "^") { // which belongs to the tag before it
			_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
			dropping = slices.Contains(names, name)
		}
		if !dropping {
			rest = append(rest, line...)
		}
	}
	if len(rest) == len(packed) {
		return nil
	}
	return r.fix(fixes, "packed-refs", rest)
}

func (r *reverter) fix(fixes map[string]tree.Node, name string, content []byte) error {
	id, err := r.batch.Put(plumbing.BlobObject, content)
	fixes[name] = tree.Node{Kind: tree.File, Perm: 0o644, Hash: id}
	return err
}

// errIndex means that an index is of a kind that is only handled as a whole: split, or of SHA-256.
var errIndex = errors.New("the index cannot be read")

// staged is the entries of an index, by name. A file with a conflict has several.
type staged map[string][]*index.Entry

func (s *Store) readIndex(file tree.Node) (staged, error) {
	const maxIndex = 256 << 20
	entries := staged{}
	if file.Kind != tree.File {
		return entries, nil
	}
	content, ok, err := s.content(file, maxIndex)
	var decoded index.Index
	if !ok || index.NewDecoder(bytes.NewReader(content)).Decode(&decoded) != nil {
		return nil, cmp.Or(err, errIndex)
	}
	for _, entry := range decoded.Entries {
		entries[entry.Name] = append(entries[entry.Name], entry)
	}
	return entries, nil
}

// meanings leaves out the times and sizes, which a mere git status changes.
func (s staged) meanings() map[string]string {
	meanings := make(map[string]string, len(s))
	for name, entries := range s {
		for _, e := range entries {
			meanings[name] += fmt.Sprint(e.Stage, uint32(e.Mode), e.SkipWorktree, e.IntentToAdd) + string(e.Hash[:])
		}
	}
	return meanings
}

// indexEdits returns what became of the file, and of each entry.
func (s *Store) indexEdits(own []edit) (files []edit, moved map[string][]move, err error) {
	for _, e := range own {
		before, errBefore := tree.Lookup(s.db, e.before, "index")
		after, errAfter := tree.Lookup(s.db, e.after, "index")
		if err := cmp.Or(errBefore, errAfter); err != nil {
			return nil, nil, err
		}
		files = joined(files, edit{before: before, after: after})
	}
	moved, err = moves(files, func(file tree.Node) (map[string]string, error) {
		entries, err := s.readIndex(file)
		return entries.meanings(), err
	})
	return files, moved, err
}

// changesIndex reports whether anything was staged or unstaged, as far as can be told.
func (s *Store) changesIndex(own []edit) (bool, error) {
	_, moved, err := s.indexEdits(own)
	if errors.Is(err, errIndex) {
		return false, nil
	}
	return len(moved) > 0, err
}

// revertIndex takes back the entries that the run changed, but for those that have been staged since.
func (r *reverter) revertIndex(now tree.Node, own []edit, fixes map[string]tree.Node) error {
	file, err := tree.Lookup(r.db, now, "index")
	if err != nil {
		return err
	}
	files, moved, err := r.indexEdits(own)
	if len(files) == 0 || len(files) == 1 && r.same(file, files[0].after) || involvesUnsaved(files) || file.Kind == tree.LeftOut {
		return nil
	}
	entries, errNow := r.readIndex(file)
	if err = cmp.Or(err, errNow); errors.Is(err, errIndex) {
		fixes["index"] = files[0].before
		return nil
	} else if fixes["index"] = file; err != nil || len(moved) == 0 {
		return err
	}
	meanings := entries.meanings()
	for _, e := range slices.Backward(files) {
		before, _ := r.readIndex(e.before) // both have just been read
		after, _ := r.readIndex(e.after)
		was, left := before.meanings(), after.meanings()
		for name := range moved {
			if meanings[name] == left[name] {
				entries[name], meanings[name] = before[name], was[name]
			}
		}
	}
	merged := index.Index{Version: 3}
	for _, name := range keysOf(entries) {
		merged.Entries = append(merged.Entries, entries[name]...)
	}
	var content bytes.Buffer
	if err := index.NewEncoder(&content).Encode(&merged); err != nil {
		return err
	}
	return r.fix(fixes, "index", content.Bytes())
}
