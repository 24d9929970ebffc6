// Package tree stores a folder's listing as a git tree.
//
// A tree cannot hold permissions, names that git reserves, or word of what was left
// out. So such a name is escaped, and the rest goes in a file of notes, which
// most folders do not need. A large file is a tree of chunks, so that a change to
// a part of it stores only that part.
//
// go-git's package for trees and commits would link in OpenPGP, for two formats of
// a few lines each.
package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"iflow/internal/host/workspace/store/internal/objects"
)

const (
	// notesName is not the escaped form of any name.
	notesName = "%%"
	// A note begins with one of these, or is permissions alone.
	leftOut = "-"
	chunked = "c"
)

// Kind is what an entry is.
type Kind uint8

// The kinds.
const (
	Absent Kind = iota
	File
	Symlink
	Dir
	// LeftOut existed, and was not saved.
	LeftOut
)

// Reason is why a path was left out. It is zero in the first version of the store.
type Reason byte

// The reasons, as the notes spell them.
const (
	Secret      Reason = 's'
	Rebuildable Reason = 'r'
	OverBudget  Reason = 'b' // ignored, and past the budget for such files
	TooLarge    Reason = 'l'
	Special     Reason = 'p' // a socket, pipe or device
	Unreadable  Reason = 'u'
	Unsteady    Reason = 'c' // it changed while it was read
	Control     Reason = 'g' // a part of a repository that can run programs or hold credentials
)

// Node is the state of one path. Two that are equal are the same all the way down.
type Node struct {
	Kind Kind
	Perm fs.FileMode
	// Hash names the content. For what was left out, it is a fingerprint of names,
	// sizes and times, or zero.
	Hash plumbing.Hash
	// Chunked means that Hash names a tree, whose blobs in order are the file.
	Chunked bool
	// Why and Folder are for what was left out.
	Why    Reason
	Folder bool
}

// Saved reports whether the node has content.
func (n Node) Saved() bool { return n.Kind != Absent && n.Kind != LeftOut }

// Listing is the entries of a folder, by name.
type Listing map[string]Node

func (n Node) gitMode() filemode.FileMode {
	switch {
	case n.Kind == Dir, n.Chunked:
		return filemode.Dir
	case n.Kind == Symlink:
		return filemode.Symlink
	case n.Perm&0o100 != 0:
		return filemode.Executable
	}
	return filemode.Regular
}

var usual = map[filemode.FileMode]Node{
	filemode.Dir: {Kind: Dir, Perm: 0o755}, filemode.Symlink: {Kind: Symlink},
	filemode.Executable: {Kind: File, Perm: 0o755}, filemode.Regular: {Kind: File, Perm: 0o644},
}

// escape disguises a name that some file system takes for .git, or whose content
// git fsck would judge. It errs on the side of escaping.
func escape(name string) string {
	invisible := func(r rune) bool { return '\u200c' <= r && r <= '\u206f' || r == '\ufeff' }
	gitsOwn := len(name) >= 4 && strings.EqualFold(name[:4], ".git") && name != ".gitignore" && name != ".github"
	if gitsOwn || name[0] == '%' || strings.ContainsAny(name, `/\~`) || strings.ContainsFunc(name, invisible) {
		return "%" + url.QueryEscape(name)
	}
	return name
}

func unescape(name string) (string, error) {
	if escaped, ok := strings.CutPrefix(name, "%"); ok {
		return url.QueryUnescape(escaped)
	}
	return name, nil
}

// Write stores a listing.
func Write(batch *objects.Batch, listing Listing) (plumbing.Hash, error) {
	entries := make([]Entry, 0, len(listing)+1)
	var notes []string
	for name, n := range listing {
		if n.Kind == LeftOut {
			note := leftOut
			if n.Why != 0 {
				note += string(n.Why) + n.Hash.String()
			}
			if n.Folder {
				note += "/"
			}
			notes = append(notes, note+" "+url.QueryEscape(name)+"\n")
			continue
		}
		if n.Chunked {
			notes = append(notes, fmt.Sprintf("%s%o %s\n", chunked, n.Perm, url.QueryEscape(name)))
		} else if n.Perm != usual[n.gitMode()].Perm {
			notes = append(notes, fmt.Sprintf("%o %s\n", n.Perm, url.QueryEscape(name)))
		}
		entries = append(entries, Entry{Name: escape(name), Mode: n.gitMode(), Hash: n.Hash})
	}
	if notes != nil {
		slices.Sort(notes)
		id, err := batch.Put(plumbing.BlobObject, []byte(strings.Join(notes, "")))
		if err != nil {
			return id, err
		}
		entries = append(entries, Entry{Name: notesName, Mode: filemode.Regular, Hash: id})
	}
	return writeEntries(batch, entries)
}

func writeEntries(batch *objects.Batch, entries []Entry) (plumbing.Hash, error) {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(sortName(a), sortName(b)) })
	var content []byte
	for _, e := range entries {
		content = append(strconv.AppendUint(content, uint64(e.Mode), 8), ' ')
		content = append(append(append(content, e.Name...), 0), e.Hash[:]...)
	}
	return batch.Put(plumbing.TreeObject, content)
}

