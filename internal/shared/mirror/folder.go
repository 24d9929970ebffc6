// Package mirror keeps a folder on the host and one in a sandbox on another machine
// alike, by sending only what has changed. The host's is a stage, so what arrives
// there is vetted before it goes any further.
//
// Each end has a [Folder], which remembers its files as they last crossed. The host
// drives a [Mirror] over one connection, and the guest answers with [Serve].
package mirror

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/djherbis/times"

	"iflow/internal/shared/watch"
)

// The limits are those of a stage.
const maxFiles, maxDepth = 2_000_000, 200

// ErrTooLarge means that a folder, or the changes to it, are past a limit.
var ErrTooLarge = errors.New("too much to mirror")

// state tells whether a file has changed. For a folder, only the mode counts.
type state struct {
	mode                    fs.FileMode
	size, modified, changed int64
}

func stateOf(info fs.FileInfo) state {
	s := state{mode: info.Mode() & (fs.ModeType | fs.ModePerm)}
	if !info.IsDir() {
		s.size, s.modified = info.Size(), info.ModTime().UnixNano()
		if t := times.Get(info); t.HasChangeTime() {
			s.changed = t.ChangeTime().UnixNano()
		}
	}
	return s
}

// recent reports whether a file could be written again within the same tick of its clock.
func (s state) recent() bool { return time.Since(time.Unix(0, s.changed)) < 50*time.Millisecond }

// Folder is one end. Its names are slash-separated paths.
type Folder struct {
	// Stays, if set, is asked once about each name that appears here. One that stays
	// crosses in neither direction, nor does anything beneath it.
	Stays func(name string, isDir bool) bool

	root  *os.Root
	known map[string]state
	left  map[string]bool
	// sums has the content of the files that were sent while they were recent.
	sums map[string][sha256.Size]byte

	watcher watch.Watcher
	// watched says that the watcher has seen every change since the last look. Unsent
	// has the names that are to be looked at all the same.
	watched bool
	unsent  []string
}

// Open returns a folder of which nothing has crossed. The caller must close it.
func Open(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	return &Folder{root: root, known: map[string]state{}, left: map[string]bool{}, sums: map[string][sha256.Size]byte{}}, err
}

// Close releases the folder.
func (f *Folder) Close() {
	f.root.Close()
	f.watcher.Close()
}

// Left returns the names that have stayed so far, in order.
func (f *Folder) Left() []string { return slices.Sorted(maps.Keys(f.left)) }

// resend has all that has crossed count as changed, for another end that is empty.
func (f *Folder) resend() {
	f.watched = false
	for name := range f.known {
		f.known[name] = state{}
	}
}

// leave has some names stay from now on.
func (f *Folder) leave(names []string) {
	for _, name := range names {
		f.left[name] = true
	}
	if len(names) > 0 {
		maps.DeleteFunc(f.known, func(name string, _ state) bool { return within(name, f.left) })
	}
}

// within reports whether a name is in a set, or lies beneath one that is.
func within(name string, set map[string]bool) bool {
	for name != "." && !set[name] {
		name = path.Dir(name)
	}
	return set[name]
}

// rewritten finds the write that has left no trace but in a file's content.
func (f *Folder) rewritten(name string, now state) bool {
	sent, unsure := f.sums[name]
	if !unsure {
		return false
	}
	if !now.recent() {
		delete(f.sums, name)
	}
	content, err := f.readSmall(name)
	return err == nil && sha256.Sum256(content) != sent
}

func (f *Folder) open(name string) (*os.File, error) {
	return f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
