package workspace

import "iflow/internal/host/workspace/stage"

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