func sortName(e Entry) string {
	if e.Mode == filemode.Dir {
		return e.Name + "/"
	}
	return e.Name
}

// Entry is an entry as git sees it.
type Entry struct {
	Name string
	Mode filemode.FileMode
	Hash plumbing.Hash
}

// Entries returns those of a tree.
func Entries(db *objects.DB, id plumbing.Hash) (entries []Entry, err error) {
	rest, err := db.Read(id)
	for err == nil && len(rest) > 0 {
		head, tail, _ := bytes.Cut(rest, []byte{0})
		mode, name, _ := strings.Cut(string(head), " ")
		e := Entry{Name: name}
		e.Mode, err = filemode.New(mode)
		rest = tail[copy(e.Hash[:], tail):]
		entries = append(entries, e)
	}
	return entries, err
}

// Read returns the listing of a node. Anything but a folder has an empty one.
func Read(db *objects.DB, dir Node) (Listing, error) {
	if dir.Kind != Dir {
		return nil, nil
	}
	entries, err := Entries(db, dir.Hash)
	if err != nil {
		return nil, err
	}
	listing := make(Listing, len(entries))
	var notes []byte
	for _, e := range entries {
		var name string
		if e.Name == notesName {
			notes, err = db.Read(e.Hash)
		} else if name, err = unescape(e.Name); err == nil {
			listing[name] = Node{Kind: usual[e.Mode].Kind, Perm: usual[e.Mode].Perm, Hash: e.Hash}
		}
		if err != nil {
			return nil, err
		}
	}
	return listing, listing.annotate(string(notes))
}

func (l Listing) annotate(notes string) error {
	for line := range strings.Lines(notes) {
		note, escaped, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		name, err := url.QueryUnescape(escaped)
		if err != nil {
			return err
		}
		if rest, ok := strings.CutPrefix(note, leftOut); ok {
			if l[name] = (Node{Kind: LeftOut}); rest != "" {
				sum, folder := strings.CutSuffix(rest[1:], "/")
				l[name] = Node{Kind: LeftOut, Why: Reason(rest[0]), Folder: folder, Hash: plumbing.NewHash(sum)}
			}
			continue
		}
		n := l[name]
		if note, n.Chunked = strings.CutPrefix(note, chunked); n.Chunked {
			n.Kind = File
		}
		perm, err := strconv.ParseUint(note, 8, 9)
		if err != nil {
			return err
		}
		n.Perm = fs.FileMode(perm)
		l[name] = n
	}
	return nil
}

// Lookup finds a slash-separated path. All that is beneath a folder that was left
// out counts as left out.
func Lookup(db *objects.DB, n Node, path string) (Node, error) {
	for name := range strings.SplitSeq(path, "/") {
		if n.Kind == LeftOut {
			break
		}
		listing, err := Read(db, n)
		if err != nil {
			return Node{}, err
		}
		n = listing[name]
	}
	return n, nil
}

// Graft returns a folder with other nodes at some slash-separated paths. A folder
// that is given keeps the entries that it had, and those on the way are made. The
// batch must be readable.
func Graft(db *objects.DB, batch *objects.Batch, dir Node, nodes map[string]Node) (Node, error) {
	listing, err := Read(db, dir)
	if err != nil || len(nodes) == 0 {
		return dir, err
	} else if listing == nil {
		listing, dir = Listing{}, usual[filemode.Dir]
	}
	beneath := map[string]map[string]Node{}
	for path, n := range nodes {
		name, rest, deeper := strings.Cut(path, "/")
		switch given, named := nodes[name]; {
		case deeper && named && given.Kind != Dir:
		case deeper && beneath[name] == nil:
			beneath[name] = map[string]Node{rest: n}
		case deeper:
			beneath[name][rest] = n
		case n.Kind == Absent:
			delete(listing, name)
		case n.Kind == Dir && listing[name].Kind == Dir:
			listing[name] = Node{Kind: Dir, Perm: n.Perm, Hash: listing[name].Hash}
		case n.Kind == Dir:
			if n.Hash, err = Write(batch, nil); err != nil {
				return dir, err
			}
			fallthrough
		default:
			listing[name] = n
		}
	}
	for name, nodes := range beneath {
		if listing[name], err = Graft(db, batch, listing[name], nodes); err != nil {
			return dir, err
		}
	}
	dir.Hash, err = Write(batch, listing)
	return dir, err
}

// Walk visits all that is beneath a node, each folder before its entries. It passes
// over a folder whose listing is damaged.
func Walk(db *objects.DB, dir Node, prefix string, visit func(path string, n Node) error) error {
	listing, err := Read(db, dir)
	if err != nil && !errors.Is(err, objects.ErrDamaged) {
		return err
	}
	for name, n := range listing {
		if strings.Contains(name, "/") {
			continue // another root
		}
		if err := visit(prefix+name, n); err != nil {
			return err
		}
		if err := Walk(db, n, prefix+name+"/", visit); err != nil {
			return err
		}
	}
	return nil
}
