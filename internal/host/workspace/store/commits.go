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
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"iflow/internal/host/workspace/store/internal/objects"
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

// commits reads the history of a repository in the workspace, only to describe it.
// Whatever cannot be read is passed over.
type commits struct {
	dir    *os.Root // nil if the repository has gone
	packs  []*packfile.Packfile
	listed bool // whether the packs have been opened
	known  map[string]*commit
}

type commit struct {
	Commit
	time    int64
	parents []string
}

func (s *Store) openCommits(root string) *commits {
	dir, _ := s.locate(root).Open()
	return &commits{dir: dir, known: map[string]*commit{}}
}

func (c *commits) close() {
	for _, pack := range c.packs {
		pack.Close()
	}
	if c.dir != nil {
		c.dir.Close()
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
		meet(id, true)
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
	if known, tried := c.known[id]; tried || c.dir == nil || !plumbing.IsHash(id) {
		return known
	}
	c.known[id] = nil
	header, message, ok := strings.Cut(string(c.object(id)), "\n\n")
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
func (c *commits) object(id string) []byte {
	if file, err := c.open("objects/" + id[:2] + "/" + id[2:]); err == nil {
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
	c.openPacks()
	for _, pack := range c.packs {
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

func (c *commits) openPacks() {
	if c.listed {
		return
	}
	c.listed = true
	dir, err := c.dir.OpenRoot("objects/pack/.")
	if err != nil {
		return
	}
	defer dir.Close()
	const maxPacks = 100
	indexes, _ := fs.Glob(dir.FS(), "pack-*.idx")
	for _, name := range indexes[:min(len(indexes), maxPacks)] {
		name = "objects/pack/" + strings.TrimSuffix(name, ".idx")
		index, err := c.readIndex(name + ".idx")
		if err != nil {
			continue
		}
		if file, err := c.open(name + ".pack"); err == nil {
			c.packs = append(c.packs, packfile.NewPackfileWithCache(index, nil, unlocked{file}, cache.NewObjectLRU(0), 0))
		}
	}
}

func (c *commits) readIndex(name string) (*idxfile.MemoryIndex, error) {
	file, err := c.open(name)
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

func (c *commits) open(name string) (*os.File, error) {
	file, err := c.dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fs.ErrInvalid, file.Close())
	}
	return file, nil
}

// unlocked gives a file the two methods that the library asks for and never calls.
type unlocked struct{ *os.File }

func (unlocked) Lock() error   { return nil }
func (unlocked) Unlock() error { return nil }
