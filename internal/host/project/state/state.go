// Package state names the places under ~/.iflow, and stores versioned records
// there. No sandbox can see that folder, apart from the parts mounted for it.
package state

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"

	"iflow/internal/shared/hint"
)

// Dir is the user's iflow folder.
type Dir string

// Runs holds a folder for each running sandbox.
func (d Dir) Runs() string { return filepath.Join(string(d), "run") }

// Guests holds the copies of iflow that containers run.
func (d Dir) Guests() string { return filepath.Join(string(d), "guests") }

// Sandboxes holds the folders that [Dir.Sandbox] names.
func (d Dir) Sandboxes() string { return filepath.Join(string(d), "sandbox") }

// Sandbox holds what a project's sandbox keeps between runs, and may write to.
func (d Dir) Sandbox(project string) string { return filepath.Join(d.Sandboxes(), Hash(project)) }

// Project holds the host's records of a project.
func (d Dir) Project(project string) string { return filepath.Join(string(d), "tmp", Hash(project)) }

// History is the git repository that holds a project's checkpoints.
func (d Dir) History(project string) string {
	return filepath.Join(string(d), "history", Hash(project))
}

// Copies holds the private copies of a project that runs have worked on.
func (d Dir) Copies(project string) string { return filepath.Join(string(d), "copies", Hash(project)) }

// Stages holds the copies of a project that sandboxes work on.
func (d Dir) Stages(project string) string { return filepath.Join(string(d), "stages", Hash(project)) }

// Hash identifies a project by its absolute path.
func Hash(project string) string {
	sum := sha256.Sum256([]byte(project))
	return hex.EncodeToString(sum[:])
}

type envelope struct {
	Version int             `json:"version"`
	Data    json.RawMessage `json:"data"`
}

// Save replaces the record at path, atomically and for the user's eyes only.
func Save[T any](path string, version int, record T) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if data, err = json.Marshal(envelope{version, data}); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(path, append(data, '\n'), 0o600)
}

// Load reads what [Save] wrote. It refuses any other version of the format.
func Load[T any](path string, version int) (record T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return record, err
	}
	var stored envelope
	if err = json.Unmarshal(data, &stored); err == nil {
		if stored.Version != version {
			return record, hint.Errorf("%s: format version %d is not version %d, which this iflow reads", path, stored.Version, version).
				Try("use the release that wrote it, or a later one")
		}
		err = json.Unmarshal(stored.Data, &record)
	}
	if err != nil {
		return record, hint.Errorf("%s is damaged: %w", path, err).Try("delete it")
	}
	return record, nil
}
