package scan

import (
	"crypto/sha1"
	"crypto/subtle"
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/disk"
	"iflow/internal/shared/ignore"
)

// This file is how a change is noticed in what is not saved.

// fingerprint changes whenever a file does. It holds nothing of the content.
func fingerprint(name string, info fs.FileInfo) plumbing.Hash {
	s, text := disk.StampOf(info), append(make([]byte, 0, 256), name...)
	if info.IsDir() { // its times change when a temporary file comes and goes
		s = disk.Stamp{}
	}
	for _, n := range []int64{int64(info.Mode()), s.Size, s.Modified, s.Changed} {
		text = binary.BigEndian.AppendUint64(text, uint64(n))
	}
	return sha1.Sum(text)
}

// summary is the fingerprint and the size of all that is in a folder.
type summary struct {
	mu           sync.Mutex
	hash         plumbing.Hash
	files, bytes int64
}

// summarize looks at all that is in a folder. The place is its parent's, with the folder's own path.
func (p *pass) summarize(at place, info fs.FileInfo) *summary {
	total := &summary{hash: fingerprint("", info)}
	var working sync.WaitGroup
	var walk func(dir *os.Root, info fs.FileInfo, path string)
	descend := func(parent *os.Root, info fs.FileInfo, path string) {
		// Of what cannot be read, nothing can be said.
		if dir, err := parent.OpenRoot(info.Name() + "/."); err == nil && !p.delegate(&working, func() { walk(dir, info, path) }) {
			walk(dir, info, path)
		}
	}
	walk = func(dir *os.Root, info fs.FileInfo, path string) {
		defer dir.Close()
		for _, name := range p.names(dir, filepath.Join(at.path, path), info) {
			info, err := dir.Lstat(name)
			if err != nil || p.ctx.Err() != nil {
				continue
			}
			sum := fingerprint(path+name, info)
			total.mu.Lock()
			subtle.XORBytes(total.hash[:], total.hash[:], sum[:]) // so that the order does not matter
			total.files, total.bytes = total.files+1, total.bytes+info.Size()
			total.mu.Unlock()
			if info.IsDir() && strings.Count(path, "/") < maxDepth {
				descend(dir, info, path+name+"/")
			}
		}
	}
	descend(at.Root, info, "")
	working.Wait()
	return total
}

// names returns those in a folder, in no order.
func (p *pass) names(dir *os.Root, path string, info fs.FileInfo) (names []string) {
	for _, folder := range p.Surveys {
		if names, known := folder.Names(path, disk.StampOf(info)); known {
			return names
		}
	}
	children, _, _ := ignore.Scope{}.Read(dir)
	for _, child := range children {
		names = append(names, child.Name())
	}
	return names
}
