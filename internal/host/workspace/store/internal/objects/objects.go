// Package objects keeps git objects in pack files.
//
// Objects are added a [Batch] at a time, and a batch is on the disk, whole, before
// anyone can see it. The caller keeps other processes out while it uses a [DB].
package objects

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha1"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"iflow/internal/shared/hint"
)

// Large is the size above which an object is streamed and never held in memory.
const Large = 1 << 20

// temporary begins the names of unfinished files, as it does for git.
const temporary = "tmp_"

// DB is a folder of packs. Only Has may be called concurrently.
type DB struct {
	dir   string
	packs map[string]*pack // by name, without the extension
	// bySize has the same packs, the largest first, since that most likely has an object.
	bySize []*pack
	epoch  Epoch
	cache  cache.Object
	open   *Batch // the readable one, if there is one
	// suspect is whether an object that is listed could not be read.
	suspect bool
}

// Epoch is a time in which a DB has lost no object, not even one of a batch that was
// discarded. What it had at some moment of an epoch it has until the end. None is zero.
type Epoch uint32

// ErrDamaged means that an object is missing, or is not what was stored.
var ErrDamaged = errors.New("saved data is missing or damaged")

type pack struct {
	name   string
	index  *idxfile.MemoryIndex
	size   int64
	reader *packfile.Packfile // nil until it is needed
}

// New returns the packs in dir. There are none until [DB.Refresh].
func New(dir string) *DB {
	return &DB{dir: dir, packs: map[string]*pack{}, epoch: 1, cache: cache.NewObjectLRU(16 * cache.MiByte)}
}

// Refresh takes in what other processes have done, clears away what killed ones
// have left, and reports whether any pack has gone.
func (db *DB) Refresh() (lost bool, err error) {
	entries, err := os.ReadDir(db.dir)
	if err != nil {
		return false, err
	}
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = true
	}
	for name := range db.packs {
		if !present[name+".idx"] || !present[name+".pack"] {
			db.forget(name)
			lost = true
		}
	}
	for file := range present {
		name, isPack := strings.CutSuffix(file, ".pack")
		switch {
		case strings.HasPrefix(file, temporary), isPack && !present[name+".idx"]:
			_ = os.Remove(filepath.Join(db.dir, file)) // it only takes up room
		case isPack && db.packs[name] == nil:
			_ = db.load(name) // the objects of a damaged pack count as missing
		}
	}
	return lost, nil
}

func (db *DB) load(name string) error {
	file, err := os.Open(filepath.Join(db.dir, name+".idx"))
	if err != nil {
		return err
	}
	defer file.Close()
	index, err := ReadIndex(file)
	if err != nil {
		return err
	}
	return db.add(name, index)
}

func (db *DB) add(name string, index *idxfile.MemoryIndex) error {
	info, err := os.Stat(filepath.Join(db.dir, name+".pack"))
	if err != nil {
		return err
	}
	p := &pack{name: name, index: index, size: info.Size()}
	at, _ := slices.BinarySearchFunc(db.bySize, p, func(a, b *pack) int { return cmp.Compare(b.size, a.size) })
	db.packs[name], db.bySize = p, slices.Insert(db.bySize, at, p)
	return nil
}

// ReadIndex reads the index of a pack.
func ReadIndex(file fs.File) (*idxfile.MemoryIndex, error) {
	index := idxfile.NewMemoryIndex()
	return index, idxfile.NewDecoder(buffered{bufio.NewReader(file), file}).Decode(index)
}

// buffered spares the decoder a system call for each number that it reads.
type buffered struct {
	io.Reader
	file fs.File
}

func (b buffered) Stat() (os.FileInfo, error) { return b.file.Stat() }

func (db *DB) forget(name string) {
	db.packs[name].close()
	delete(db.packs, name)
	db.bySize = slices.DeleteFunc(db.bySize, func(p *pack) bool { return p.name == name })
	db.epoch++
}

func (p *pack) close() {
	if p.reader != nil {
		p.reader.Close()
		p.reader = nil
	}
}

// Rest closes the files that reading has opened. The DB stays usable.
func (db *DB) Rest() {
	for _, p := range db.packs {
		p.close()
	}
	db.cache.Clear()
}

func (db *DB) find(id plumbing.Hash) *pack {
	for _, p := range db.bySize {
		if has, _ := p.index.Contains(id); has { // it never fails
			return p
		}
	}
	return nil
}

// Has reports whether an object is stored.
func (db *DB) Has(id plumbing.Hash) bool { return db.find(id) != nil }

// Get returns an object, whose content is not checked.
func (db *DB) Get(id plumbing.Hash) (plumbing.EncodedObject, error) {
	if db.open != nil && db.open.held[id] != nil {
		return db.open.held[id], nil
	}
	p := db.find(id)
	if p == nil {
		return nil, damaged(id, plumbing.ErrObjectNotFound)
	}
	if p.reader == nil {
		dir := osfs.New(db.dir)
		file, err := dir.Open(p.name + ".pack")
		if err != nil {
			return nil, err
		}
		p.reader = packfile.NewPackfileWithCache(p.index, dir, file, db.cache, Large)
	}
	object, err := p.reader.Get(id)
	if err != nil {
		return nil, db.unreadable(id, err)
	}
	return object, nil
}

// Copy writes an object's content to w, and fails if that does not fit its id.
func (db *DB) Copy(w io.Writer, id plumbing.Hash) error {
	object, err := db.Get(id)
	if err != nil {
		return err
	}
	content, err := object.Reader()
	if err != nil {
		return db.unreadable(id, err)
	}
	defer content.Close()
	sum := newHash(object.Type(), object.Size())
	out := bufio.NewWriter(io.MultiWriter(w, sum))
	_, err = io.Copy(out, struct{ io.Reader }{content})
	switch failure := out.Flush(); {
	case failure != nil:
		return failure
	case err != nil:
		return db.unreadable(id, err)
	case plumbing.Hash(sum.Sum(nil)) != id:
		return db.unreadable(id, errors.New("its content has changed"))
	}
	return nil
}

// Read returns the content of an object that is known to be small.
func (db *DB) Read(id plumbing.Hash) ([]byte, error) {
	var content bytes.Buffer
	err := db.Copy(&content, id)
	return content.Bytes(), err
}

func (db *DB) unreadable(id plumbing.Hash, cause error) error {
	db.suspect = true
	return damaged(id, cause)
}

func damaged(id plumbing.Hash, cause error) error {
	return hint.Errorf("%w: object %s: %w", ErrDamaged, id, cause).Try("run iflow checkpoint verify, or try another checkpoint")
}

// newHash uses the standard SHA-1, which is several times as fast as git's.
func newHash(kind plumbing.ObjectType, size int64) hash.Hash {
	sum := sha1.New()
	fmt.Fprintf(sum, "%s %d\x00", kind, size)
	return sum
}

// Start returns up to n bytes from the beginning of an object, unchecked.
func (db *DB) Start(id plumbing.Hash, n int64) []byte {
	object, err := db.Get(id)
	if err != nil {
		return nil
	}
	content, err := object.Reader()
	if err != nil {
		return nil
	}
	defer content.Close()
	start, _ := io.ReadAll(io.LimitReader(content, n)) // what could be read
	return start
}
