package stage

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/gofrs/flock"

	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/host/workspace/store"
)

// Diff writes how the work differs from the folders. It shows nothing of the user's secrets.
func (w *Work) Diff(ctx context.Context, care Care, out io.Writer) error {
	if w.stage != "" {
		s, err := w.shelf.load(w.stage, flock.New(w.stage+".lock")) // it only reads, so a run may go on
		if err == nil {
			err = s.reopen(care)
		}
		if err != nil {
			return err
		}
		defer s.Release()
		if err := s.diff(ctx, out); err != nil {
			return err
		}
	}
	return w.Held.diff(ctx, out, care.Hidden)
}

func (s *Stage) diff(ctx context.Context, w io.Writer) error {
	for _, p := range s.pairs {
		if err := p.scanBoth(ctx, true, true); err != nil {
			return err
		}
		for _, name := range p.unlanded() {
			users := p.folder.Read(name)
			if p.isHidden(name) {
				users = tree.Change{Name: name}
			}
			text := diff(users, p.stage.Read(name))
			if _, inGit := p.locate(name); inGit && s.record.Use == Copy {
				continue
			} else if inGit {
				text = fmt.Sprintf("# %q has other refs, settings or staged files\n", name)
			}
			if _, err := io.WriteString(w, text); err != nil {
				return err
			}
		}
	}
	return nil
}

func diff(before, after tree.Change) string {
	const maxText = 8 << 20
	side := func(c tree.Change) store.Version {
		content, err := c.Bytes(maxText)
		v := store.Version{Text: string(content), Binary: err != nil || bytes.ContainsRune(content, 0)}
		switch c.Kind {
		case tree.File:
			v.Mode = fmt.Sprintf("100%03o", c.Perm)
		case tree.Link:
			v.Mode = "120000"
		}
		return v
	}
	return store.FileDiff(after.Name, side(before), side(after))
}
