package stage

import (
	"encoding/gob"
	"errors"
	"iter"
	"maps"
	"os"
	"slices"

	"iflow/internal/host/project/state"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/hint"
)

const (
	manifestVersion = 1
	// maxJournal is the size at which the manifest is written anew.
	maxJournal = 64 << 20
	// So it is once one name in journalShare is in the journal.
	journalShare = 8
)

// manifest is what a pair last agreed on. It is seldom stored whole. A journal beside it gets a
// short one after each sync, so that a killed run can be finished. What that misses counts as
// changed on both sides, which loses nothing.
type manifest struct {
	Version int
	// All is set in a short one that has the identity and every repository.
	All bool
	// Identity is that of the folder.
	Identity     string
	Agreed       []line
	Repositories map[string]*repo.Base
	GitDirs      []string
	// Dependencies is the folders of those, in a project that is large.
	Dependencies []string

	replayed map[string]bool // the names that a journal had
}

type line struct {
	Name   string
	Agreed agreement
}

// journal is what has changed since the manifest was stored.
type journal struct {
	file    *os.File
	encoder *gob.Encoder
	// written is the names that it has. Names and repos are yet to be written.
	written, names, repos map[string]bool
	// partial says that its last part may lack changes to repositories.
	partial bool
}

func newJournal(written map[string]bool) journal {
	j := journal{written: map[string]bool{}, names: map[string]bool{}, repos: map[string]bool{}}
	maps.Copy(j.written, written)
	return j
}

func (j *journal) due() bool { return len(j.names)+len(j.repos) > 0 }

func (j *journal) close() {
	if j.file != nil {
		j.file.Close()
	}
	j.file = nil
}

func (m manifest) side(of func(*agreement) tree.Entry) iter.Seq2[string, tree.Entry] {
	return func(yield func(string, tree.Entry) bool) {
		for i := range m.Agreed {
			if !yield(m.Agreed[i].Name, of(&m.Agreed[i].Agreed)) {
				return
			}
		}
	}
}

// saveGob is for what JSON is too slow for, or would spoil: a file's name need not be UTF-8.
// It does not wait for the disk.
func saveGob[T any](path string, value T) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(file).Encode(value), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// loadGobs returns the values in a file, up to the first that is torn.
func loadGobs[T any](path string) (values []T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for decoder := gob.NewDecoder(file); ; {
		var value T
		if decoder.Decode(&value) != nil {
			return values, nil
		}
		values = append(values, value)
	}
}

func (s *Stage) manifestPath(folder string) string {
	return s.path("manifest-" + state.Hash(folder)[:12])
}

func (s *Stage) loadManifest(folder string) (manifest, error) {
	path := s.manifestPath(folder)
	whole, _ := loadGobs[manifest](path) // none is as bad as a torn one
	if len(whole) != 1 || whole[0].Version != manifestVersion {
		return manifest{}, hint.Errorf("%s is damaged, or of another release", path).Try("the work is in %s", s.Copy(folder))
	}
	m := whole[0]
	parts, _ := loadGobs[manifest](path + ".journal") // there may be none
	m.replay(parts)
	return m, nil
}

func (m *manifest) replay(parts []manifest) {
	newer := map[string]agreement{}
	for _, part := range parts {
		for _, l := range part.Agreed {
			newer[l.Name] = l.Agreed
		}
		if part.All {
			m.Identity, m.GitDirs, m.Repositories = part.Identity, part.GitDirs, nil
		}
		if m.Repositories == nil {
			m.Repositories = map[string]*repo.Base{}
		}
		maps.Copy(m.Repositories, part.Repositories)
	}
	m.Agreed = slices.DeleteFunc(m.Agreed, func(l line) bool { _, replaced := newer[l.Name]; return replaced })
	m.replayed = make(map[string]bool, len(newer))
	for name, a := range newer {
		if m.replayed[name] = true; !a.absent() {
			m.Agreed = append(m.Agreed, line{name, a})
		}
	}
}

// saveAgreements stores all that is agreed, when a run begins or ends.
func (s *Stage) saveAgreements() (err error) {
	for _, p := range s.pairs {
		if p.checkRecent(); p.journal.partial || p.journal.due() {
			err = errors.Join(err, p.writeJournal(true))
		}
	}
	return err
}

func (p *pair) saveManifest() error {
	m := manifest{Version: manifestVersion, Identity: p.identity, Repositories: p.bases, GitDirs: p.gitDirs}
	const worthPostponing, maxPostponed = 5000, 50
	large := len(p.agreed) > worthPostponing
	for _, name := range keys(p.agreed) { // in order, it loads faster
		a := p.agreed[name]
		m.Agreed = append(m.Agreed, line{name, a})
		if large && a.Folder.Kind == tree.Dir && len(m.Dependencies) < maxPostponed && !p.isDependency(name) && p.isDependency(name+"/file") {
			m.Dependencies = append(m.Dependencies, name)
		}
	}
	path := p.manifestPath(p.folder.Path)
	p.journal.close()
	_ = os.Remove(path + ".journal") // there may be none
	if err := saveGob(path, m); err != nil {
		return err
	}
	p.journal = newJournal(nil)
	return nil
}

// writeJournal stores what is due, and the other repositories too if all is set.
func (p *pair) writeJournal(all bool) (err error) {
	j, path := &p.journal, p.manifestPath(p.folder.Path)+".journal"
	maps.Copy(j.written, j.names)
	names, begins := j.names, j.file == nil
	if all = all || begins; all && len(j.written)*journalShare >= len(p.agreed) {
		return p.saveManifest()
	}
	if begins { // an earlier run's may end in a torn part
		if j.file, err = os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return err
		}
		names, j.encoder = j.written, gob.NewEncoder(j.file)
	}
	part := manifest{Version: manifestVersion, Repositories: map[string]*repo.Base{}}
	for name := range names {
		part.Agreed = append(part.Agreed, line{name, p.agreed[name]})
	}
	for dir, base := range p.bases {
		if all || j.repos[dir] {
			part.Repositories[dir] = base
		}
	}
	if all {
		part.All, part.Identity, part.GitDirs = true, p.identity, p.gitDirs
	}
	j.names, j.repos, j.partial = map[string]bool{}, map[string]bool{}, !all
	if err = j.encoder.Encode(part); err == nil && begins {
		err = os.Rename(j.file.Name(), path)
	}
	if info, statErr := j.file.Stat(); err != nil || statErr != nil || info.Size() > maxJournal {
		return p.saveManifest()
	}
	return nil
}
