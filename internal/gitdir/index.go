package gitdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/index"

	"iflow/internal/untrusted"
)

const maxIndex = 512 << 20

// Index is the files that a repository tracks, by slash-separated path.
type Index map[string]plumbing.Hash

// ReadIndex reads the repository's index. A new repository has an empty one.
func (r Repo) ReadIndex() (Index, error) {
	data, err := untrusted.ReadFile(r.Dir, "index", maxIndex)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// Extensions follow the entries, so an unknown one costs none of them.
	var decoded index.Index
	if err := index.NewDecoder(bytes.NewReader(data)).Decode(&decoded); err != nil && !errors.Is(err, index.ErrUnknownExtension) {
		return nil, fmt.Errorf("the index of %s: %w", r.Dir, err)
	}
	tracked := make(Index, len(decoded.Entries))
	for _, entry := range decoded.Entries {
		tracked[entry.Name] = entry.Hash
	}
	return tracked, nil
}

// Holds reports whether the index has exactly this content under this name.
func (x Index) Holds(name string, content []byte) bool {
	return x[name] == plumbing.ComputeHash(plumbing.BlobObject, content)
}
