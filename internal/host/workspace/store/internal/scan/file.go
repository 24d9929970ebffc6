package scan

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/tree"
)

var errChanged = errors.New("it kept changing while it was read")

// identity tells one file from another. It is zero where the system has none.
type identity struct{ Device, Inode uint64 }

// stamp changes whenever a file does, since no program can set the change time.
type stamp struct {
	ID                      identity
	Size, Modified, Changed int64
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{identify(info), info.Size(), info.ModTime().UnixNano(), disk.ChangeTime(info).UnixNano()}
}

// settled reports whether a write after now would get a later stamp. One within
// the same tick of the file system's clock would not.
func (s stamp) settled(now time.Time) bool {
	tick := 50 * time.Millisecond
	if s.Changed%int64(10*time.Millisecond) == 0 {
		tick = 2 * time.Second // a coarse clock, such as FAT's
	}
	return s.Changed < now.Add(-tick).UnixNano()
}

// file saves a regular file or a symlink.
func (p *pass) file(dir *os.Root, info fs.FileInfo, before *entry) (e *entry, err error) {
	now := stampOf(info)
	e = &entry{Node: tree.Node{Kind: tree.File, Perm: info.Mode().Perm()}, Stamp: now, read: now, linked: hasOtherNames(info)}
	if info.Mode().Type() == fs.ModeSymlink {
		e.Node = tree.Node{Kind: tree.Symlink}
	}
	switch {
	case p.stored(now, before):
		e.Node.Hash, e.Node.Chunked = before.Node.Hash, before.Node.Chunked
		return e, nil
	case e.Node.Kind == tree.Symlink:
		var target string
		if target, err = dir.Readlink(info.Name()); err == nil {
			e.Node.Hash = p.put([]byte(target))
		}
	default:
		e.Node.Chunked = info.Size() > tree.ChunkSize
		e.Node.Hash, err = p.content(dir, info)
	}
	const opening = 16 << 10
	if p.hashed.Add(opening + info.Size()); !e.Stamp.settled(p.began) {
		e.Stamp = stamp{}
	}
	p.Progress.Files.Add(1)
	return e, err
}

// stored reports whether a file is as an earlier scan saved it. The chunks of a large
// one are dropped only with the tree that lists them.
func (p *pass) stored(now stamp, before *entry) bool {
	return before.Node.Saved() && now == before.Stamp && (!p.stale && !p.again || p.batch.Has(before.Node.Hash))
}

func (p *pass) put(content []byte) plumbing.Hash {
	id, err := p.batch.Put(plumbing.BlobObject, content)
	if err != nil {
		p.fail(err)
	}
	p.Progress.Bytes.Add(int64(len(content)))
	return id
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// content stores a file. Its errors are about that file: one of the store's ends the scan.
func (p *pass) content(dir *os.Root, info fs.FileInfo) (id plumbing.Hash, err error) {
	file, err := dir.OpenFile(info.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return id, err
	}
	defer file.Close()
	if now, err := file.Stat(); err != nil || !os.SameFile(info, now) || !now.Mode().IsRegular() {
		return id, errChanged
	}
	chunk := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(chunk)
	var chunks []plumbing.Hash
	database := false
	for left := info.Size(); left > 0 || chunks == nil; left -= tree.ChunkSize {
		chunk.Reset()
		if _, err := chunk.ReadFrom(io.LimitReader(file, min(left, tree.ChunkSize))); err != nil || p.ctx.Err() != nil {
			return id, cmp.Or(err, p.ctx.Err())
		}
		database = database || chunks == nil && disk.IsDatabase(chunk.Bytes())
		chunks = append(chunks, p.put(chunk.Bytes()))
	}
	// What was read of a log that has only grown is a state that it had. That is not so of a database.
	if now, err := file.Stat(); err != nil || stampOf(now) != stampOf(info) && (now.Size() <= info.Size() || database) {
		return id, errChanged
	}
	if len(chunks) == 1 {
		return chunks[0], nil
	}
	if id, err = tree.WriteChunks(p.batch, chunks); err != nil {
		p.fail(err)
	}
	return id, nil
}
