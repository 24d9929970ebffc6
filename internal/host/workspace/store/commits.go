package store

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
)

// Commit is one of the project's.
type Commit struct {
	Hash string `json:"hash"`
	// Subject is not safe to display as it is.
	Subject string `json:"subject"`
}

func (c Commit) String() string { return short(c.Hash) + " " + quote(c.Subject) }

const (
	// maxListed bounds the commits that are listed for one ref, and maxWalked those that are read.
	maxListed, maxWalked = 20, 5000
	maxCommit            = 64 << 10
)

// commits reads the history of a repository, only to describe it. Whatever cannot be
// read is passed over.
type commits struct {
	sources []*source
	known   map[string]*commit
}

// source is a git directory, in the workspace or in a checkpoint.
type source struct {
	open   func(name string) (gitFile, error)
	names  func() []string // of the files beside the packs
	packs  []*packfile.Packfile
	listed bool // whether the packs have been opened
}

type commit struct {
	Commit
	time    int64
	parents []string
}

// openCommits falls back on a saved state of the repository, for what git has collected since.
func (s *Store) openCommits(root string, saved tree.Node) (c *commits, done func()) {
	c = &commits{known: map[string]*commit{}, sources: []*source{s.savedSource(saved)}}
	dir, err := s.locate(root).Open()
	if err == nil {
		c.sources = slices.Insert(c.sources, 0, liveSource(dir))
	}
	return c, func() {
		for _, source := range c.sources {
			for _, pack := range source.packs {
				pack.Close()
			}
		}
		if err == nil {
			dir.Close()
		}
	}
}

// only returns the newest commits that tip leads to and none of the others does.
func (c *commits) only(tip string, others []string) (list []Commit) {
	excluded := map[string]bool{} // with an entry for each that has been met
	var queue, found []*commit
	meet := func(id string, exclude bool) {
		if was, met := excluded[id]; !met || exclude && !was {
			if excluded[id] = exclude; c.read(id) != nil {
				queue = append(queue, c.read(id))
			}
		}
	}
	if meet(tip, false); queue == nil {
		return nil
	}
	for _, id := range others {
		if meet(id, true); plumbing.IsHash(id) && c.read(id) == nil {
			return nil // or the whole history would be listed
		}
	}
	// Newest first, until all that is left is excluded and older than what was found.
	for walked := 0; walked < maxWalked && slices.ContainsFunc(queue, func(next *commit) bool {
		return !excluded[next.Hash] || found != nil && next.time >= found[len(found)-1].time
	}); walked++ {
		slices.SortStableFunc(queue, func(a, b *commit) int { return cmp.Compare(b.time, a.time) })
		next := queue[0]
		if queue = queue[1:]; !excluded[next.Hash] {
			found = append(found, next)
		}
		for _, parent := range next.parents {
			meet(parent, excluded[next.Hash])
		}
	}
	for _, commit := range found {
		if !excluded[commit.Hash] && len(list) < maxListed {
			list = append(list, commit.Commit)
		}
	}
	return list
}

func (c *commits) read(id string) *commit {
	if known, tried := c.known[id]; tried || !plumbing.IsHash(id) {
		return known
	}
	c.known[id] = nil
	var text []byte
	for i := 0; text == nil && i < len(c.sources); i++ {
		text = c.sources[i].object(id)
	}
	header, message, ok := strings.Cut(string(text), "\n\n")
	if !ok {
		return nil
	}
	subject, _, _ := strings.Cut(message, "\n")
	found := &commit{Commit: Commit{id, clip(subject, 200)}}
	for line := range strings.Lines(header) {
		switch words := strings.Fields(line); {
		case strings.HasPrefix(line, "parent ") && len(words) == 2:
			found.parents = append(found.parents, words[1])
		case strings.HasPrefix(line, "committer ") && len(words) > 2:
			found.time, _ = strconv.ParseInt(words[len(words)-2], 10, 64)
		}
	}
	c.known[id] = found
	return found
}

// object returns the beginning of a commit's text.
func (s *source) object(id string) []byte {
	if file, err := s.open("objects/" + id[:2] + "/" + id[2:]); err == nil {
		defer file.Close()
		content, err := zlib.NewReader(file)
		if err != nil {
			return nil
		}
		text, _ := io.ReadAll(io.LimitReader(content, maxCommit))
		if kind, text, _ := bytes.Cut(text, []byte{0}); bytes.HasPrefix(kind, []byte("commit ")) {
			return text
		}
		return nil
	}
	s.openPacks()
	for _, pack := range s.packs {
		if text := packedCommit(pack, plumbing.NewHash(id)); text != nil {
			return text
		}
	}
	return nil
}

