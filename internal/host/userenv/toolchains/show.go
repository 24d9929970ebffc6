package toolchains

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/secrets"
	"iflow/internal/shared/paths"
)

// maxSearched bounds the entries that are searched for secrets in one of the user's
// own folders. What lies beyond them is left out.
const maxSearched = 5000

// Own returns the paths that show one of the user's own folders without its secrets,
// and the programs that its symlinks lead to.
func Own(host Host, dir string) (parts []string) {
	f := newFinder(host)
	if !f.showOwn(dir) {
		return nil
	}
	for _, shown := range f.Shown {
		parts = append(parts, shown.Path)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch way := f.tracer.Trace(path); {
		case way.Links == nil || f.planted(way) || !isProgram(way.Real) || f.secret(filepath.Dir(way.Real), way.Real):
		case f.partly[dir]:
			parts = append(parts, path)
		default: // the first symlink comes with the folder
			target, _ := os.Readlink(path)
			parts = append(parts, paths.From(dir, target))
		}
	}
	return parts
}

// Offerable reports whether the user may be asked to share a path that anyone could
// have named: it is no secret or socket, and holds neither credentials nor the workspace.
func Offerable(host Host, path string) bool { return newFinder(host).offerable(path) }

func (f *finder) offerable(path string) bool {
	path = paths.Real(path)
	parent := filepath.Dir(path)
	if info, err := os.Stat(path); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return false
	}
	// Programs keep logins and histories under names that begin with a dot, and no list has them all.
	if name, _ := filepath.Rel(f.Home, path); strings.HasPrefix(name, ".") && filepath.IsLocal(name) || within(path, filepath.Join(f.Home, "Library")) {
		if _, _, installed := f.installationOf(path); !installed && !within(parent, filepath.Join(f.Home, ".cache")) {
			return false
		}
	}
	return !f.tooMuch(path) && !f.holdsPrivate(path) && !f.secret(filepath.Dir(parent), path) && !f.secret(parent, filepath.Join(path, "file"))
}

// tooMuch reports whether a real path is more than a toolchain could be.
func (f *finder) tooMuch(path string) bool {
	holds := func(other string) bool { return within(other, path) }
	return holds(f.Home) || holds("/tmp") || slices.ContainsFunc(f.Workspace, holds) || within(path, f.Private...)
}

func (f *finder) holdsPrivate(dir string) bool {
	return slices.ContainsFunc(f.Private, func(private string) bool { return within(private, dir) })
}

// showPackage shows a real path without a search for secrets.
func (f *finder) showPackage(path string) bool {
	switch _, err := os.Stat(path); {
	case err != nil || f.tooMuch(path):
		return false
	case f.holdsPrivate(path):
		return f.showOwn(path)
	case !f.visible(path):
		f.Shown = append(f.Shown, Reference{path, f.from})
	}
	return true
}

// showOwn shows a folder of the user's own, less its secrets. A folder that has any is
// shown entry by entry, since a cover would be lost when the secret is next saved.
func (f *finder) showOwn(dir string) bool {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || f.tooMuch(dir) {
		return false
	}
	if f.partly[dir] {
		return true
	}
	s := search{finder: f, top: dir, budget: maxSearched}
	parts, links, whole := s.list(dir)
	if whole {
		parts, links = []string{dir}, nil
	}
	for _, part := range parts {
		f.Shown = append(f.Shown, Reference{part, f.from})
	}
	f.Links, f.partly[dir] = append(f.Links, links...), !whole
	return true
}

// secret judges a path by its name within a folder.
func (f *finder) secret(top, path string) bool {
	return within(path, f.Private...) || secrets.Patterns{Hidden: f.Hidden}.Hide(top, path)
}

type search struct {
	*finder
	top    string
	budget int
}

// list returns the largest parts of a folder that can be shown, and whether that is all of it.
func (s *search) list(dir string) (parts, links []string, whole bool) {
	entries, err := os.ReadDir(dir)
	if s.budget -= len(entries); err != nil || s.budget < 0 && dir != s.top {
		return nil, nil, false
	}
	whole = true
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.Name() == ".git" || s.secret(s.top, path):
			whole = false
		case entry.Type() == fs.ModeSymlink:
			links = append(links, path)
		case entry.Type().IsRegular(), entry.IsDir() && entry.Name() == "node_modules" && !s.holdsPrivate(path):
			parts = append(parts, path)
		case !entry.IsDir(): // a socket, or a FIFO
			whole = false
		default:
			moreParts, moreLinks, all := s.list(path)
			if all {
				moreParts, moreLinks = []string{path}, nil
			}
			parts, links, whole = append(parts, moreParts...), append(links, moreLinks...), whole && all
		}
	}
	return parts, links, whole
}
