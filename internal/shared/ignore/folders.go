package ignore

import (
	"context"
	"iter"
	"path"
	"slices"
)

// IsDependency reports whether a folder of this name holds other people's files, even
// where no ignore file says so.
func IsDependency(name string) bool {
	return slices.Contains([]string{"node_modules", "vendor", ".venv", "venv", "__pycache__", ".iflow", ".gemini"}, name)
}

// Folders yields top and at most limit-1 of the folders below it, breadth first. It
// leaves out those of dependencies. Only the entries' names and types may be used.
func (t Tree) Folders(ctx context.Context, top string, limit int) iter.Seq2[string, Listing] {
	type folder struct {
		name      string
		inherited rules
	}
	return func(yield func(string, Listing) bool) {
		inherited, _ := t.descend(top, true)
		for i, queue := 0, []folder{{top, inherited}}; i < len(queue) && ctx.Err() == nil; i++ {
			listing, r, _ := t.list(queue[i].name, queue[i].inherited, readTypes) // one that cannot be read holds nothing
			if !yield(queue[i].name, listing) {
				return
			}
			for _, e := range listing.Kept {
				if e.IsDir() && len(queue) < limit && !IsDependency(e.Name()) {
					queue = append(queue, folder{path.Join(queue[i].name, e.Name()), r.below(e.Name())})
				}
			}
		}
	}
}
