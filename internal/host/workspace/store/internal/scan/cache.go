package scan

import (
	"bytes"
	"encoding/gob"
	"io/fs"
	"os"

	"github.com/google/renameio/v2/maybe"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/tree"
)

const cacheVersion = 3

// cachedDir is a [dir] in columns, which gob reads several times as fast as it does rows.
type cachedDir struct {
	Listed disk.Stamp
	Names  []string
	// Numbers has a [row] for each name, and Hashes a hash.
	Numbers []int64
	Hashes  []byte
	// Dirs are those of the entries that are saved folders.
	Dirs []cachedDir
}

// row is an entry's node and stamp.
type row [10]int64

func rowOf(e *entry) row {
	bit := func(set bool) int64 {
		if set {
			return 1
		}
		return 0
	}
	n, s := e.node, e.stamp
	return row{int64(n.Kind), int64(n.Perm), bit(n.Chunked), int64(n.Why), bit(n.Folder), int64(s.ID.Device), int64(s.ID.Inode), s.Size, s.Modified, s.Changed}
}

func (r row) entry(name string) entry {
	return entry{name: name,
		node:  tree.Node{Kind: tree.Kind(r[0]), Perm: fs.FileMode(r[1]), Chunked: r[2] == 1, Why: tree.Reason(r[3]), Folder: r[4] == 1},
		stamp: disk.Stamp{ID: disk.FileID{Device: uint64(r[5]), Inode: uint64(r[6])}, Size: r[7], Modified: r[8], Changed: r[9]}}
}

func pack(d *dir) cachedDir {
	c := cachedDir{Listed: d.listed}
	for _, e := range d.entries {
		row := rowOf(e)
		c.Names, c.Numbers, c.Hashes = append(c.Names, e.name), append(c.Numbers, row[:]...), append(c.Hashes, e.node.Hash[:]...)
		if e.node.Kind == tree.Dir {
			c.Dirs = append(c.Dirs, pack(e.dir))
		}
	}
	return c
}

// unpack makes an empty folder of one whose columns do not fit together.
func unpack(c cachedDir) *dir {
	const numbers, hash = len(row{}), len(tree.Node{}.Hash)
	if len(c.Numbers) != numbers*len(c.Names) || len(c.Hashes) != hash*len(c.Names) {
		return &dir{}
	}
	d, entries := &dir{listed: c.Listed, entries: make([]*entry, len(c.Names))}, make([]entry, len(c.Names))
	for i, name := range c.Names {
		e := &entries[i]
		*e, d.entries[i] = row(c.Numbers[numbers*i:]).entry(name), e
		if copy(e.node.Hash[:], c.Hashes[hash*i:]); e.node.Kind != tree.Dir {
			continue
		} else if len(c.Dirs) == 0 {
			return &dir{}
		}
		e.dir, c.Dirs = unpack(c.Dirs[0]), c.Dirs[1:]
	}
	return d
}

// Load takes in the stamps that an earlier process saved. A cache that is missing,
// damaged or of another version only costs time.
func (s *Scanner) Load(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	var version int
	var roots map[string]cachedDir
	if decoder := gob.NewDecoder(file); decoder.Decode(&version) != nil || version != cacheVersion || decoder.Decode(&roots) != nil {
		return
	}
	s.roots, s.stale = map[string]*dir{}, true
	for path, root := range roots {
		s.roots[path] = unpack(root)
	}
}

// Save writes the stamps, if that is quicker than hashing the files again.
func (s *Scanner) Save(path string) error {
	const worthSaving = 4 << 20
	if s.hashed.Load() < worthSaving {
		return nil
	}
	roots := map[string]cachedDir{}
	for path, root := range s.roots {
		roots[path] = pack(root)
	}
	var cache bytes.Buffer
	encoder := gob.NewEncoder(&cache)
	if err := encoder.Encode(cacheVersion); err != nil {
		return err
	}
	if err := encoder.Encode(roots); err != nil {
		return err
	}
	return maybe.WriteFile(path, cache.Bytes(), 0o600)
}
