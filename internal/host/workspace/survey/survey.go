// Package survey lists a workspace folder, by name only, which is fast enough
// to do at every start. Secrets, protected paths and the exit report all begin
// from a survey.
package survey

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"iflow/internal/host/disk"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/watch"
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

	listings map[string]*listing // by the names of Dirs
}

// listing is what one directory adds to the lists.
type listing struct {
	// stamp is the directory's, if that vouches for its entries.
	stamp                             disk.Stamp
	files, dirs, gits, sockets, links []string
}

// Abs turns an entry of one of the lists into a host path.
func (f *Folder) Abs(name string) string {
	return filepath.Join(f.Path, filepath.FromSlash(name))
}

// Names returns those in a directory, by its host path, if its present stamp shows that the survey has them right.
func (f *Folder) Names(dir string, now disk.Stamp) (names []string, known bool) {
	name, within := strings.CutPrefix(dir, f.Path+string(filepath.Separator))
	name = filepath.ToSlash(name)
	l := f.listings[name]
	if !within || l == nil || l.stamp != now || now == (disk.Stamp{}) {
		return nil, false
	}
	names = make([]string, 0, len(l.files)+len(l.dirs))
	for _, list := range [][]string{l.files, l.dirs, l.gits} {
		for _, entry := range list {
			if entry != name { // as a bare repository's is
				names = append(names, entry[len(name)+1:])
			}
		}
	}
	return names, true
}

// Take surveys the folder at an absolute path. It follows no symlinks.
func Take(dir string) (*Folder, error) { return take(dir, ".", &walk{}) }

// Again is [Take] for a folder that has been surveyed. It lists only the directories that may have changed.
func (f *Folder) Again() (*Folder, error) { return take(f.Path, ".", &walk{earlier: f.listings}) }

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
func (f *Folder) Inside(git string) (*Folder, error) {
	return take(f.Path, git, &walk{intoGits: true})
}

// Around is [Take] without some of the folders in it.
func Around(dir string, without []string) (*Folder, error) {
	return take(dir, ".", &walk{without: without})
}

func take(dir, start string, w *walk) (*Folder, error) {
	w.folder = &Folder{Path: dir, Taken: time.Now(), listings: make(map[string]*listing, len(w.earlier))}
	w.local = localDevice(dir)
	w.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	w.group.Go(func() error { return w.visit(start) })
	if err := w.group.Wait(); err != nil {
		return nil, err
	}
	f := w.folder
	f.Files = slices.Grow(f.Files, w.files)
	for name, l := range f.listings {
		f.Dirs, f.Files, f.Gits = append(f.Dirs, name), append(f.Files, l.files...), append(f.Gits, l.gits...)
		f.Sockets, f.Links = append(f.Sockets, l.sockets...), append(f.Links, l.links...)
	}
	for _, list := range [][]string{f.Gits, f.Sockets, f.Links, f.Closed} {
		slices.Sort(list)
	}
	return f, nil
}

// localDevice returns that of a folder, if directories' stamps there vouch for their entries.
func localDevice(dir string) uint64 {
	root, err := os.OpenRoot(dir + "/.")
	if err != nil {
		return 0
	}
	defer root.Close()
	if info, err := root.Stat("."); err == nil && watch.Local(root) {
		return disk.IDOf(info).Device
	}
	return 0
}

type walk struct {
	intoGits bool
	without  []string
	earlier  map[string]*listing
	local    uint64
	group    errgroup.Group

	mu     sync.Mutex
	folder *Folder
	files  int
}

func (w *walk) visit(dir string) error {
	path := w.folder.Abs(dir)
	if slices.Contains(w.without, path) {
		return nil
	}
	l, err := w.list(dir, path)
	if err != nil && dir == "." {
		return err
	} else if os.IsNotExist(err) {
		l = &listing{}
	}
	if err := w.add(dir, l); err != nil || l == nil {
		return err
	}
	for _, name := range l.dirs {
		if !w.group.TryGo(func() error { return w.visit(name) }) {
			if err := w.visit(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walk) list(dir, path string) (*listing, error) {
	if l := w.earlier[dir]; l != nil && l.stamp != (disk.Stamp{}) {
		if info, err := os.Lstat(path); err == nil && disk.StampOf(info) == l.stamp {
			return l, nil
		}
	}
	opened, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	info, err := opened.Stat() // first, so that a name that comes meanwhile makes it stale
	if err != nil {
		return nil, err
	}
	entries, err := opened.ReadDir(-1)
	if err != nil {
		return nil, err
	}
	l := w.sort(dir, entries)
	if stamp := disk.StampOf(info); w.local != 0 && stamp.ID.Device == w.local && stamp.Settled(w.folder.Taken) {
		l.stamp = stamp
	}
	return l, nil
}

func (w *walk) sort(dir string, entries []fs.DirEntry) *listing {
	l := &listing{files: make([]string, 0, len(entries))}
	if IsGitDir(entries) {
		l.gits = append(l.gits, dir)
	}
	for _, entry := range entries {
		name := entry.Name()
		if dir != "." {
			name = dir + "/" + name
		}
		switch {
		case !w.intoGits && strings.EqualFold(entry.Name(), ".git"): // macOS and Windows ignore case
			l.gits = append(l.gits, name)
		case entry.IsDir():
			l.dirs = append(l.dirs, name)
		case entry.Type() == fs.ModeSocket:
			l.files, l.sockets = append(l.files, name), append(l.sockets, name)
		case entry.Type() == fs.ModeSymlink:
			l.files, l.links = append(l.files, name), append(l.links, name)
		default:
			l.files = append(l.files, name)
		}
	}
	return l
}

// add takes a directory without a listing for closed.
func (w *walk) add(dir string, l *listing) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if l == nil {
		w.folder.Closed = append(w.folder.Closed, dir)
		return nil
	}
	w.folder.listings[dir] = l
	if w.files += len(l.files); max(w.files, len(w.folder.listings)+len(w.folder.Closed)) > maxFiles {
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
