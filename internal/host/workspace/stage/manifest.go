package stage

import (
	"bufio"
	"encoding/gob"
	"errors"
	"iter"
	"os"

	"iflow/internal/host/project/state"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/hint"
)

const manifestVersion = 1

// manifest is what a pair last agreed on. It is stored when a run begins and ends. After a
// kill, what crossed in between counts as changed on both sides, which loses nothing.
type manifest struct {
	Version int
	// Identity is that of the folder.
	Identity     string
	Agreed       []line
	Repositories map[string]*repo.Base
	GitDirs      []string
}

type line struct {
	Name   string
	Agreed agreement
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

func (s *Stage) manifestPath(folder string) string {
	return s.path("manifest-" + state.Hash(folder)[:12])
}

func (s *Stage) loadManifest(folder string) (m manifest, err error) {
	file, err := os.Open(s.manifestPath(folder))
	if err != nil {
		return m, err
	}
	defer file.Close()
	if err = gob.NewDecoder(bufio.NewReader(file)).Decode(&m); err != nil || m.Version != manifestVersion {
		return manifest{}, hint.Errorf("%s is damaged, or of another release", file.Name()).Try("the work is in %s", s.Copy(folder))
	}
	return m, nil
}

func (s *Stage) saveManifests() (err error) {
	for _, p := range s.pairs {
		if p.changed {
			err = errors.Join(err, p.saveManifest())
		}
	}
	return err
}

// saveManifest does not wait for the disk. One that a crash has torn makes the next run copy all again.
func (p *pair) saveManifest() error {
	p.checkRecent()
	path := p.manifestPath(p.folder.Path)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	m := manifest{manifestVersion, p.identity, make([]line, 0, len(p.agreed)), p.bases, p.gitDirs}
	for _, name := range keys(p.agreed) { // in order, it loads faster
		m.Agreed = append(m.Agreed, line{name, p.agreed[name]})
	}
	if err := errors.Join(gob.NewEncoder(file).Encode(m), file.Close()); err != nil {
		return err
	}
	p.changed = false
	return os.Rename(file.Name(), path)
}
