package objects

import (
	"bufio"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"golang.org/x/sync/errgroup"
)

// packHeader is the signature and version. The count of objects follows.
const packHeader = "PACK\x00\x00\x00\x02"

// draft is a pack that is being written. Unlike the library's encoder, it takes
// objects that were compressed elsewhere, before their number is known.
type draft struct {
	file  *os.File
	out   *bufio.Writer
	index idxfile.Writer
	count uint32
	// The object in hand lies between start and end.
	start, end int64
	crc        uint32
}

func (db *DB) newDraft() (*draft, error) {
	file, err := os.CreateTemp(db.dir, temporary)
	if err != nil {
		return nil, err
	}
	d := &draft{file: file, out: bufio.NewWriterSize(nil, 64<<10), start: int64(len(packHeader) + 4)}
	d.rewind()
	return d, nil
}

func (d *draft) Write(p []byte) (int, error) {
	d.end, d.crc = d.end+int64(len(p)), crc32.Update(d.crc, crc32.IEEETable, p)
	return d.out.Write(p)
}

func (d *draft) accept(id plumbing.Hash) {
	d.index.Add(id, uint64(d.start), d.crc)
	d.count, d.start, d.crc = d.count+1, d.end, 0
}

func (d *draft) reject() error {
	err := errors.Join(d.out.Flush(), d.file.Truncate(d.start))
	d.rewind()
	return err
}

func (d *draft) rewind() {
	d.end, d.crc = d.start, 0
	d.out.Reset(io.NewOffsetWriter(d.file, d.start))
}

// seal writes the header and the checksum.
func (d *draft) seal() (*idxfile.MemoryIndex, error) {
	_, err := d.file.WriteAt(binary.BigEndian.AppendUint32([]byte(packHeader), d.count), 0)
	if err := errors.Join(err, d.out.Flush()); err != nil {
		return nil, err
	}
	sum := sha1.New()
	if _, err := io.Copy(sum, io.NewSectionReader(d.file, 0, d.end)); err != nil {
		return nil, err
	}
	if _, err := d.file.WriteAt(sum.Sum(nil), d.end); err != nil {
		return nil, err
	}
	if err := d.index.OnFooter(plumbing.Hash(sum.Sum(nil))); err != nil {
		return nil, err
	}
	return d.index.Index()
}

// publish gives a finished pack its name, and then its index, by which it is seen.
func (db *DB) publish(file *os.File, index *idxfile.MemoryIndex) (name string, err error) {
	indexFile, err := os.CreateTemp(db.dir, temporary)
	if err != nil {
		return "", err
	}
	defer discard(indexFile)
	out := bufio.NewWriter(indexFile)
	_, err = idxfile.NewEncoder(out).Encode(index)
	if err := errors.Join(err, out.Flush()); err != nil {
		return "", err
	}
	var syncing errgroup.Group // together, the two can share a write of the journal
	for _, f := range []*os.File{file, indexFile} {
		syncing.Go(func() error { return errors.Join(f.Sync(), f.Close()) })
	}
	if err := syncing.Wait(); err != nil {
		return "", err
	}

	name = "pack-" + plumbing.Hash(index.PackfileChecksum).String()
	if err := os.Rename(file.Name(), filepath.Join(db.dir, name+".pack")); err != nil {
		return "", err
	}
	if err := os.Rename(indexFile.Name(), filepath.Join(db.dir, name+".idx")); err != nil {
		return "", err
	}
	if db.packs[name] != nil {
		db.forget(name)
	}
	return name, db.add(name, index)
}

// Sync makes the packs' names durable, as their content already is.
func (db *DB) Sync() error { return SyncDir(db.dir) }

// SyncDir makes the names in a folder durable.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// discard removes a temporary file, unless it has been published.
func discard(file *os.File) {
	file.Close()
	_ = os.Remove(file.Name())
}
