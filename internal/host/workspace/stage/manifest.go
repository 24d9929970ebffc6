package stage

import (
	"encoding/gob"
	"errors"
	"iter"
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
)

// manifest is what a pair last agreed on. It is stored whole when a run begins and ends. In
// between, a journal gets a short one after each sync, so that a killed run can be finished.
// What that misses counts as changed on both sides, which loses nothing.
type manifest struct {
	Version int
	// Identity is that of the folder.
	Identity     string
	Agreed       []line
	Repositories map[string]*repo.Base
	GitDirs      []string
	// Dependencies is the folders of those, in a project that is large.
	Dependencies []string

	replayed bool // whether a journal has been read into it
}

type line struct {
	Name   string
	Agreed agreement
}

// journal is what has changed since the manifest was stored.
type journal struct {
	file    *os.File
	encoder *gob.Encoder
	// names and repos are yet to be written, and stale says that anything has been.
	names, repos map[string]bool
	stale        bool
}

func (j *journal) close() {
	if j.file != nil {
		j.file.Close()
	}
	*j = journal{names: map[string]bool{}, repos: map[string]bool{}}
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
	m, newer := whole[0], map[string]agreement{}
	later, _ := loadGobs[manifest](path + ".journal") // only a killed run leaves one
	for _, part := range later {
		for _, l := range part.Agreed {
			newer[l.Name] = l.Agreed
		}
		for dir, base := range part.Repositories {
			if m.Repositories == nil {
				m.Repositories = map[string]*repo.Base{}
			}
			m.Repositories[dir] = base
		}
	}
	if later != nil {
		m.Agreed = slices.DeleteFunc(m.Agreed, func(l line) bool { _, replaced := newer[l.Name]; return replaced })
		for name, a := range newer {
			m.Agreed = append(m.Agreed, line{name, a})
		}
		m.replayed = true
	}
	return m, nil
}

func (s *Stage) saveManifests() (err error) {
	for _, p := range s.pairs {
		if p.journal.stale || len(p.journal.names)+len(p.journal.repos) > 0 {
			err = errors.Join(err, p.saveManifest())
		}
	}
	return err
}

func (p *pair) saveManifest() error {
	p.checkRecent()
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
	return saveGob(path, m)
}

// writeJournal follows a sync.
func (p *pair) writeJournal() (err error) {
	j := &p.journal
	if len(j.names)+len(j.repos) == 0 || p.record.Use != Lands {
		return nil
	}
	if j.file == nil && j.stale { // a killed run's journal has been read
		return p.saveManifest()
	} else if j.file == nil {
		if j.file, err = os.OpenFile(p.manifestPath(p.folder.Path)+".journal", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return err
		}
		j.encoder = gob.NewEncoder(j.file)
	}
	part := manifest{Version: manifestVersion, Repositories: map[string]*repo.Base{}}
	for name := range j.names {
		part.Agreed = append(part.Agreed, line{name, p.agreed[name]})
	}
	for dir := range j.repos {
		if p.bases[dir] != nil {
			part.Repositories[dir] = p.bases[dir]
		}
	}
	j.names, j.repos, j.stale = map[string]bool{}, map[string]bool{}, true
	err = j.encoder.Encode(part)
	if info, statErr := j.file.Stat(); err != nil || statErr != nil || info.Size() > maxJournal {
		return p.saveManifest()
	}
	return nil
}
