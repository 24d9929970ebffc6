package scan

import (
	"bytes"
	"encoding/gob"
	"os"

	"github.com/google/renameio/v2/maybe"
)

const cacheVersion = 2

// Load takes in the stamps that an earlier process saved. A cache that is missing,
// damaged or of another version only costs time.
func (s *Scanner) Load(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	var version int
	var roots map[string]*dir
	if decoder := gob.NewDecoder(file); decoder.Decode(&version) == nil && version == cacheVersion && decoder.Decode(&roots) == nil {
		s.roots, s.stale = roots, true
	}
}

// Save writes the stamps, if that is quicker than hashing the files again.
func (s *Scanner) Save(path string) error {
	const worthSaving = 4 << 20
	if s.hashed.Load() < worthSaving {
		return nil
	}
	var cache bytes.Buffer
	encoder := gob.NewEncoder(&cache)
	if err := encoder.Encode(cacheVersion); err != nil {
		return err
	}
	if err := encoder.Encode(s.roots); err != nil {
		return err
	}
	return maybe.WriteFile(path, cache.Bytes(), 0o600)
}
