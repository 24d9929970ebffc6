package scan

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/djherbis/times"
	"github.com/docker/go-units"
	"github.com/go-git/go-git/v5/plumbing"

	"iflow/checkpoint/internal/objects"
	"iflow/checkpoint/internal/tree"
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
	s := stamp{identify(info), info.Size(), info.ModTime().UnixNano(), info.ModTime().UnixNano()}
	if t := times.Get(info); t.HasChangeTime() {
		s.Changed = t.ChangeTime().UnixNano()
	}
	return s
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

func (p *pass) file(dir *os.Root, info fs.FileInfo, before *entry) (e *entry, err error) {
	e = &entry{Node: tree.Node{Kind: tree.File, Perm: info.Mode().Perm()}, Stamp: stampOf(info), linked: hasOtherNames(info)}
	isLink := info.Mode().Type() == fs.ModeSymlink
	if isLink {
		e.Node = tree.Node{Kind: tree.Symlink}
	}
	switch {
	case !isLink && !info.Mode().IsRegular():
		return skipped("it is a socket, pipe or device"), nil
	case info.Size() > p.maxFile:
		return skipped("it is larger than " + units.BytesSize(float64(p.maxFile))), nil
	case e.Stamp == before.Stamp && (!p.stale || p.batch.Has(before.Node.Hash)):
		e.Node.Hash = before.Node.Hash
		return e, nil
	case isLink:
		var target string
		if target, err = dir.Readlink(info.Name()); err == nil {
			e.Node.Hash = p.put([]byte(target))
		}
	default:
		e.Node.Hash, err = p.content(dir, info)
	}
	const opening = 16 << 10
	if p.hashed.Add(opening + info.Size()); !e.Stamp.settled(p.began) {
		e.Stamp = stamp{}
	}
	return e, err
}

func (p *pass) put(content []byte) plumbing.Hash {
	id, err := p.batch.Put(plumbing.BlobObject, content)
	if err != nil {
		p.fail(err)
	}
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
	if info.Size() > objects.Large {
		source := &source{pass: p, file: file}
		id, err = p.batch.Stream(plumbing.BlobObject, info.Size(), source)
		if err != nil && source.err == nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			p.fail(err)
		}
		err = source.err
	} else {
		content := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(content)
		content.Reset()
		if _, err = content.ReadFrom(io.LimitReader(file, info.Size())); err == nil {
			id = p.put(content.Bytes())
		}
	}
	// What was read of a log that has only grown is a state that it had.
	if now, failure := file.Stat(); failure != nil || stampOf(now) != stampOf(info) && now.Size() <= info.Size() {
		return id, errChanged
	}
	return id, err
}

// source is a large file, whose reading can be cancelled and whose errors are told apart.
type source struct {
	*pass
	file *os.File
	err  error
}

func (s *source) Read(p []byte) (n int, err error) {
	if err = s.ctx.Err(); err == nil {
		n, err = s.file.Read(p)
	}
	if s.err = err; errors.Is(err, io.EOF) {
		s.err = errChanged // no more is asked for than it had
	}
	return n, err
}
