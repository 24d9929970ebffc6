// Package extension keeps the user's extensions on disk: where each lies, where it
// came from and where it is switched off. What an extension means for a run is
// for package config to say. [Store] is the place to begin.
package extension

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/project/state"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
)

const (
	recordVersion = 1
	recordSuffix  = ".json"
)

var validName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// CheckName refuses a name that cannot be a folder's, or that -e could not select.
func CheckName(name string) error {
	if !validName().MatchString(name) || strings.EqualFold(name, "none") {
		return hint.Errorf("%.80q cannot be an extension's name", name).Try("use up to 64 letters, digits, - and _, and not the word none")
	}
	return nil
}

// Store is the extensions under a home folder. Gemini CLI's are read, never changed.
type Store struct{ Home string }

// Entry is an extension's folder. Nothing in it has been checked.
type Entry struct {
	Dir    string
	Source Source
	// Foreign marks one that Gemini CLI manages.
	Foreign bool
	// Agreed is what the user was told that it does, if iflow put it in place.
	Agreed []string
	// Err says why its record cannot be read.
	Err error
}

// record is what iflow knows of the extension with a name.
type record struct {
	Source Source   `json:"source,omitzero"`
	Agreed []string `json:"agreed,omitempty"`
	// Enabled is the user's choice for a folder and all below it, or under "" for everywhere.
	Enabled map[string]bool `json:"enabled,omitempty"`
}

func (s Store) root() string { return filepath.Join(s.Home, ".iflow", "extensions") }

// Roots returns the folders that hold extensions.
func (s Store) Roots() []string { return []string{s.peerRoot(), s.root()} }

// Has reports whether one of iflow's takes up a name, whatever state it is in.
func (s Store) Has(name string) bool {
	r, err := s.record(name)
	return err != nil || r.Source.Kind != "" || isDir(filepath.Join(s.root(), name))
}

func (s Store) recordPath(name string) string { return filepath.Join(s.root(), name+recordSuffix) }

func (s Store) record(name string) (record, error) {
	r, err := state.Load[record](s.recordPath(name), recordVersion)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return r, err
}

func (s Store) amend(name string, change func(*record)) error {
	r, err := s.record(name)
	if err = cmp.Or(CheckName(name), err); err != nil {
		return err
	}
	change(&r)
	return state.Save(s.recordPath(name), recordVersion, r)
}

// Entries lists the extensions, Gemini CLI's first.
func (s Store) Entries() []Entry {
	entries := s.foreignEntries()
	names := map[string]bool{}
	for _, file := range visible(s.root()) {
		names[strings.TrimSuffix(file, recordSuffix)] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		r, err := s.record(name)
		e := Entry{Dir: paths.Real(filepath.Join(s.root(), name)), Source: r.Source, Agreed: r.Agreed, Err: err}
		if e.Source.Kind == Link {
			e.Dir = e.Source.Location
		}
		if e.Source.Kind != "" || isDir(e.Dir) {
			e.Source.Location = cmp.Or(e.Source.Location, e.Dir)
			entries = append(entries, e)
		}
	}
	return entries
}

// visible lists a folder, which may be absent, without the names that begin with a dot.
func visible(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Enabled reports whether an extension is switched on in a folder. The choice for
// the nearest folder holds, and failing any, that made in Gemini CLI.
func (s Store) Enabled(name, dir string) (bool, error) {
	r, err := s.record(name)
	if err != nil {
		return false, err
	}
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(r.Enabled))) {
		if folder == "" || paths.Within(dir, folder) {
			return r.Enabled[folder], nil
		}
	}
	return s.enabledByPeer(name, dir)
}

// Switch turns an extension on or off in a folder. For "" it does so everywhere,
// in place of the earlier choices.
func (s Store) Switch(name, dir string, on bool) error {
	return s.amend(name, func(r *record) {
		if dir == "" || r.Enabled == nil {
			r.Enabled = map[string]bool{}
		}
		r.Enabled[dir] = on
	})
}

// Remove deletes an extension and its record. A linked folder is left as it is.
func (s Store) Remove(name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if !s.Has(name) {
		return hint.Errorf("extension %s: iflow has not installed one of that name", name).Try("see iflow extensions list; one that lies elsewhere can be disabled")
	}
	return errors.Join(os.RemoveAll(filepath.Join(s.root(), name)), os.RemoveAll(s.recordPath(name)))
}
