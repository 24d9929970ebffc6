package secrets

import (
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/paths"
)

// clockSlack is how far a file system's times may lag behind ours.
const clockSlack = 2 * time.Second

// Watch finds the secrets that are written into a folder after its survey. A new
// entry changes its directory's time, so only directories that have changed are listed.
type Watch struct {
	folder   *survey.Folder
	patterns Patterns
	covered  []string
	dirs     map[string]string // with their paths on the host
	looked   time.Time
	// files are those with a secret's name and no cover, by when they last changed.
	files map[string]time.Time
}

// NewWatch is told the paths that are covered already.
func NewWatch(folder *survey.Folder, patterns Patterns, covered []string) *Watch {
	w := &Watch{folder: folder, patterns: patterns.in(folder.Path), covered: covered, looked: folder.Taken,
		dirs: map[string]string{}, files: map[string]time.Time{}}
	for _, dir := range folder.Dirs {
		w.addDir(dir)
	}
	for _, name := range folder.Files {
		w.addFile(name)
	}
	for name := range w.files { // those that have stayed as the survey found them have had their verdict
		if changed := disk.Changed(folder.Abs(name)); changed.Before(folder.Taken.Add(-clockSlack)) {
			w.files[name] = changed
		}
	}
	return w
}

// addDir passes over installed packages, unless the user's patterns name their folder.
func (w *Watch) addDir(dir string) (added bool) {
	_, couldHold := rules.Secret(dir + "/" + rules.EnvFile)
	named := slices.ContainsFunc(w.patterns.Hidden, func(pattern string) bool { return strings.Contains(pattern, path.Base(dir)) })
	if added = w.dirs[dir] == "" && (couldHold || named) && path.Base(dir) != ".git"; added {
		w.dirs[dir] = w.folder.Abs(dir)
	}
	return added
}

func (w *Watch) addFile(name string) {
	hidden, _ := match(w.patterns.Hidden, name)
	if _, secret := rules.Secret(name); (secret || hidden != "") && w.files[name].IsZero() && !paths.WithinAny(w.folder.Abs(name), w.covered) {
		w.files[name] = time.Time{}
	}
}

// changedSince forgets the directories that have gone. It precedes and follows each call, so the work is shared out.
func (w *Watch) changedSince(since time.Time) (changed []string) {
	const share = 200
	dirs := slices.Collect(maps.Keys(w.dirs))
	times := make([]time.Time, len(dirs))
	var looking errgroup.Group
	looking.SetLimit(runtime.GOMAXPROCS(0))
	for start := 0; start < len(dirs); start += share {
		looking.Go(func() error {
			for i := start; i < min(start+share, len(dirs)); i++ {
				times[i] = disk.Changed(w.dirs[dirs[i]])
			}
			return nil
		})
	}
	_ = looking.Wait() // none fails
	for i, dir := range dirs {
		if times[i].IsZero() {
			delete(w.dirs, dir)
		} else if !times[i].Before(since) {
			changed = append(changed, dir)
		}
	}
	return changed
}

// Written returns the paths of the secrets that would be covered now, and have been written
// since the last call.
func (w *Watch) Written() (found []string) {
	since := w.looked.Add(-clockSlack)
	w.looked = time.Now()
	changed := w.changedSince(since)
	for i := 0; i < len(changed); i++ {
		entries, _ := os.ReadDir(w.folder.Abs(changed[i])) // then the sandbox cannot list it either
		for _, entry := range entries {
			if name := path.Join(changed[i], entry.Name()); !entry.IsDir() {
				w.addFile(name)
			} else if w.addDir(name) {
				changed = append(changed, name)
			}
		}
	}
	written := &survey.Folder{Path: w.folder.Path, Gits: w.folder.Gits}
	for name, before := range w.files {
		if w.files[name] = disk.Changed(w.folder.Abs(name)); !w.files[name].Equal(before) {
			written.Files = append(written.Files, name)
		}
	}
	for _, cover := range Find(written, w.patterns, nil).Covers {
		found = append(found, w.folder.Abs(cover.Name))
	}
	return found
}