// packedCommit follows deltas only while they are small and few, since the pack may be hostile.
func packedCommit(pack *packfile.Packfile, id plumbing.Hash) []byte {
	offset, err := pack.FindOffset(id)
	if err != nil {
		return nil
	}
	const maxDeltas = 64
	var deltas [][]byte
	for len(deltas) < maxDeltas {
		header, err := pack.Scanner().SeekObjectHeader(offset)
		if err != nil || header.Length > maxCommit {
			return nil
		}
		content := bounded{limit: maxCommit}
		if _, _, err := pack.Scanner().NextObject(&content); err != nil {
			return nil
		}
		switch text := content.bytes; header.Type {
		case plumbing.OFSDeltaObject:
			deltas, offset = append(deltas, text), header.OffsetReference
		case plumbing.CommitObject:
			for _, delta := range slices.Backward(deltas) {
				if text = patch(text, delta); text == nil {
					return nil
				}
			}
			return text
		default:
			return nil
		}
	}
	return nil
}

// patch first reads the size of the result, which is the second number in a delta.
func patch(base, delta []byte) []byte {
	sizes := bytes.NewReader(delta)
	_, _ = binary.ReadUvarint(sizes) // an error comes again
	if size, err := binary.ReadUvarint(sizes); err != nil || size > maxCommit {
		return nil
	}
	text, _ := packfile.PatchDelta(base, delta)
	return text
}

// bounded is a buffer that refuses to grow past a limit.
type bounded struct {
	bytes []byte
	limit int
}

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.bytes)+len(p) > b.limit {
		return 0, bytes.ErrTooLarge
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}

func (s *source) openPacks() {
	if s.listed {
		return
	}
	s.listed = true
	const maxPacks = 100
	indexes := slices.DeleteFunc(s.names(), func(name string) bool { return !strings.HasPrefix(name, "pack-") || !strings.HasSuffix(name, ".idx") })
	for _, name := range indexes[:min(len(indexes), maxPacks)] {
		name = packFolder + strings.TrimSuffix(name, ".idx")
		index, err := s.readIndex(name + ".idx")
		if err != nil {
			continue
		}
		if file, err := s.open(name + ".pack"); err == nil {
			s.packs = append(s.packs, packfile.NewPackfileWithCache(index, nil, readOnly{file}, cache.NewObjectLRU(0), 0))
		}
	}
}

func (s *source) readIndex(name string) (*idxfile.MemoryIndex, error) {
	file, err := s.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const maxIndex = 128 << 20
	if info, err := file.Stat(); err != nil || info.Size() > maxIndex {
		return nil, cmp.Or(err, bytes.ErrTooLarge)
	}
	return objects.ReadIndex(file)
}

const packFolder = "objects/pack/"

func liveSource(dir *os.Root) *source {
	return &source{
		open: func(name string) (gitFile, error) {
			file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
			if err != nil {
				return nil, err
			}
			if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
				return nil, errors.Join(fs.ErrInvalid, file.Close())
			}
			return file, nil
		},
		names: func() (names []string) {
			if packs, err := dir.OpenRoot(packFolder + "."); err == nil {
				defer packs.Close()
				names, _ = fs.Glob(packs.FS(), "*")
			}
			return names
		},
	}
}

func (s *Store) savedSource(dir tree.Node) *source {
	return &source{
		open: func(name string) (gitFile, error) {
			n, _ := tree.Lookup(s.db, dir, name) // then it is no file
			content, err := tree.Open(s.db, n)
			return savedFile{content}, err
		},
		names: func() []string {
			n, _ := tree.Lookup(s.db, dir, path.Clean(packFolder))
			listing, _ := tree.Read(s.db, n)
			return keysOf(listing)
		},
	}
}

// gitFile is an open file of a source.
type gitFile interface {
	fs.File
	io.ReaderAt
	io.Seeker
}

// savedFile tells nothing of itself but its size.
type savedFile struct{ *io.SectionReader }

func (f savedFile) Stat() (fs.FileInfo, error) { return sized{size: f.Size()}, nil }
func (savedFile) Close() error                 { return nil }

type sized struct {
	fs.FileInfo
	size int64
}

func (s sized) Size() int64 { return s.size }

// readOnly gives a file the methods that the library asks for and never calls.
type readOnly struct{ gitFile }

func (readOnly) Name() string              { return "" }
func (readOnly) Write([]byte) (int, error) { return 0, errors.ErrUnsupported }
func (readOnly) Truncate(int64) error      { return errors.ErrUnsupported }
func (readOnly) Lock() error               { return nil }
func (readOnly) Unlock() error             { return nil }
