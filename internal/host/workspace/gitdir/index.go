package gitdir

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"

	"iflow/internal/host/disk"
	"iflow/internal/shared/untrusted"
)

const (
	// MaxIndex is the size above which an index is not read.
	MaxIndex = 512 << 20
	// StatSize is how much of an entry comes before the object's name.
	StatSize = 40
	maxPath  = 4096
)

// Index is the files that a repository tracks, by slash-separated path.
type Index map[string]plumbing.Hash

// lastIndex is the one that was read last. The secrets, the checkpoints and the report each want it.
var lastIndex struct {
	sync.Mutex
	file  fs.FileInfo
	index Index
}

// ReadIndex reads the repository's index, which the caller must not change. A new repository has an empty one. In a
// sparse index, a name that ends in a slash stands for all that is tracked beneath it.
func (r Repo) ReadIndex() (Index, error) {
	// A write within the same tick of the file system's clock would leave the time as it is.
	const tick = 2 * time.Second
	file, err := os.Lstat(filepath.Join(r.Dir, "index"))
	if err != nil || !file.Mode().IsRegular() || time.Since(disk.ChangeTime(file)) < tick {
		return r.readIndex()
	}
	lastIndex.Lock()
	defer lastIndex.Unlock()
	if last := lastIndex.file; last != nil && os.SameFile(last, file) && disk.ChangeTime(last).Equal(disk.ChangeTime(file)) {
		return lastIndex.index, nil
	}
	index, err := r.readIndex()
	if err == nil {
		lastIndex.file, lastIndex.index = file, index
	}
	return index, err
}

func (r Repo) readIndex() (Index, error) {
	data, err := untrusted.ReadFile(r.Dir, "index", MaxIndex)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	config, _ := ReadConfig(filepath.Join(r.Common, "config"))
	entries, err := IndexEntries(data, config.HashSize(), func(name string) ([]byte, error) { return untrusted.ReadFile(r.Dir, name, MaxIndex) })
	if err != nil {
		return nil, fmt.Errorf("the index of %s: %w", r.Dir, err)
	}
	index := make(Index, len(entries))
	for _, entry := range entries {
		index[entry.Name] = plumbing.Hash(entry.Fields[StatSize:])
	}
	return index, nil
}

// HashSize returns the bytes in an object's name, in a repository with this configuration.
func (c Config) HashSize() int {
	if c.Last("extensions.objectformat") == "sha256" {
		return sha256.Size
	}
	return sha1.Size
}

// IndexEntry is one line of an index.
type IndexEntry struct {
	Name string
	// Fields are as git stores them: [StatSize] bytes about the file, the object's name,
	// and two or four bytes of flags.
	Fields []byte
}

// IndexEntries reads the content of an index. Beside reads the file that a split one shares.
func IndexEntries(data []byte, hashSize int, beside func(name string) ([]byte, error)) ([]IndexEntry, error) {
	entries, link, ok := parseIndex(data, hashSize)
	if ok && len(link) >= hashSize && !bytes.Equal(link[:hashSize], make([]byte, hashSize)) {
		data, err := beside(fmt.Sprintf("sharedindex.%x", link[:hashSize]))
		if err != nil {
			return nil, err
		}
		var shared []IndexEntry
		if shared, _, ok = parseIndex(data, hashSize); ok {
			entries, ok = joinSplit(shared, entries, link[hashSize:])
		}
	}
	if !ok {
		return nil, errors.New("it is damaged, or of an unknown form")
	}
	return entries, nil
}

// joinSplit applies a split index to the shared one. Two bitmaps say which shared
// entries are deleted, and which are replaced by the first of its own.
func joinSplit(shared, own []IndexEntry, bitmaps []byte) ([]IndexEntry, bool) {
	deleted, bitmaps, okDeleted := parseBitmap(bitmaps, len(shared))
	replaced, _, okReplaced := parseBitmap(bitmaps, len(shared))
	var joined []IndexEntry
	for i, entry := range shared {
		if replaced[i] && len(own) > 0 {
			entry.Fields, own = own[0].Fields, own[1:]
		}
		if !deleted[i] {
			joined = append(joined, entry)
		}
	}
	return append(joined, own...), okDeleted && okReplaced
}

