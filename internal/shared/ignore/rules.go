package ignore

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxBytes is how much is read of all the ignore files in one stack of layers.
const maxBytes = 1 << 20

// layer is the patterns of one ignore file, on top of those that it overrides.
// Layers are immutable, so subdirectories share their parent's.
type layer struct {
	// dir is the slash-separated directory that the patterns are relative to.
	// It ends in a slash.
	dir      string
	patterns []pattern
	under    *layer
	// bytes is the size of this layer's file and of those under it.
	bytes int
}

// push returns l with an ignore file on top, and whether a part of that is left out. l may be nil.
func (l *layer) push(dir string, root *os.Root, name string) (top *layer, cut bool) {
	top = &layer{dir: dir, under: l}
	if l != nil {
		top.bytes = l.bytes
	}
	file, cut := readFile(root, name, maxBytes-top.bytes)
	top.patterns, top.bytes = parse(file), top.bytes+len(file)
	return top, cut
}

// match finds the last pattern of the topmost layer that names a path.
func (l *layer) match(name string, isDir bool) *pattern {
	for ; l != nil; l = l.under {
		for i := range slices.Backward(l.patterns) {
			if p := &l.patterns[i]; p.matches(name[len(l.dir):], isDir) {
				return p
			}
		}
	}
	return nil
}

// rules is all that applies to the entries of one directory.
type rules struct {
	// dir is the directory's path, ending in a slash, from the topmost
	// directory whose ignore files count.
	dir        string
	git, agent *layer
}

func (r rules) ignores(name string, isDir bool) bool {
	if name == ".git" {
		return true
	}
	name = r.dir + name
	p := r.agent.match(name, isDir)
	if p == nil {
		p = r.git.match(name, isDir)
	}
	return p != nil && !p.negated
}

// below returns the rules that a subdirectory inherits.
func (r rules) below(name string) rules {
	r.dir += name + "/"
	return r
}

// load adds the ignore files of dir to the rules that it inherits. The function
// has may say cheaply that dir lacks an entry.
func (t Tree) load(r rules, dir *os.Root, has func(name string) bool) rules {
	add := func(under *layer, name string) *layer {
		entry, _, _ := strings.Cut(name, "/")
		if !has(entry) {
			return under
		}
		top, cut := under.push(r.dir, dir, name)
		if cut && t.onCut != nil {
			t.onCut(filepath.Join(dir.Name(), name))
		}
		return top
	}
	if t.Git {
		if has(".git") {
			r.git = add(&layer{dir: r.dir, patterns: parse(t.Excludes)}, ".git/info/exclude") // a nested repository inherits nothing
		}
		r.git = add(r.git, ".gitignore")
	}
	if t.Agent {
		r.agent = add(add(r.agent, ".geminiignore"), ".iflowignore")
	}
	return r
}

// among is the has of a directory that has been listed.
func among(entries []fs.DirEntry) func(name string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
}

// probe is load for a directory that has not been listed.
func (t Tree) probe(r rules, dir *os.Root) rules {
	return t.load(r, dir, func(name string) bool {
		_, err := dir.Lstat(name)
		return err == nil
	})
}

// readFile returns the whole lines within the first limit bytes of an ignore file, and
// whether it has more. Like git, it finds nothing in a file that is unreadable or a symlink.
func readFile(dir *os.Root, name string, limit int) (_ string, cut bool) {
	if info, err := dir.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", false // it was replaced just now
	}
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if err != nil {
		return "", false
	}
	if cut = len(data) > limit; cut { // half a pattern could ignore more than the whole
		data = data[:bytes.LastIndexByte(data[:limit], '\n')+1]
	}
	return strings.TrimPrefix(string(data), "\uFEFF"), cut
}

// inherited returns the rules that dir gets from the directories above it, and
// whether there is a repository at or above it. Without one it inherits nothing.
func (t Tree) inherited(dir string) (r rules, inRepository bool) {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		return rules{}, true
	}
	parent := filepath.Dir(dir)
	if parent == dir {
		return rules{}, false
	}
	if r, inRepository = t.inherited(parent); !inRepository {
		return rules{}, false
	}
	if root, err := os.OpenRoot(parent + "/."); err == nil {
		defer root.Close()
		r = t.probe(r, root)
	}
	return r.below(filepath.Base(dir)), true
}
