package mirror

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// changes returns the names that are not as they last crossed, in the order in which they are
// to be sent. Those of folders end in a slash. Unless it is to look at every file, it goes by
// the watcher, which misses a write through a hard link elsewhere or to a file in memory.
func (f *Folder) changes(everyFile bool) (names []string, err error) {
	suspects := map[string]bool{}
	for _, name := range slices.AppendSeq(f.unsent, maps.Keys(f.sums)) {
		suspects[name] = true
	}
	complete := f.watcher.Drain(func(dir, name string) {
		if name != "" { // a folder's own change shows in the one above it
			suspects[path.Join(dir, name)] = true
		}
	})
	s := scan{Folder: f, seen: map[string]bool{}, closed: map[string]bool{}}
	if f.unsent = nil; everyFile || !complete || !f.watched {
		f.watched, suspects = true, map[string]bool{".": true}
		err = s.descend(f.root, ".", ".")
	}
	for name := range suspects {
		if err == nil && name != "." && !within(path.Dir(name), suspects) && !within(name, f.left) && f.inFolders(name) {
			if info, absent := f.root.Lstat(name); absent == nil {
				err = s.visit(f.root, name, name, info)
			} else if os.IsPermission(absent) {
				s.closed[name] = true
			}
		}
	}
	if err != nil {
		return nil, err
	}
	// What is in a folder goes before it does, and a commit arrives before the ref to it.
	gone := s.gone(suspects)
	slices.SortFunc(gone, func(a, b string) int { return strings.Compare(b, a) })
	slices.Sort(s.objects)
	slices.Sort(s.changed)
	return slices.Concat(gone, s.objects, s.changed), nil
}

// scan is one look at a folder.
type scan struct {
	*Folder
	seen             map[string]bool
	changed, objects []string
	// closed are the folders that cannot be listed. What they held has not gone.
	closed map[string]bool
}

// gone returns what has crossed, and was not seen at or beneath the names that were looked at.
func (s *scan) gone(looked map[string]bool) (gone []string) {
	candidates := maps.Keys(looked)
	for name := range looked {
		if name == "." || s.known[name].mode.IsDir() {
			candidates = maps.Keys(s.known)
		}
	}
	for name := range candidates {
		if _, known := s.known[name]; known && !s.seen[name] && within(name, looked) && !within(name, s.closed) {
			gone = append(gone, name)
		}
	}
	return gone
}

// visit takes in an entry, which parent calls base, and all that is beneath it.
func (s *scan) visit(parent *os.Root, base, name string, info fs.FileInfo) error {
	now := stateOf(info)
	was, known := s.known[name]
	if now.mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 || s.left[name] {
		return nil
	}
	if !known && s.Stays != nil && s.Stays(name, info.IsDir()) {
		s.left[name] = true
		return nil
	}
	if s.seen[name] = true; len(s.seen) > maxFiles {
		return fmt.Errorf("%w: there are more than %d files", ErrTooLarge, maxFiles)
	}
	listed := name
	if info.IsDir() {
		listed += "/"
	}
	switch changed := !known || now != was || s.rewritten(name, now); {
	case changed && strings.Contains("/"+listed, "/.git/objects/"):
		s.objects = append(s.objects, listed)
	case changed:
		s.changed = append(s.changed, listed)
	}
	if info.IsDir() {
		return s.descend(parent, base, name)
	}
	return nil
}

func (s *scan) descend(parent *os.Root, base, name string) error {
	dir, err := parent.OpenRoot(base + "/.") // which does not block if it has just become a pipe
	var entries []fs.FileInfo
	if err == nil {
		defer dir.Close()
		s.watched = s.watched && s.watcher.Add(dir, name) // first, so that nothing falls between
		entries, err = list(dir)
	}
	if err != nil || strings.Count(name, "/") >= maxDepth {
		s.closed[name] = true
		return nil
	}
	for _, info := range entries {
		if err := s.visit(dir, info.Name(), path.Join(name, info.Name()), info); err != nil {
			return err
		}
	}
	return nil
}

func list(dir *os.Root) ([]fs.FileInfo, error) {
	file, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdir(-1)
}
