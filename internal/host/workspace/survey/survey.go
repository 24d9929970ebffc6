// Package survey lists a workspace folder, by name only, which is fast enough
// to do at every start. Secrets, protected paths and the exit report all begin
// from a survey.
package survey

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"iflow/internal/shared/hint"
)

// maxFiles is well above the largest monorepos with their dependencies installed.
const maxFiles = 5_000_000

// Folder is what a folder held at one moment. Its lists are of slash-separated
// paths relative to Path.
type Folder struct {
	Path  string
	Taken time.Time
	// Files is all that is not a directory, outside any ".git", in no order.
	Files []string
	// Dirs is the directories that were listed, with "." among them.
	Dirs []string
	// Gits is each entry named ".git", and each directory that git would take
	// for a bare repository.
	Gits []string
	// Sockets and Links are those of Files that are sockets and symlinks.
	Sockets, Links []string
	// Closed is the directories that could not be listed.
	Closed []string
}

// Abs turns an entry of one of the lists into a host path.
func (f *Folder) Abs(name string) string {
	return filepath.Join(f.Path, filepath.FromSlash(name))
}

// Take surveys the folder at an absolute path. It follows no symlinks.
func Take(dir string) (*Folder, error) {
	return take(dir, ".", false)
}

var underWay singleflight.Group

// Join is [Take], but may share a survey that has already begun.
func Join(dir string) (*Folder, error) {
	shared, err, _ := underWay.Do(dir, func() (any, error) { return Take(dir) })
	if err != nil {
		return nil, err
	}
	return new(*shared.(*Folder)), nil
}

// Inside surveys an entry of Gits, leaving nothing out.
func (f *Folder) Inside(git string) (*Folder, error) { return take(f.Path, git, true) }

// Around is [Take] without some of the folders in it.
func Around(dir string, without []string) (*Folder, error) { return take(dir, ".", false, without...) }

func take(dir, start string, intoGits bool, without ...string) (*Folder, error) {
	w := &walk{folder: &Folder{Path: dir, Taken: time.Now()}, intoGits: intoGits, without: without}
	w.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	w.group.Go(func() error { return w.list(start) })
	if err := w.group.Wait(); err != nil {
		return nil, err
	}
	slices.Sort(w.folder.Gits)
	slices.Sort(w.folder.Closed)
	return w.folder, nil
}

type walk struct {
	intoGits bool
	without  []string
	group    errgroup.Group

	mu     sync.Mutex
	folder *Folder
}

func (w *walk) list(dir string) error {
	path := w.folder.Abs(dir)
	if slices.Contains(w.without, path) {
		return nil
	}
	entries, err := os.ReadDir(path)
	switch {
	case err != nil && dir == ".":
		return err
	case err != nil && !os.IsNotExist(err):
		return w.add(&w.folder.Closed, dir)
	}

	var files, gits, sockets, links []string
	if IsGitDir(entries) {
		gits = append(gits, dir)
	}
	for _, entry := range entries {
		name := entry.Name()
		if dir != "." {
			name = dir + "/" + name
		}
		switch {
		case !w.intoGits && strings.EqualFold(entry.Name(), ".git"): // macOS and Windows ignore case
			gits = append(gits, name)
		case entry.Type() == fs.ModeSocket:
			files, sockets = append(files, name), append(sockets, name)
		case entry.Type() == fs.ModeSymlink:
			files, links = append(files, name), append(links, name)
		case !entry.IsDir():
			files = append(files, name)
		case !w.group.TryGo(func() error { return w.list(name) }):
			if err := w.list(name); err != nil {
				return err
			}
		}
	}
	return errors.Join(w.add(&w.folder.Dirs, dir), w.add(&w.folder.Gits, gits...), w.add(&w.folder.Sockets, sockets...),
		w.add(&w.folder.Links, links...), w.add(&w.folder.Files, files...))
}

func (w *walk) add(list *[]string, names ...string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if *list = append(*list, names...); len(*list) > maxFiles {
		return hint.Errorf("workspace %q holds more than %d files", w.folder.Path, maxFiles).Try("start iflow in a subfolder")
	}
	return nil
}

// IsGitDir reports whether git would take a directory with these entries for a
// repository of its own.
func IsGitDir(entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
	}
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}
