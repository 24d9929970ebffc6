package secrets

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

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
	dirs     map[string]bool
	looked   time.Time
	// files are those with a secret's name and no cover, by when they last changed.
	files map[string]time.Time
}

// NewWatch is told the paths that are covered already.
func NewWatch(folder *survey.Folder, patterns Patterns, covered []string) *Watch {
	w := &Watch{folder: folder, patterns: patterns.in(folder.Path), covered: covered, looked: folder.Taken,
		dirs: map[string]bool{}, files: map[string]time.Time{}}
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
	if added = !w.dirs[dir] && (couldHold || named) && path.Base(dir) != ".git"; added {
		w.dirs[dir] = true
	}
	return added
}

func (w *Watch) addFile(name string) {
	hidden, _ := match(w.patterns.Hidden, name)
	if _, secret := rules.Secret(name); (secret || hidden != "") && w.files[name].IsZero() && !paths.WithinAny(w.folder.Abs(name), w.covered) {
		w.files[name] = time.Time{}
	}
}

// Written returns the paths of the secrets that would be covered now, and have been written
// since the last call.
func (w *Watch) Written() (found []string) {
	since := w.looked.Add(-clockSlack)
	w.looked = time.Now()
	changed := slices.DeleteFunc(slices.Collect(maps.Keys(w.dirs)), func(dir string) bool {
		at := disk.Changed(w.folder.Abs(dir))
		if at.IsZero() {
			delete(w.dirs, dir)
		}
		return at.Before(since)
	})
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
