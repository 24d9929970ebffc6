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

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/store/internal/tree"
)

var errChanged = errors.New("it kept changing while it was read")

// file saves a regular file or a symlink.
func (p *pass) file(dir *os.Root, info fs.FileInfo, before *entry) (e *entry, err error) {
	now, node := disk.StampOf(info), tree.Node{Kind: tree.File, Perm: info.Mode().Perm()}
	if info.Mode().Type() == fs.ModeSymlink {
		node = tree.Node{Kind: tree.Symlink}
	}
	stored := p.stored(now, before)
	if stored {
		node.Hash, node.Chunked = before.node.Hash, before.node.Chunked
	}
	if stored && node == before.node { // most files, which then cost no memory
		before.stored, before.linked = p.batch.Epoch(), disk.IsLinked(info)
		return before, nil
	}
	e = &entry{name: info.Name(), node: node, stamp: now, stored: p.batch.Epoch(), linked: disk.IsLinked(info)}
	switch {
	case stored:
		return e, nil
	case node.Kind == tree.Symlink:
		var target string
		if target, err = dir.Readlink(info.Name()); err == nil {
			e.node.Hash = p.put([]byte(target))
		}
	default:
		e.node.Chunked = info.Size() > tree.ChunkSize
		e.node.Hash, err = p.content(dir, info)
	}
	const opening = 16 << 10
	if p.hashed.Add(opening + info.Size()); !now.Settled(p.began) {
		e.stamp, e.read = disk.Stamp{}, new(now)
	}
	p.Progress.Files.Add(1)
	return e, err
}

// stored reports whether a file is as an earlier scan saved it. The chunks of a large
// one are dropped only with the tree that lists them.
func (p *pass) stored(now disk.Stamp, before *entry) bool {
	return before.node.Saved() && now == before.stamp && (before.stored == p.batch.Epoch() || p.batch.Has(before.node.Hash))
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
	if now, err := file.Stat(); err != nil || disk.StampOf(now) != disk.StampOf(info) && (now.Size() <= info.Size() || database) {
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
