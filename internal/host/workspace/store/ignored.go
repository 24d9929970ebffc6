package store

// This file says which changed files git will not show.

import (
	"os"
	"path"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/ignore"
)

// markIgnored finds the files that git will not show, by the ignore files as they now are.
func (s *Store) markIgnored(files []FileChange) {
	roots := map[string]*ignorer{}
	for i, change := range files {
		if roots[change.at.root] == nil {
			roots[change.at.root] = newIgnorer(s.locate(change.at.root).Path())
			defer roots[change.at.root].close()
		}
		if part := roots[change.at.root].part(change.at.name, strings.HasSuffix(change.Path, "/")); part == change.at.name {
			files[i].Ignored = change.Path
		} else if part != "" {
			files[i].Ignored = s.label(change.at.root, part) + "/"
		}
	}
}

// ignorer answers for many paths of one folder, and reads each ignore file once.
type ignorer struct {
	dir     string
	root    *os.Root // nil if the folder has gone
	scopes  map[string]ignore.Scope
	tracked gitdir.Index
}

func newIgnorer(dir string) *ignorer {
	root, _ := os.OpenRoot(dir)
	return &ignorer{dir: dir, root: root, scopes: map[string]ignore.Scope{}}
}

func (g *ignorer) close() {
	if g.root != nil {
		g.root.Close()
	}
}

func (g *ignorer) scope(dir string) ignore.Scope {
	scope, known := g.scopes[dir]
	if known {
		return scope
	}
	if dir == top {
		scope = ignore.Tree{Root: g.root, Git: true}.Top()
	} else {
		scope = g.scope(path.Dir(dir)).Below(path.Base(dir))
	}
	if opened, err := g.root.OpenRoot(dir + "/."); err == nil {
		_, scope, _ = scope.Read(opened)
		opened.Close()
	}
	g.scopes[dir] = scope
	return scope
}

// part returns the outermost part of a path that is ignored, unless git tracks the path.
func (g *ignorer) part(name string, isDir bool) (part string) {
	for at := name; at != top && g.root != nil; at = path.Dir(at) {
		if base := path.Base(at); base != ".git" && g.scope(path.Dir(at)).Ignores(base, isDir || at != name) {
			part = at
		}
	}
	if part != "" && g.tracked == nil {
		if repo, ok := gitdir.Open(g.dir + "/.git"); ok {
			g.tracked, _ = repo.ReadIndex() // then nothing counts as tracked
		}
	}
	if _, tracked := g.tracked[name]; tracked {
		return ""
	}
	return part
}
