package stage

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/words"
)

// refusal is something to tell of.
type refusal struct {
	path, why string
	held      bool
}

func (p *pair) refuse(name, why string, how keeping) {
	p.news = append(p.news, refusal{p.folder.Abs(name), why, how != notKept})
}

// hold keeps a change for the user. If it cannot, the change stays in the stage.
func (p *pair) hold(c tree.Change, why string, how keeping) error {
	if c.Kind == tree.Special {
		return nil
	}
	err := p.held.add(Item{Folder: p.folder.Path, Name: c.Name, Why: why, Was: p.folder.At(c.Name), Now: c.Entry, Replaces: how == forced}, c)
	switch {
	case err == nil:
		p.refuse(c.Name, why, how)
	case err.Error() == why:
		p.strand(c.Name, why)
	case !errors.Is(err, tree.ErrChanged):
		p.strand(c.Name, why+", and "+err.Error())
	}
	return err
}

// holdSettings adds to those that are held for the same file.
func (p *pair) holdSettings(name, why string, settings []byte) {
	item := Item{Folder: p.folder.Path, Name: name, Why: why, Adds: true}
	earlier, _ := os.ReadFile(p.held.content(item)) // most often there are none
	c := tree.Text(name, 0o644, repo.Appended(earlier, settings))
	how := offered
	if item.Now = c.Entry; p.held.add(item, c) != nil {
		how = notKept
	}
	p.refuse(name, why, how)
}

// Refused is a change that did not land.
type Refused struct {
	Path string `json:"path"`
	Why  string `json:"why"`
	// Held is set if "iflow changes" has it.
	Held bool `json:"held"`
}

// Refused returns what is held, and the first of what was only told of.
func (s *Stage) Refused() []Refused {
	all := []Refused{}
	s.held.refresh()
	for _, item := range s.held.Items() {
		all = append(all, Refused{s.Short(item.Path()), item.Why, true})
	}
	return append(all, s.dropped...)
}

// Short leaves out the project's own path.
func (s *Stage) Short(path string) string {
	if rel, err := filepath.Rel(s.Folders[0], path); err == nil && filepath.IsLocal(rel) {
		path = rel
	}
	return filepath.ToSlash(path)
}

// tell says what has not landed, in one notice for each reason.
func (s *Stage) tell() {
	const maxDropped = 100
	var reasons []refusal
	byReason := map[refusal][]string{}
	for _, r := range s.news {
		reason, entry := refusal{why: r.why, held: r.held}, Refused{s.Short(r.path), r.why, false}
		if byReason[reason] == nil {
			reasons = append(reasons, reason)
		}
		byReason[reason] = append(byReason[reason], entry.Path)
		if !r.held && len(s.dropped) < maxDropped && !slices.Contains(s.dropped, entry) {
			s.dropped = append(s.dropped, entry)
		}
	}
	for _, reason := range reasons {
		text := listOf(slices.Compact(byReason[reason])) + " did not land: " + reason.why
		if reason.held {
			text += "\nhint: outside the sandbox, iflow changes diff " + s.ID() + " shows it"
		}
		s.care.Tell(text)
	}
	s.news = nil
}

// listOf quotes the first few of some names, and counts the rest.
func listOf(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return words.Few(quoted, 5)
}