// parseBitmap reads the first bits of a bitmap in git's EWAH form. A marker word
// gives a run of words that are all ones or zeros, and how many plain words follow it.
func parseBitmap(data []byte, count int) (bits []bool, rest []byte, ok bool) {
	bits = make([]bool, count)
	if len(data) < 12 || uint64(len(data)-12)/8 < uint64(binary.BigEndian.Uint32(data[4:])) {
		return bits, nil, false
	}
	end := 8 + 8*int(binary.BigEndian.Uint32(data[4:]))
	var at, plain int
	put := func(word uint64) {
		for i := 0; i < 64 && at < count; i, at = i+1, at+1 {
			bits[at] = word>>i&1 == 1
		}
	}
	for chunk := range slices.Chunk(data[8:end], 8) {
		word := binary.BigEndian.Uint64(chunk)
		if plain--; plain >= 0 {
			put(word)
			continue
		}
		for run := uint32(word >> 1); run > 0 && at < count; run-- {
			put(-(word & 1))
		}
		plain = int(word >> 33)
	}
	return bits, data[end+4:], true
}

// parseIndex reads the entries of versions 2 to 4, and the link of a split index. It is here
// because go-git's decoder takes ten times as long, at every start, and knows only SHA-1.
func parseIndex(data []byte, hashSize int) (entries []IndexEntry, link []byte, ok bool) {
	const headerSize, extended = 12, 0x40
	if len(data) < headerSize || string(data[:7]) != "DIRC\x00\x00\x00" || data[7] < 2 || data[7] > 4 {
		return nil, nil, false
	}
	compressed, count, data := data[7] == 4, int(binary.BigEndian.Uint32(data[8:])), data[headerSize:]
	entries = make([]IndexEntry, 0, min(max(count, 0), len(data)/StatSize))

	var previous string
	for range count {
		at := StatSize + hashSize + 2
		if len(data) < at+2 {
			return nil, nil, false
		}
		if data[at-2]&extended != 0 {
			at += 2
		}
		fields, prefix := data[:at], ""
		if compressed { // the name begins with the one before, less some bytes
			rest := bytes.NewReader(data[at:])
			dropped, err := gitbinary.ReadVariableWidthInt(rest)
			if err != nil || dropped < 0 || dropped > int64(len(previous)) {
				return nil, nil, false
			}
			prefix, at = previous[:len(previous)-int(dropped)], len(data)-rest.Len()
		}
		length := bytes.IndexByte(data[at:], 0)
		if length < 0 || len(prefix)+length > maxPath {
			return nil, nil, false
		}
		previous = prefix + string(data[at:at+length])
		entries = append(entries, IndexEntry{previous, fields})

		if at += length + 1; !compressed {
			at = min((at+7)&^7, len(data))
		}
		data = data[at:]
	}
	for len(data) >= 8+hashSize { // extensions, up to the checksum
		name, size := string(data[:4]), uint64(binary.BigEndian.Uint32(data[4:]))
		optional := 'A' <= name[0] && name[0] <= 'Z'
		if data = data[8:]; size > uint64(len(data)) || !optional && name != "link" && name != "sdir" {
			return nil, nil, false
		}
		if name == "link" {
			link = data[:size]
		}
		data = data[size:]
	}
	return entries, link, true
}

// Holds reports whether the index has exactly this content under this name.
func (x Index) Holds(name string, content []byte) bool {
	sha256Name := sha256.Sum256(append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...))
	return x[name] == plumbing.ComputeHash(plumbing.BlobObject, content) || x[name] == plumbing.Hash(sha256Name[:])
}
