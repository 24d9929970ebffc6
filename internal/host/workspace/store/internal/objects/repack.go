package objects

import (
	"crypto/sha1"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/storage/memory"
)

const (
	// A pack of fewer than crumbObjects is a crumb, and crumbLimit of them are merged.
	crumbObjects = 100
	crumbLimit   = 100
	// Packs of up to deltaPackBytes are rewritten with deltas, deltaBytes of content at a time.
	deltaPackBytes = 4 << 20
	deltaBytes     = 32 << 20
	deltaWindow    = 4
)

// Size returns the bytes in all packs.
func (db *DB) Size() (size int64) {
	for _, p := range db.packs {
		size += p.size
	}
	return size
}

// Sizes returns the room that each object takes.
func (db *DB) Sizes() map[plumbing.Hash]int64 {
	sizes := map[plumbing.Hash]int64{}
	for _, p := range db.packs {
		maps.Copy(sizes, p.sizes())
	}
	return sizes
}

func (p *pack) sizes() map[plumbing.Hash]int64 {
	var entries []*idxfile.Entry
	all, _ := p.index.EntriesByOffset() // an index in memory fails only at its end
	for entry, err := all.Next(); err == nil; entry, err = all.Next() {
		entries = append(entries, entry)
	}
	sizes, end := map[plumbing.Hash]int64{}, p.size-sha1.Size
	for _, entry := range slices.Backward(entries) {
		sizes[entry.Hash], end = end-int64(entry.Offset), int64(entry.Offset)
	}
	return sizes
}

func (db *DB) crumbs() (names []string) {
	for name, p := range db.packs {
		if count, _ := p.index.Count(); count < crumbObjects && p.size <= deltaPackBytes {
			names = append(names, name)
		}
	}
	return names
}

// Merge joins the small packs, if there are many, and stores similar objects as deltas.
func (db *DB) Merge() error {
	if crumbs := db.crumbs(); len(crumbs) >= crumbLimit {
		return db.rewrite(crumbs, func(plumbing.Hash) bool { return true })
	}
	return nil
}

// Sweep drops the objects that are not live, except from a large pack that it
// would shrink by less than a tenth.
func (db *DB) Sweep(live func(plumbing.Hash) bool) error {
	var names []string
	for name, p := range db.packs {
		var dead int64
		for id, size := range p.sizes() {
			if !live(id) {
				dead += size
			}
		}
		if dead > 0 && (p.size <= deltaPackBytes || dead*10 >= p.size) {
			names = append(names, name)
		}
	}
	return db.rewrite(names, live)
}

// rewrite copies what is to be kept of some packs to new ones, and then deletes them.
func (db *DB) rewrite(names []string, keep func(plumbing.Hash) bool) error {
	r := rewriter{db: db, batch: db.Begin(), held: memory.NewStorage()}
	r.batch.force = true
	defer r.batch.Discard()
	for _, name := range names {
		p := db.packs[name]
		for id := range p.sizes() {
			if !keep(id) {
				continue
			}
			if err := r.add(id, p.size <= deltaPackBytes); err != nil {
				return err
			}
		}
	}
	written, err := r.batch.commit()
	if err := errors.Join(err, r.flush(), db.Sync()); err != nil {
		return err
	}
	for _, name := range names {
		if slices.Contains(written, name) || slices.Contains(r.written, name) {
			continue // a killed rewrite has made this very pack before
		}
		db.forget(name)
		path := filepath.Join(db.dir, name)
		if err := errors.Join(os.Remove(path+".idx"), os.Remove(path+".pack")); err != nil {
			return err
		}
	}
	return nil
}

type rewriter struct {
	db        *DB
	batch     *Batch
	held      *memory.Storage // for the search for deltas
	heldBytes int64
	written   []string
}

func (r *rewriter) add(id plumbing.Hash, deltas bool) error {
	object, err := r.db.Get(id)
	if err != nil {
		return err
	}
	if !deltas || object.Size() > Large {
		content, err := object.Reader()
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = r.batch.Stream(object.Type(), object.Size(), content)
		return err
	}
	held := new(plumbing.MemoryObject)
	held.SetType(object.Type())
	if err := r.db.Copy(held, id); err != nil {
		return err
	}
	if _, err := r.held.SetEncodedObject(held); err != nil {
		return err
	}
	if r.heldBytes += held.Size(); r.heldBytes > deltaBytes {
		return r.flush()
	}
	return nil
}

func (r *rewriter) flush() error {
	if len(r.held.Objects) == 0 {
		return nil
	}
	file, err := os.CreateTemp(r.db.dir, temporary)
	if err != nil {
		return err
	}
	defer discard(file)
	if _, err := packfile.NewEncoder(file, r.held, false).Encode(slices.Collect(maps.Keys(r.held.Objects)), deltaWindow); err != nil {
		return err
	}
	index, err := indexPack(file)
	if err != nil {
		return err
	}
	name, err := r.db.publish(file, index)
	r.written, r.held, r.heldBytes = append(r.written, name), memory.NewStorage(), 0
	return err
}

func indexPack(file *os.File) (*idxfile.MemoryIndex, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	var index idxfile.Writer
	parser, err := packfile.NewParser(packfile.NewScanner(file), &index)
	if err == nil {
		_, err = parser.Parse()
	}
	if err != nil {
		return nil, err
	}
	return index.Index()
}
