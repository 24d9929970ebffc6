package checkpoint

import (
	"context"

	"iflow/internal/host/workspace/store"
)

// The types of this package are released and stay as they are. Those of the store grow.

func each[From, To any](list []From, convert func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func optional[From, To any](value *From, convert func(From) To) *To {
	if value == nil {
		return nil
	}
	return new(convert(*value))
}

func (o Options) inner() store.Options {
	inner := store.Options{History: o.History, Records: o.Records, Folders: o.Folders, MaxFile: o.MaxFile, MaxAge: o.MaxAge, MaxBytes: o.MaxBytes}
	if o.Inspect != nil {
		inner.Inspect = func(ctx context.Context, folders []string) (store.Care, error) {
			care, err := o.Inspect(ctx, folders)
			return store.Care{Hidden: care.Hidden, Obeyed: care.Obeyed}, err
		}
	}
	return inner
}

func (n Note) inner() store.Note {
	return store.Note{Tool: n.Tool, Subject: n.Subject, File: n.File, Call: n.Call, Run: n.Run, Turn: n.Turn, Conversation: n.Conversation, Position: n.Position}
}

func (c Checkpoint) inner() store.Checkpoint {
	return store.Checkpoint{Name: c.Name, Time: c.Time, Note: c.Note.inner(), Commit: c.Commit, Skipped: each(c.Skipped, Omission.inner), Problem: c.Problem}
}

func checkpointOf(c store.Checkpoint) Checkpoint {
	note := Note{Tool: c.Tool, Subject: c.Subject, File: c.File, Call: c.Call, Run: c.Run, Turn: c.Turn, Conversation: c.Conversation, Position: c.Position}
	return Checkpoint{Name: c.Name, Time: c.Time, Note: note, Commit: c.Commit, Skipped: each(c.Skipped, omissionOf), Problem: c.Problem}
}

func (o Omission) inner() store.Omission { return store.Omission(o) }

func omissionOf(o store.Omission) Omission { return Omission(o) }

func (s Scope) inner() store.Scope {
	return store.Scope{Paths: s.Paths, KeepGit: s.KeepGit, Since: optional(s.Since, Checkpoint.inner)}
}

func (c Change) inner() store.Change {
	return store.Change{Action: store.Action(c.Action), Path: c.Path, Conflict: c.Conflict}
}

func (r RefChange) inner() store.RefChange {
	return store.RefChange{Name: r.Name, From: r.From, To: r.To, Conflict: r.Conflict}
}

func planOf(p *store.Plan) *Plan {
	if p == nil {
		return nil
	}
	return &Plan{
		Target:  checkpointOf(p.Target),
		Scope:   Scope{Paths: p.Scope.Paths, KeepGit: p.Scope.KeepGit, Since: optional(p.Scope.Since, checkpointOf)},
		Changes: each(p.Changes, func(c store.Change) Change { return Change{Action(c.Action), c.Path, c.Conflict} }),
		Refs:    each(p.Refs, func(r store.RefChange) RefChange { return RefChange{r.Name, r.From, r.To, r.Conflict} }),
		Kept:    each(append(p.Lost, p.Kept...), omissionOf), GitFiles: p.GitFiles, inner: p,
	}
}
