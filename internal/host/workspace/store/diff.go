package store

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/aymanbagabas/go-udiff"

	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
)

// Diff writes a unified diff of the files from a checkpoint to another, or with nil,
// to the present. The text is not safe to show as it is.
func (s *Store) Diff(ctx context.Context, w io.Writer, from Checkpoint, to *Checkpoint) error {
	// A reader that is slow must not keep runs out of the store.
	var diffs []string
	err := s.locked(ctx, func() error {
		before, err := s.stateOf(from)
		if err != nil {
			return err
		}
		var after state
		if to != nil {
			after, err = s.stateOf(*to)
		} else {
			defer s.lookAfresh(before)()
			s.dropLostRoots(before)
			if err = s.cover(before); err == nil {
				after, err = s.present(ctx)
			}
		}
		if err != nil {
			return err
		}
		c := &comparison{Store: s, scope: Scope{KeepGit: true}}
		if err := c.states(before, after); err != nil {
			return err
		}
		for _, st := range c.steps {
			diff, err := s.diff(st)
			if err != nil {
				return err
			}
			diffs = append(diffs, diff)
		}
		return ctx.Err()
	})
	for _, diff := range diffs {
		if err == nil {
			_, err = io.WriteString(w, diff)
		}
	}
	return err
}

func (s *Store) diff(st step) (string, error) {
	var versions [2]Version
	for i, n := range []tree.Node{st.from, st.to} {
		if versions[i].Mode = gitMode(n); st.from.Hash != st.to.Hash {
			text, isText, err := s.text(n, objects.Large)
			if err != nil {
				return "", err
			}
			versions[i].Text, versions[i].Binary = text, !isText
		}
	}
	return FileDiff(s.relative(s.absolute(st.root, st.name)), versions[0], versions[1]), nil
}

// Version is one side of a [FileDiff].
type Version struct {
	// Mode is as git writes it, or empty where there is no file.
	Mode, Text string
	Binary     bool
}

// FileDiff returns the change of one file, in the form that git uses.
func FileDiff(name string, before, after Version) string {
	labels := [2]string{quote("a/" + name), quote("b/" + name)}
	header := fmt.Sprintf("diff --git %s %s\n", labels[0], labels[1])
	switch {
	case before.Mode == "" && after.Mode == "":
		return ""
	case before.Mode == "":
		header, labels[0] = header+"new file mode "+after.Mode+"\n", "/dev/null"
	case after.Mode == "":
		header, labels[1] = header+"deleted file mode "+before.Mode+"\n", "/dev/null"
	case before.Mode != after.Mode:
		header += fmt.Sprintf("old mode %s\nnew mode %s\n", before.Mode, after.Mode)
	}
	if before.Binary || after.Binary {
		return header + fmt.Sprintf("Binary files %s and %s differ\n", labels[0], labels[1])
	}
	return header + udiff.Unified(labels[0], labels[1], before.Text, after.Text)
}

func gitMode(n tree.Node) string {
	switch n.Kind {
	case tree.File:
		return fmt.Sprintf("100%03o", n.Perm)
	case tree.Symlink:
		return "120000"
	}
	return ""
}

// text returns a node's content, unless it is binary or longer than limit.
func (s *Store) text(n tree.Node, limit int64) (text string, ok bool, err error) {
	if gitMode(n) == "" {
		return "", true, nil
	}
	content, ok, err := s.content(n, limit)
	if !ok || bytes.ContainsRune(content, 0) {
		return "", false, err
	}
	return string(content), true, nil
}

// content returns that of a file or symlink, unless it is longer than limit.
func (s *Store) content(n tree.Node, limit int64) (content []byte, ok bool, err error) {
	if size, err := tree.Size(s.db, n); err != nil || size > limit {
		return nil, false, err
	}
	var buffer bytes.Buffer
	err = tree.Copy(s.db, &buffer, n)
	return buffer.Bytes(), err == nil, err
}
