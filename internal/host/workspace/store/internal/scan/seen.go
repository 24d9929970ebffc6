package scan

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
)

// This file is what a scanner remembers of the last scan.

// dir is a folder as it was last seen. It never changes.
type dir struct {
	entries []*entry // in the order of their names
	// listed is the folder's own stamp, if that vouches for the names of its entries.
	listed disk.Stamp

	hash   plumbing.Hash
	stored objects.Epoch // when the store last had that tree
	// These are for here and beneath.
	skips  []Skip
	nested []Repository
	// watched means that any change here or beneath will be reported.
	watched bool
}

type entry struct {
	name string
	node tree.Node
	// stamp is zero if it cannot vouch for the content.
	stamp disk.Stamp
	dir   *dir

	stored objects.Epoch // when the store last had the file's content
	skip   *Skip         // if it is worth naming
	read   *disk.Stamp   // what the file had when it was read, if that was too recent to vouch for it
	known  *entry        // for a file that waits for the budget, what an earlier scan knew
	small  bool          // see [place]
	linked bool          // whether it can be written under another name, unreported
}

// failed reports whether a path was left out although it is neither ignored nor hidden.
func (e *entry) failed() bool { return e.skip != nil && e.skip.Why != tree.OverBudget }

// find returns nil if the folder, which may be nil itself, has no such entry.
func (d *dir) find(name string) *entry {
	if d == nil {
		return nil
	}
	if i, found := slices.BinarySearchFunc(d.entries, name, func(e *entry, name string) int { return strings.Compare(e.name, name) }); found {
		return d.entries[i]
	}
	return nil
}

func (d *dir) listing() tree.Listing {
	listing := make(tree.Listing, len(d.entries))
	for _, e := range d.entries {
		if e.node.Kind != tree.Absent {
			listing[e.name] = e.node
		}
	}
	return listing
}

func (d *dir) sameListing(other *dir) bool {
	return slices.EqualFunc(d.entries, other.entries, func(a, b *entry) bool { return a == b || a.name == b.name && a.node == b.node })
}

// unwatched returns a copy whose folders will all be read again.
func (d *dir) unwatched() *dir {
	copied := &dir{entries: slices.Clone(d.entries)}
	for i, e := range d.entries {
		if e.dir != nil {
			copied.entries[i] = &entry{name: e.name, node: e.node, dir: e.dir}
		}
	}
	return copied
}

// descend goes down a slash-separated path as far as it is known, and reports whether that is all the way.
func (d *dir) descend(path string) (_ *entry, whole bool) {
	e := &entry{dir: d}
	for name := range strings.SplitSeq(path, "/") {
		next := e.dir.find(name)
		if next == nil {
			return e, false
		}
		e = next
	}
	return e, true
}

// ChangeTimes looks files up in the last scan of a root. It is nil for another path.
func (s *Scanner) ChangeTimes(root string) func(name string) (time.Time, bool) {
	top := s.roots[root]
	if top == nil {
		return nil
	}
	return func(name string) (time.Time, bool) {
		e, whole := top.descend(name)
		if !whole || !e.node.Saved() {
			return time.Time{}, e.failed()
		} else if e.stamp.Changed == 0 {
			return time.Time{}, true
		}
		return time.Unix(0, e.stamp.Changed), true
	}
}

// LeftOut returns why the last scan did not save a path, or zero.
func (s *Scanner) LeftOut(path string) tree.Reason {
	for root, top := range s.roots {
		if rest, within := strings.CutPrefix(path, root+string(filepath.Separator)); within {
			if e, _ := top.descend(filepath.ToSlash(rest)); e.node.Kind == tree.LeftOut {
				return e.node.Why
			}
		}
	}
	return 0
}
