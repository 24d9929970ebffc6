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
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/djherbis/times"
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
}

// Open returns a folder of which nothing has crossed. The caller must close it.
func Open(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	return &Folder{root: root, known: map[string]state{}, left: map[string]bool{}, sums: map[string][sha256.Size]byte{}}, err
}

// Close releases the folder.
func (f *Folder) Close() { f.root.Close() }

// resend has all that has crossed count as changed, for another end that is empty.
func (f *Folder) resend() {
	for name := range f.known {
		f.known[name] = state{}
	}
}

// leave has some names stay from now on.
func (f *Folder) leave(names []string) {
	for _, name := range names {
		f.left[name] = true
	}
	maps.DeleteFunc(f.known, func(name string, _ state) bool { return len(names) > 0 && f.staysIn(name) != "" })
}

// staysIn returns the name that stays, if name is that or lies beneath it.
func (f *Folder) staysIn(name string) string {
	for ; name != "."; name = path.Dir(name) {
		if f.left[name] {
			return name
		}
	}
	return ""
}

// changes returns the names that are not as they last crossed, in the order in which they are
// to be sent. Those of folders end in a slash.
func (f *Folder) changes() ([]string, error) {
	s := scan{Folder: f, seen: make(map[string]bool, len(f.known))}
	if err := s.walk(f.root, "", 0); err != nil {
		return nil, err
	}
	var gone []string
	for name := range f.known {
		if !s.seen[name] && !slices.ContainsFunc(s.closed, func(dir string) bool { return strings.HasPrefix(name, dir) }) {
			gone = append(gone, name)
		}
	}
	// What is in a folder goes before it does, and a commit arrives before the ref to it.
	slices.SortFunc(gone, func(a, b string) int { return strings.Compare(b, a) })
	slices.Sort(s.objects)
	slices.Sort(s.changed)
	return slices.Concat(gone, s.objects, s.changed), nil
}

type scan struct {
	*Folder
	seen             map[string]bool
	changed, objects []string
	// closed are the folders that cannot be listed. What they held has not gone.
	closed []string
}

func (s *scan) walk(dir *os.Root, prefix string, depth int) error {
	entries, err := list(dir)
	if err != nil || depth > maxDepth {
		s.closed = append(s.closed, prefix)
		return nil
	}
	for _, info := range entries {
		name, now := prefix+info.Name(), stateOf(info)
		was, known := s.known[name]
		if now.mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 || s.left[name] {
			continue
		}
		if !known && s.Stays != nil && s.Stays(name, info.IsDir()) {
			s.left[name] = true
			continue
		}
		if s.seen[name] = true; len(s.seen) > maxFiles {
			return fmt.Errorf("%w: there are more than %d files", ErrTooLarge, maxFiles)
		}
		if info.IsDir() {
			name += "/"
		}
		switch changed := !known || now != was || s.rewritten(name, now); {
		case changed && strings.Contains("/"+name, "/.git/objects/"):
			s.objects = append(s.objects, name)
		case changed:
			s.changed = append(s.changed, name)
		}
		if info.IsDir() {
			if err := s.descend(dir, info.Name(), name, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scan) descend(parent *os.Root, base, prefix string, depth int) error {
	dir, err := parent.OpenRoot(base + "/.") // which does not block if it has just become a pipe
	if err != nil {
		s.closed = append(s.closed, prefix)
		return nil
	}
	defer dir.Close()
	return s.walk(dir, prefix, depth)
}

func list(dir *os.Root) ([]fs.FileInfo, error) {
	file, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdir(-1)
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
