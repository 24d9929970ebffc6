package objects

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/klauspost/compress/zlib"
)

// Batch is objects on their way into a DB. Put and Stream may be called concurrently.
type Batch struct {
	db    *DB
	force bool // whether to write even what the DB has

	mu     sync.Mutex
	seen   map[plumbing.Hash]bool
	held   map[plumbing.Hash]*plumbing.MemoryObject // if the batch is readable
	shared *draft                                   // for the small objects
	idle   []*draft                                 // for large ones, each of which has a draft to itself while it is written
}

// Begin starts a batch. The caller must call [Batch.Discard] in the end.
func (db *DB) Begin() *Batch { return &Batch{db: db, seen: map[plumbing.Hash]bool{}} }

// BeginReadable starts a batch for one goroutine, whose objects the DB can read at once.
func (db *DB) BeginReadable() *Batch {
	db.open = db.Begin()
	db.open.held = map[plumbing.Hash]*plumbing.MemoryObject{}
	return db.open
}

// Has reports whether an object was stored before the batch began.
func (b *Batch) Has(id plumbing.Hash) bool { return b.db.Has(id) }

// Epoch returns that of the DB, which counts what the batch has taken so far as stored.
func (b *Batch) Epoch() Epoch { return b.db.epoch }

// claim reports whether it falls to the caller to write an object.
func (b *Batch) claim(id plumbing.Hash) bool {
	if !b.force && b.db.Has(id) {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	first := !b.seen[id]
	b.seen[id] = true
	return first
}

var (
	buffers     = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	compressors = sync.Pool{New: func() any {
		w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // the level is valid
		return w
	}}
)

// encode writes an object as a pack holds it: the type and size, then the content.
func encode(w io.Writer, kind plumbing.ObjectType, size int64, content io.Reader) error {
	header := []byte{byte(kind)<<4 | byte(size&0x0f)}
	for rest := size >> 4; rest > 0; rest >>= 7 {
		header[len(header)-1] |= 0x80
		header = append(header, byte(rest&0x7f))
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	compressor := compressors.Get().(*zlib.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(w)
	n, err := io.Copy(compressor, content)
	if err == nil && n != size {
		err = io.ErrUnexpectedEOF
	}
	return errors.Join(err, compressor.Close())
}

// Put adds an object.
func (b *Batch) Put(kind plumbing.ObjectType, content []byte) (id plumbing.Hash, err error) {
	sum := newHash(kind, int64(len(content)))
	sum.Write(content)
	if id = plumbing.Hash(sum.Sum(nil)); !b.claim(id) {
		return id, nil
	}
	if b.held != nil {
		b.held[id] = new(plumbing.MemoryObject)
		b.held[id].SetType(kind)
		_, _ = b.held[id].Write(content) // to memory
	}
	encoded := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(encoded)
	encoded.Reset()
	if err := encode(encoded, kind, int64(len(content)), bytes.NewReader(content)); err != nil {
		return id, err
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shared == nil {
		if b.shared, err = b.db.newDraft(); err != nil {
			return id, err
		}
	}
	_, err = b.shared.Write(encoded.Bytes())
	b.shared.accept(id)
	return id, err
}

// Stream adds an object of size bytes. With fewer, the error is [io.ErrUnexpectedEOF].
func (b *Batch) Stream(kind plumbing.ObjectType, size int64, content io.Reader) (id plumbing.Hash, err error) {
	d, err := b.borrow()
	if err != nil {
		return id, err
	}
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.idle = append(b.idle, d)
	}()
	sum := newHash(kind, size)
	err = encode(d, kind, size, io.TeeReader(io.LimitReader(content, size), sum))
	if id = plumbing.Hash(sum.Sum(nil)); err == nil && b.claim(id) {
		d.accept(id)
		return id, nil
	}
	return id, errors.Join(err, d.reject())
}

func (b *Batch) borrow() (d *draft, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.idle) == 0 {
		return b.db.newDraft()
	}
	d, b.idle = b.idle[0], b.idle[1:]
	return d, nil
}

func (b *Batch) drafts() []*draft {
	if b.shared != nil {
		b.idle, b.shared = append(b.idle, b.shared), nil
	}
	return b.idle
}

// Commit makes the objects visible, and [DB.Sync] durable. With none, it touches no disk.
func (b *Batch) Commit() error {
	_, err := b.commit()
	return err
}

func (b *Batch) commit() (names []string, err error) {
	for _, d := range b.drafts() {
		if d.count == 0 {
			continue
		}
		index, err := d.seal()
		if err != nil {
			return nil, err
		}
		name, err := b.db.publish(d.file, index)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	clear(b.seen)
	return names, nil
}

// Discard drops what has not been committed.
func (b *Batch) Discard() {
	for _, d := range b.drafts() {
		discard(d.file)
	}
	if len(b.seen) > 0 {
		b.db.epoch++
	}
	b.idle, b.held = nil, nil
}
