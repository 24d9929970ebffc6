// Package ignore walks a directory tree as its ignore files would have it seen.
//
// The syntax and precedence are git's. The files are .gitignore at every level,
// up to the top of the repository, and .git/info/exclude. Above those come
// .geminiignore and then .iflowignore, which can so bring back what git ignores.
// An entry named .git is always left out. Git's index and configuration are
// not consulted, so a tracked file that matches a pattern is ignored too.
//
// The tree may be hostile and may change while it is read: a walk stays inside
// its root, does not descend into symlinks, never blocks on a FIFO, and bounds
// its depth and the size of the ignore files that it holds.
package ignore

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Tree is a directory and a choice of the ignore files that count in it. Its
// methods take clean, slash-separated paths relative to Root, with no symlinks.
type Tree struct {
	// Root must have been opened by its absolute path.
	Root *os.Root
	// Git honours .gitignore and .git/info/exclude.
	Git bool
	// Excludes is the user's own ignore file, which lies beneath those in each repository.
	Excludes string
	// Agent honours .iflowignore and .geminiignore.
	Agent bool

	// onCut, if set, hears of each ignore file that is not read to its end.
	onCut func(path string)
}

// Ignores reports whether a path, or a directory above it in the tree, is ignored.
func (t Tree) Ignores(name string, isDir bool) bool {
	_, ignored := t.descend(name, isDir)
	return ignored
}

// descend goes down to name. It returns the rules that name inherits, and
// whether it met anything ignored.
func (t Tree) descend(name string, isDir bool) (r rules, ignored bool) {
	r, _ = t.inherited(filepath.Clean(t.Root.Name()))
	if name == "." {
		return r, false
	}
	above := "."
	for element := range strings.SplitSeq(name, "/") {
		if dir, err := openDir(t.Root, above); err == nil {
			r = t.probe(r, dir)
			dir.Close()
		}
		above = path.Join(above, element)
		ignored = ignored || r.ignores(element, isDir || above != name)
		r = r.below(element)
	}
	return r, ignored
}

// openDir goes through name to its ".", because [os.Root.OpenRoot] would block
// on a name that turned out to be a FIFO.
func openDir(parent *os.Root, name string) (*os.Root, error) {
	return parent.OpenRoot(name + "/.")
}

// Listing is the entries of one directory, sorted by name.
type Listing struct {
	Kept, Ignored []fs.DirEntry
}

// List reads one directory, even one that is itself ignored.
func (t Tree) List(name string) (Listing, error) {
	inherited, _ := t.descend(name, true)
	listing, _, err := t.list(name, inherited, func(dir *os.Root) ([]fs.DirEntry, error) { return fs.ReadDir(dir.FS(), ".") })
	return listing, err
}

// list also returns the rules of the directory's entries.
func (t Tree) list(name string, inherited rules, read func(*os.Root) ([]fs.DirEntry, error)) (Listing, rules, error) {
	dir, err := openDir(t.Root, name)
	if err != nil {
		return Listing{}, inherited, err
	}
	defer dir.Close()
	entries, err := read(dir)
	if err != nil {
		return Listing{}, inherited, err
	}
	r := t.load(inherited, dir, among(entries))
	var listing Listing
	for _, e := range entries {
		if r.ignores(e.Name(), e.IsDir()) {
			listing.Ignored = append(listing.Ignored, e)
		} else {
			listing.Kept = append(listing.Kept, e)
		}
	}
	return listing, r, nil
}

// Scope is the rules at one directory, for a caller that does its own walking.
type Scope struct {
	tree  Tree
	rules rules
}

// Top returns what the top of the tree inherits.
func (t Tree) Top() Scope {
	inherited, _ := t.descend(".", true)
	return Scope{t, inherited}
}

// Read lists dir, which inherits s, and returns the scope of its entries. Only
// their names and types may be used.
func (s Scope) Read(dir *os.Root) ([]fs.DirEntry, Scope, error) {
	entries, err := readTypes(dir)
	return entries, Scope{s.tree, s.tree.load(s.rules, dir, among(entries))}, err
}

// Enter is [Scope.Read] for a caller that knows which entries dir has.
func (s Scope) Enter(dir *os.Root, has func(name string) bool) Scope {
	return Scope{s.tree, s.tree.load(s.rules, dir, has)}
}

// Ignores reports whether an entry is ignored.
func (s Scope) Ignores(name string, isDir bool) bool { return s.rules.ignores(name, isDir) }

// Below returns what a subdirectory inherits.
func (s Scope) Below(name string) Scope { return Scope{s.tree, s.rules.below(name)} }
