package scan

import (
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
)

// forced is the paths that are saved whatever the ignore files say, with the folders above them.
type forced struct {
	paths map[string]bool
	// tracked has most of them in the form in which they were read, since few are ever asked about.
	tracked []tracked
}

type tracked struct {
	prefix string // the working tree, with a separator
	files  gitdir.Index
	dirs   map[string]bool
}

func (f forced) has(path string) bool {
	return f.paths[path] || slices.ContainsFunc(f.tracked, func(t tracked) bool {
		name, within := strings.CutPrefix(path, t.prefix)
		_, isFile := t.files[filepath.ToSlash(name)]
		return within && (isFile || t.dirs[filepath.ToSlash(name)])
	})
}

// Force has a path saved from now on, even if it is ignored.
func (s *Scanner) Force(path string) {
	for !s.forced.has(path) {
		s.forced.paths[path] = true
		path = filepath.Dir(path)
		s.touch(path)
	}
}

// ForceAll has all that is beneath a path saved too.
func (s *Scanner) ForceAll(path string) {
	s.Force(path)
	s.whole[path], s.stale = true, true
}

// ForceTracked is [Scanner.Force] for each file in the index of a working tree.
func (s *Scanner) ForceTracked(worktree string, index gitdir.Index) {
	t := tracked{prefix: worktree + string(filepath.Separator), files: index, dirs: map[string]bool{}}
	if i := slices.IndexFunc(s.forced.tracked, func(known tracked) bool { return known.prefix == t.prefix }); i >= 0 {
		for name := range index {
			if _, known := s.forced.tracked[i].files[name]; !known {
				s.Force(filepath.Join(worktree, name))
			}
		}
		return
	}
	for name := range index {
		for end := strings.LastIndexByte(name, '/'); end > 0 && !t.dirs[name[:end]]; end = strings.LastIndexByte(name[:end], '/') {
			t.dirs[name[:end]] = true
		}
	}
	if s.forced.tracked, s.stale = append(s.forced.tracked, t), true; len(index) > 0 {
		s.Force(worktree)
	}
}
