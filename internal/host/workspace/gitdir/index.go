package gitdir

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"

	"iflow/internal/shared/untrusted"
)

const (
	maxIndex = 512 << 20
	maxPath  = 4096
)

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
	hashSize := sha1.Size
	if config, _ := ReadConfig(filepath.Join(r.Common, "config")); config.Last("extensions.objectformat") == "sha256" {
		hashSize = sha256.Size
	}
	index, ok := parseIndex(data, hashSize)
	if !ok {
		return nil, fmt.Errorf("the index of %s is damaged, or of an unknown version", r.Dir)
	}
	return index, nil
}

// parseIndex reads the entries of versions 2 to 4. It is here because go-git's
// decoder takes ten times as long, at every start, and knows only SHA-1.
func parseIndex(data []byte, hashSize int) (Index, bool) {
	const headerSize, statSize, extended = 12, 40, 0x40
	if len(data) < headerSize || string(data[:7]) != "DIRC\x00\x00\x00" || data[7] < 2 || data[7] > 4 {
		return nil, false
	}
	compressed, count, data := data[7] == 4, int(binary.BigEndian.Uint32(data[8:])), data[headerSize:]
	index := make(Index, min(max(count, 0), len(data)/statSize))

	var previous string
	for range count {
		at := statSize + hashSize + 2
		if len(data) < at+2 {
			return nil, false
		}
		if data[at-2]&extended != 0 {
			at += 2
		}
		var prefix string
		if compressed { // the name begins with the one before, less some bytes
			rest := bytes.NewReader(data[at:])
			dropped, err := gitbinary.ReadVariableWidthInt(rest)
			if err != nil || dropped < 0 || dropped > int64(len(previous)) {
				return nil, false
			}
			prefix, at = previous[:len(previous)-int(dropped)], len(data)-rest.Len()
		}
		length := bytes.IndexByte(data[at:], 0)
		if length < 0 || len(prefix)+length > maxPath {
			return nil, false
		}
		previous = prefix + string(data[at:at+length])
		index[previous] = plumbing.Hash(data[statSize:])

		if at += length + 1; !compressed {
			at = min((at+7)&^7, len(data))
		}
		data = data[at:]
	}
	return index, true
}

// Holds reports whether the index has exactly this content under this name.
func (x Index) Holds(name string, content []byte) bool {
	sha256Name := sha256.Sum256(append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...))
	return x[name] == plumbing.ComputeHash(plumbing.BlobObject, content) || x[name] == plumbing.Hash(sha256Name[:])
}
