package workspace

import (
	"path/filepath"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/store"
)

// CopyID returns the ID of the copy that is worked on, if there is one.
func (w *Workspace) CopyID() string {
	if s := w.stage.Load(); s != nil && w.Kind() == Copy {
		return s.ID()
	}
	return ""
}

// LabelCopy says what the copy is for, if the workspace is one.
func (w *Workspace) LabelCopy(label stage.Label) {
	if w.CopyID() == "" {
		return
	}
	if err := w.stage.Load().Relabel(label); err != nil {
		w.Notices.Warn("the copy's record cannot be saved: " + err.Error())
	}
}

// nameOriginals takes the stage's path out of what a copy has changed beyond its first folder.
// The refs of a linked worktree's repository are the project's own, and need no path.
func (w *Workspace) nameOriginals(found *store.Changes) {
	place := w.Place()
	var pairs []string
	for _, folder := range place.Folders {
		pairs = append(pairs, filepath.ToSlash(place.Copy(folder)), filepath.ToSlash(folder))
	}
	original := strings.NewReplacer(pairs...).Replace
	for _, files := range [][]store.FileChange{found.Files, found.Git} {
		for i, file := range files {
			files[i].Path, files[i].Ignored = original(file.Path), original(file.Ignored)
		}
	}
	repo, inRepo := gitdir.OwnedBy(w.Folders[0])
	for i, ref := range found.Refs {
		found.Refs[i].Name = original(ref.Name)
		if name, dir, _ := strings.Cut(found.Refs[i].Name, " in "); inRepo && (dir == filepath.ToSlash(repo.Dir) || dir == filepath.ToSlash(repo.Common)) {
			found.Refs[i].Name = name
		}
	}
}
