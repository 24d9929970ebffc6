package workspace

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"iflow/internal/host/workspace/audit"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/store"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/paths"
)

// Changes is what a task has done to a workspace. Paths in the first folder are
// relative, and that of a folder ends in a slash. No list is nil.
type Changes struct {
	Workspace Kind          `json:"workspace"`
	Files     audit.Changes `json:"files"`
	// Ignored is the changes that git will not show.
	Ignored Ignored           `json:"ignored"`
	Refs    []store.RefChange `json:"refs"`
	// Git is the other parts of repositories that changed, and whole repositories.
	Git []string `json:"git"`
	// Uncertain is those of the paths that changed between calls, beside a background job or a server.
	Uncertain      []string         `json:"uncertain"`
	CannotBeUndone []store.Omission `json:"cannotBeUndone"`
	Quarantined    []audit.Finding  `json:"quarantined"`
	// Refused did not land from a stage, Unlanded is still in it, and Discarded was thrown away with it.
	Refused   []stage.Refused `json:"refused"`
	Unlanded  []string        `json:"unlanded"`
	Discarded []string        `json:"discarded"`
	// Work, if set, is the ID under which "iflow changes" has some of that.
	Work string `json:"work,omitempty"`
	// Copy is its ID if all of the work is in a copy.
	Copy string `json:"-"`
	// Checkpoint, if set, is the workspace before the task.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Undo is the command that would take the task back, if there is anything to take.
	Undo string `json:"undo,omitempty"`
}

// Ignored is changes to paths that git ignores.
type Ignored struct {
	Added    []string `json:"added"`
	Modified []string `json:"modified"`
	Deleted  []string `json:"deleted"`

	folders map[string]string // the outermost ignored part of each path
}

// Count returns the number of paths.
func (i Ignored) Count() int { return len(i.Added) + len(i.Modified) + len(i.Deleted) }

// Shown shortens one of the lists: many paths in one ignored folder become the folder.
func (i Ignored) Shown(names []string) (shown []string) {
	const few = 3
	counts := map[string]int{}
	for _, name := range names {
		counts[i.folders[name]]++
	}
	for _, name := range names {
		if folder := i.folders[name]; counts[folder] > few {
			name = folder + " (" + strconv.Itoa(counts[folder]) + " files)"
		}
		shown = append(shown, name)
	}
	return slices.Compact(shown)
}

// SoFar returns the changes of the steps that have ended.
func (w *Workspace) SoFar(ctx context.Context) Changes {
	w.owner.Lock()
	defer w.owner.Unlock()
	changes := w.changes(ctx)
	if s := w.stage.Load(); s != nil {
		changes.Refused, changes.CannotBeUndone = s.Refused(), append(changes.CannotBeUndone, s.Settings()...)
	}
	return changes
}

// changes goes by the checkpoints. Without them, it goes by the files' times.
func (w *Workspace) changes(ctx context.Context) Changes {
	c := Changes{
		Files:   audit.Changes{Added: []string{}, Modified: []string{}, Deleted: []string{}, RunOnHost: []string{}},
		Ignored: Ignored{[]string{}, []string{}, []string{}, map[string]string{}},
		Refs:    []store.RefChange{}, Git: []string{}, Uncertain: []string{}, CannotBeUndone: []store.Omission{},
		Quarantined: append([]audit.Finding{}, w.quarantined...),
		Workspace:   w.Kind(), Refused: []stage.Refused{}, Unlanded: []string{}, Discarded: []string{},
	}
	first := w.first.Load()
	if first == nil {
		if c.Files = w.changesByTime(); c.Files.Count() > 0 && !w.Config.Records.Checkpoints && w.Kind() != Copy {
			c.CannotBeUndone = append(c.CannotBeUndone, store.Omission{Path: "./", Why: "checkpoints are off"})
		}
		return c
	}
	found, err := w.Store.Changes(ctx, w.run)
	if err != nil {
		w.Notices.Warn("the checkpoints cannot be compared, so the report goes by the files' times: " + err.Error())
	}
	if err != nil || w.owner.unsaved != nil {
		c.Files, found = w.changesByTime(), &store.Changes{Lost: found.Lost}
		found.Undoable = c.Files.Count() > 0
	}
	if w.Kind() == Copy {
		w.nameOriginals(found)
	}
	c.add(found, w.Folders[0])
	if w.Kind() == Copy { // iflow undo does not reach a copy
		c.CannotBeUndone = c.CannotBeUndone[:0]
		return c
	}
	if c.Checkpoint = first.Name; found.Undoable && found.Back > 0 {
		c.Undo = "iflow undo --run " + strconv.Itoa(found.Back)
	} else if found.Undoable {
		c.Undo = "iflow undo"
	}
	return c
}

func (w *Workspace) changesByTime() audit.Changes {
	switch w.Kind() {
	case ThrowAway:
		return audit.Compare(nil, nil)
	case Staged, Copy: // which have no audit to take the surveys
		if w.before != nil {
			w.after = w.surveyAll()
		}
	}
	return audit.Compare(w.before, w.after)
}

// Surveyed returns one of the folders as it was when the first sandbox started, or nil if none has.
func (w *Workspace) Surveyed(dir string) *survey.Folder {
	for _, folder := range w.before {
		if folder.Path == w.Saved(dir) {
			return folder
		}
	}
	return nil
}

// surveyAll lists the folders that the report is about.
func (w *Workspace) surveyAll() (all []*survey.Folder) {
	for _, dir := range w.Folders {
		if folder, err := survey.Take(w.Saved(dir)); err == nil {
			all = append(all, folder)
		}
	}
	return all
}

// Saved returns the path under which the checkpoints know one of the folders' paths.
func (w *Workspace) Saved(path string) string {
	if w.Kind() == Copy {
		return w.Place().Copy(path)
	}
	return w.Place().Original(path)
}

func (c *Changes) add(found *store.Changes, project string) {
	for _, file := range found.Files {
		lists := map[store.Action]*[]string{store.Create: &c.Files.Added, store.Replace: &c.Files.Modified, store.Delete: &c.Files.Deleted}
		if file.Ignored != "" {
			lists = map[store.Action]*[]string{store.Create: &c.Ignored.Added, store.Replace: &c.Ignored.Modified, store.Delete: &c.Ignored.Deleted}
			c.Ignored.folders[file.Path] = file.Ignored
		}
		*lists[file.Action] = append(*lists[file.Action], file.Path)
		if file.Action != store.Delete && rules.RunByHost(file.Path) && !strings.HasSuffix(file.Path, "/") {
			c.Files.RunOnHost = append(c.Files.RunOnHost, file.Path)
		}
	}
	for _, part := range found.Git {
		c.Git = append(c.Git, part.Path)
		// "git rebase --continue" runs the exec lines of an unfinished rebase.
		if todo := path.Join(part.Path, "git-rebase-todo"); path.Base(part.Path) == "rebase-merge" {
			if _, err := os.Lstat(paths.From(project, filepath.FromSlash(todo))); err == nil {
				c.Files.RunOnHost = append(c.Files.RunOnHost, todo)
			}
		}
	}
	for _, change := range slices.Concat(found.Files, found.Git) {
		if change.Uncertain {
			c.Uncertain = append(c.Uncertain, change.Path)
		}
	}
	for _, ref := range found.Refs {
		if ref.Uncertain {
			c.Uncertain = append(c.Uncertain, ref.Name)
		}
	}
	c.Refs, c.CannotBeUndone = append(c.Refs, found.Refs...), append(c.CannotBeUndone, found.Lost...)
}
