package audit

import (
	"path/filepath"
	"reflect"
	"slices"

	"iflow/internal/host/workspace/rules"
)

// Appeared returns the files and repositories that are new since its last call, or since the
// audit began. A folder that it has once failed to survey yields none.
func (a *Audit) Appeared() (paths []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	earlier := a.seen
	a.seen = nil
	for _, before := range earlier {
		now, err := before.Again()
		if err != nil {
			continue
		}
		a.seen = append(a.seen, now)
		existed := make(map[string]bool, len(before.Files))
		for _, name := range slices.Concat(before.Files, before.Gits) {
			existed[name] = true
		}
		for _, name := range slices.Concat(now.Files, now.Gits) {
			if !existed[name] {
				paths = append(paths, now.Abs(name))
			}
		}
	}
	return paths
}

// AcceptAll takes the known places as they now are, and some new paths, for the user's own
// doing. Nothing but the guest may have been alive in the sandbox since the last [Audit.Check].
func (a *Audit) AcceptAll(made []string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, path := range made {
		name, _ := filepath.Rel(a.baseline.top(path), path)
		switch {
		case filepath.Base(path) == ".git" && !slices.Contains(a.gits, path):
			a.gits = append(a.gits, path)
		case rules.Obeyed(filepath.ToSlash(name)) || rules.IsEnvFile(filepath.Base(path)):
			a.settings = append(a.settings, path)
		}
	}
	changed := false
	for path, now := range a.read() {
		if !reflect.DeepEqual(now, a.baseline.Fingerprints[path]) {
			a.baseline.Fingerprints[path], changed = now, true
		}
	}
	if !changed {
		return nil
	}
	return a.save()
}
