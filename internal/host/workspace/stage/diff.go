package stage

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"

	"github.com/gofrs/flock"

	"iflow/internal/host/workspace/stage/internal/names"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/ignore"
)

// Diff writes how the work differs from the folders, once a copy's has been merged with them. It shows nothing of the user's secrets.
func (w *Work) Diff(ctx context.Context, care Care, out io.Writer) error {
	if w.stage != "" {
		s, err := w.look(care)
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

// look opens the stage to be read, so a run may go on in it. The caller must release it.
func (w *Work) look(care Care) (*Stage, error) {
	s, err := w.shelf.load(w.stage, flock.New(w.stage+".lock"))
	if err != nil {
		return nil, err
	}
	s.sameProject = w.sameProject
	return s, s.reopen(care)
}

// Tally is what the runs on a copy have changed.
type Tally struct {
	// Files lacks those that git ignores. Ignored is set if there are any.
	Files              []string
	Ignored, Committed bool
}

// Changed compares a copy with how it was made.
func (w *Work) Changed(ctx context.Context) (tally Tally, err error) {
	s, err := w.look(Care{Tell: func(string) {}})
	if err != nil {
		return tally, err
	}
	defer s.Release()
	git, err := s.scanCopy(ctx)
	for _, p := range s.pairs {
		for name, ignored := range p.touched() {
			if ignored {
				tally.Ignored = true
			} else {
				tally.Files = append(tally.Files, s.Short(p.folder.Abs(name)))
			}
		}
	}
	tally.Committed = git != nil && git.Moved(git.Start)
	return tally, err
}

// touched returns the files that the sandbox has changed, and whether git ignores each.
func (p *pair) touched() map[string]bool {
	// The copy's own rules count, and the folder's, which take in those above it.
	inCopy, inFolder := ignore.Tree{Root: p.stage.Root(), Git: true}, ignore.Tree{Root: p.folder.Root(), Git: true}
	files := map[string]bool{}
	for name := range p.pending {
		was := p.agreed[name].Stage
		if (isFile(was) || isFile(p.stage.At(name))) && !names.Git(name) && !tree.IsDraft(name) && p.altered(p.stage, name, was) {
			files[name] = p.isDependency(name) || inFolder.Ignores(name, false) || inCopy.Ignores(name, false)
		}
	}
	return files
}

func (s *Stage) diff(ctx context.Context, w io.Writer) error {
	git, err := s.scanCopy(ctx)
	if err != nil {
		return err
	}
	earlier, err := s.loadApplied()
	if err == nil {
		_, err = s.countApplied(ctx, earlier, git)
	}
	if err != nil {
		return err
	}
	bases := s.openBases()
	defer bases.close()
	for _, p := range s.pairs {
		rebuildable := map[string]map[store.Action]int{}
		for _, name := range p.unlanded() {
			users := p.folder.Read(name)
			if p.isHidden(name) {
				users = tree.Change{Name: name}
			}
			agents, result := p.merge(ctx, name, bases)
			if result != clean && s.record.Use == Copy && p.yields(name) {
				continue
			}
			if dir := p.dependencyFolder(name); dir != "" {
				if rebuildable[dir] == nil {
					rebuildable[dir] = map[store.Action]int{}
				}
				if change, shown := p.describe(name); shown {
					rebuildable[dir][change.Action]++
				}
				continue
			}
			text := diff(users, agents)
			if _, inGit := p.locate(name); inGit && s.record.Use == Copy {
				continue
			} else if inGit {
				text = fmt.Sprintf("# %q has other refs, settings or staged files\n", name)
			}
			if _, err := io.WriteString(w, text); err != nil {
				return err
			}
		}
		if err := p.sumUp(w, rebuildable); err != nil {
			return err
		}
	}
	return nil
}

// dependencyFolder returns the outermost one that a name lies in, if any.
func (p *pair) dependencyFolder(name string) (dir string) {
	for ; p.isDependency(name); name = dir {
		dir = path.Dir(name)
	}
	return dir
}

// sumUp writes a line for each folder whose changes would bury the work.
func (p *pair) sumUp(w io.Writer, folders map[string]map[store.Action]int) error {
	for _, dir := range keys(folders) {
		if files := folders[dir]; len(files) > 0 {
			if _, err := fmt.Fprintf(w, "# %q can be rebuilt, so its files are only counted: %d added, %d modified, %d deleted; see %q\n",
				p.Short(p.folder.Abs(dir))+"/", files[store.Create], files[store.Replace], files[store.Delete], p.stage.Abs(dir)); err != nil {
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
