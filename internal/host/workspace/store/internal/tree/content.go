package tree

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"iflow/internal/host/workspace/store/internal/objects"
)

// ChunkSize is that of each chunk of a file but the last. Logs grow at the end and
// databases change in place, so fixed chunks serve as well as ones cut by content.
const ChunkSize = objects.Large

// WriteChunks stores the list of a large file's chunks.
func WriteChunks(batch *objects.Batch, chunks []plumbing.Hash) (plumbing.Hash, error) {
	entries := make([]Entry, len(chunks))
	for i, id := range chunks {
		entries[i] = Entry{Name: fmt.Sprintf("%08d", i), Mode: filemode.Regular, Hash: id}
	}
	return writeEntries(batch, entries)
}

// Blobs returns the objects that hold the content of a file or symlink, in order.
func Blobs(db *objects.DB, n Node) ([]plumbing.Hash, error) {
	if !n.Chunked {
		return []plumbing.Hash{n.Hash}, nil
	}
	entries, err := Entries(db, n.Hash)
	blobs := make([]plumbing.Hash, len(entries))
	for i, e := range entries {
		blobs[i] = e.Hash
	}
	return blobs, err
}

// Copy writes the content of a file or symlink to w, and fails if it is damaged.
func Copy(db *objects.DB, w io.Writer, n Node) error {
	blobs, err := Blobs(db, n)
	for i := 0; err == nil && i < len(blobs); i++ {
		err = db.Copy(w, blobs[i])
	}
	return err
}

// Size returns the length of the content of a file or symlink.
func Size(db *objects.DB, n Node) (int64, error) {
	blobs, err := Blobs(db, n)
	if err != nil {
		return 0, err
	}
	last, err := db.Get(blobs[len(blobs)-1])
	if err != nil {
		return 0, err
	}
	return int64(len(blobs)-1)*ChunkSize + last.Size(), nil
}

// SameContent also knows a large file that the first version of the store kept whole.
func SameContent(db *objects.DB, a, b Node) bool {
	if a.Chunked == b.Chunked {
		return a.Hash == b.Hash
	} else if b.Chunked {
		a, b = b, a
	}
	size, err := Size(db, a)
	if other, _ := Size(db, b); err != nil || size != other {
		return false
	}
	whole := plumbing.NewHasher(plumbing.BlobObject, size)
	return Copy(db, whole, a) == nil && whole.Sum() == b.Hash
}

// Open gives access to any part of a file, and holds one chunk of it at a time.
func Open(db *objects.DB, n Node) (*io.SectionReader, error) {
	if n.Kind != File {
		return nil, fs.ErrNotExist
	}
	blobs, errBlobs := Blobs(db, n)
	size, errSize := Size(db, n)
	if err := cmp.Or(errBlobs, errSize); err != nil {
		return nil, err
	} else if size > int64(len(blobs))*ChunkSize { // the first version of the store kept it whole
		return nil, bytes.ErrTooLarge
	}
	return io.NewSectionReader(&chunks{db: db, blobs: blobs, held: -1}, 0, size), nil
}

// chunks is read only within the size of its file.
type chunks struct {
	db      *objects.DB
	blobs   []plumbing.Hash
	held    int64
	content []byte
}

func (c *chunks) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if i := at / ChunkSize; i != c.held {
			c.held = -1
			if c.content, err = c.db.Read(c.blobs[i]); err != nil {
				return n, err
			}
			c.held = i
		}
		if at%ChunkSize >= int64(len(c.content)) {
			return n, io.ErrUnexpectedEOF
		}
		n += copy(p[n:], c.content[at%ChunkSize:])
	}
	return n, nil
}
