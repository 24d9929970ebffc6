package stage

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/klauspost/compress/flate"

	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
)

// This file merges a file that both a copy and its folder have changed. That needs the text
// which they last had in common, so a copy keeps its texts in archives, each named by its sum.

const (
	basesPattern = "base-*.zip"
	basesVersion = "1"
)

// saveOriginals keeps the texts of a copy that has just been made.
func (s *Stage) saveOriginals() error {
	return s.saveBases(0, func(p *pair) []string { return keys(p.agreed) })
}

// saveBases writes the archive with some number. Dependencies and git's own files are never merged.
func (s *Stage) saveBases(number int, names func(*pair) []string) (err error) {
	file, err := os.OpenFile(s.path("base-"+strconv.Itoa(number)+".zip"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	defer func() { err = errors.Join(err, archive.SetComment(basesVersion), archive.Close(), file.Close()) }()
	packer, _ := flate.NewWriter(nil, flate.BestSpeed) // that is a valid level
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		packer.Reset(w)
		return packer, nil
	})
	saved := map[string]bool{"": true}
	for _, p := range s.pairs {
		for _, name := range names(p) {
			sum := p.agreed[name].Sum
			if _, inGit := p.locate(name); inGit || saved[sum] || p.isDependency(name) {
				continue
			}
			text, isText := textOf(p.stage.Read(name))
			if saved[sum] = true; !isText {
				continue
			}
			w, err := archive.Create(hex.EncodeToString([]byte(sum)))
			if err != nil {
				return err
			}
			if _, err := w.Write(text); err != nil {
				return err
			}
		}
	}
	return nil
}

func textOf(c tree.Change) (_ []byte, isText bool) {
	if c.Kind != tree.File {
		return nil, false
	}
	content, err := c.Bytes(repo.MaxMerge)
	return content, err == nil && bytes.IndexByte(content, 0) < 0
}

// bases is a copy's archives. One that an earlier release made has none.
type bases []*zip.ReadCloser

func (s *Stage) openBases() (all bases) {
	entries, _ := os.ReadDir(s.dir) // then nothing can be merged
	for _, entry := range entries {
		if ours, _ := filepath.Match(basesPattern, entry.Name()); !ours {
			continue
		}
		if archive, err := zip.OpenReader(s.path(entry.Name())); err == nil {
			all = append(all, archive)
		}
	}
	return all
}

func (all bases) close() {
	for _, archive := range all {
		archive.Close()
	}
}

// text returns the content with some sum.
func (all bases) text(sum string) (_ []byte, found bool) {
	for _, archive := range all {
		file, err := archive.Open(hex.EncodeToString([]byte(sum)))
		if err != nil || archive.Comment != basesVersion {
			continue
		}
		text, err := io.ReadAll(io.LimitReader(file, repo.MaxMerge))
		if has, _ := tree.Text("", 0, text).Sum(); errors.Join(err, file.Close()) == nil && has == sum {
			return text, true
		}
	}
	return nil, false
}

// merging is how the two versions of a file go together.
type merging int

const (
	unmergeable merging = iota
	// marked has git's markers around the lines that both have changed.
	marked
	clean
)

// merge returns the stage's version of a file with the user's changes in it.
func (p *pair) merge(ctx context.Context, name string, all bases) (tree.Change, merging) {
	was, users, agents := p.agreed[name], p.folder.Read(name), p.stage.Read(name)
	if p.obstructed(name) {
		return agents, unmergeable
	} else if !p.altered(p.folder, name, was.Folder) {
		return agents, clean
	}
	base, known := all.text(was.Sum)
	usersText, usersIsText := textOf(users)
	agentsText, agentsIsText := textOf(agents)
	if !known || !usersIsText || !agentsIsText || p.isHidden(name) {
		return agents, unmergeable
	}
	text, err := p.host.MergeText(ctx, string(base), string(usersText), string(agentsText))
	if agents.Perm == was.Stage.Perm {
		agents.Perm = users.Perm
	}
	merged := tree.Text(name, agents.Perm, []byte(text))
	switch {
	case errors.Is(err, repo.ErrConflict):
		return merged, marked
	case err != nil:
		p.care.Tell(strconv.Quote(name) + " cannot be merged: " + err.Error())
		return agents, unmergeable
	}
	return merged, clean
}
