package ignore

import (
	"io/fs"
	"os"
)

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

// Ignores reports whether an entry is ignored.
func (s Scope) Ignores(name string, isDir bool) bool { return s.rules.ignores(name, isDir) }

// Below returns what a subdirectory inherits.
func (s Scope) Below(name string) Scope { return Scope{s.tree, s.rules.below(name)} }
