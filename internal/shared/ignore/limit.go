package ignore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"iflow/internal/shared/hint"
)

// CheckSize returns an error that names an ignore file whose last rules do not apply, if there
// is one. It takes the paths of the tree's files and of its entries named ".git", and walks
// the tree only if the sizes of the ignore files among them leave a doubt.
func (t Tree) CheckSize(ctx context.Context, files, gits []string) error {
	var mu sync.Mutex
	var cut []string
	t.onCut = func(path string) {
		mu.Lock()
		defer mu.Unlock()
		cut = append(cut, path)
	}
	if t.totalSize(files, gits) > maxBytes {
		_ = t.Walk(ctx, ".", func(Entry, error) error { return nil }) // what cannot be read has no rules
	}
	if cut == nil {
		return nil
	}
	slices.Sort(cut)
	which := fmt.Sprintf("%q", cut[0])
	if more := len(slices.Compact(cut)) - 1; more > 0 {
		which += fmt.Sprintf(" and of %d more", more)
	}
	return hint.Errorf("the last rules of %s do not apply, since only %d MiB of the ignore files along one path are read", which, maxBytes>>20).
		Try("what those rules name counts as not ignored; name folders or patterns in place of single files")
}

// totalSize is that of all the ignore files that count in the tree.
func (t Tree) totalSize(files, gits []string) (total int64) {
	inherited := t.Top().rules
	for _, top := range []*layer{inherited.git, inherited.agent} {
		if top != nil {
			total += int64(top.bytes)
		}
	}
	add := func(name string) {
		if info, err := t.Root.Lstat(name); err == nil {
			total += info.Size()
		}
	}
	for _, name := range files {
		if strings.HasSuffix(name, "ignore") { // a file too many only costs a walk
			add(name)
		}
	}
	for _, git := range gits {
		add(git + "/info/exclude")
	}
	return total
}
