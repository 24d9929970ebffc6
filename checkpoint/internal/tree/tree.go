// Package tree stores a folder's listing as a git tree.
//
// A tree cannot hold permissions, names that git reserves, or word of what was left
// out. So such a name is escaped, and the rest goes in a file of notes, which
// most folders do not need.
//
// go-git's package for trees and commits would link in OpenPGP, for two formats of
// a few lines each.
package tree

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"iflow/checkpoint/internal/objects"
)

const (
	// notesName is not the escaped form of any name.
	notesName = "%%"
	leftOut   = "-"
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

// Node is the state of one path. Two that are equal are the same all the way down.
type Node struct {
	Kind Kind
	Perm fs.FileMode
	Hash plumbing.Hash
}

// Saved reports whether the node has content.
func (n Node) Saved() bool { return n.Kind != Absent && n.Kind != LeftOut }

// Listing is the entries of a folder, by name.
type Listing map[string]Node

func (n Node) gitMode() filemode.FileMode {
	switch {
	case n.Kind == Dir:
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
			notes = append(notes, leftOut+" "+url.QueryEscape(name)+"\n")
			continue
		}
		if n.Perm != usual[n.gitMode()].Perm {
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
			listing[name] = Node{usual[e.Mode].Kind, usual[e.Mode].Perm, e.Hash}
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
		if note == leftOut {
			l[name] = Node{Kind: LeftOut}
			continue
		}
		perm, err := strconv.ParseUint(note, 8, 9)
		if err != nil {
			return err
		}
		l[name] = Node{l[name].Kind, fs.FileMode(perm), l[name].Hash}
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

// Walk visits all that is beneath a node, each folder before its entries.
func Walk(db *objects.DB, dir Node, prefix string, visit func(path string, n Node) error) error {
	listing, err := Read(db, dir)
	if err != nil {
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
