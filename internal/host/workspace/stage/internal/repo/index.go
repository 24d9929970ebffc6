package repo

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/stage/internal/names"
	"iflow/internal/host/workspace/stage/internal/tree"
)

// index is an index's entries, in git's order. Nothing else of the file crosses: its cached
// trees, times and sizes could all make git overlook a change.
type index []entry

type entry struct {
	path   string
	mode   uint32
	object string // not in hex
	// flags has the stage of a merge, and extended marks such as the intent to add.
	flags, extended uint16
	// stat is what one side's git knows of its own file.
	stat []byte
}

const (
	modeAt                             = 24
	hasExtended, pathLength, mergeBits = 0x4000, 0x0fff, 0x3000
	knownExtended                      = 0x6000
	gitlink, sparseFolder              = 0o160000, 0o040000
	regular, symlink                   = 0o100000, 0o120000
)

func (e entry) same(other entry) bool {
	return e.path == other.path && e.mode == other.mode && e.object == other.object && e.flags == other.flags && e.extended == other.extended
}

func (x index) same(other index) bool { return slices.EqualFunc(x, other, entry.same) }

func order(a, b entry) int {
	return cmp.Or(strings.Compare(a.path, b.path), cmp.Compare(a.flags&mergeBits, b.flags&mergeBits))
}

func parseIndex(data []byte, hashSize int, beside func(string) ([]byte, error)) (index, error) {
	if data == nil {
		return nil, nil
	}
	read, err := gitdir.IndexEntries(data, hashSize, beside)
	x := make(index, len(read))
	for i, e := range read {
		flags := e.Fields[gitdir.StatSize+hashSize:]
		x[i] = entry{path: e.Name, mode: binary.BigEndian.Uint32(e.Fields[modeAt:]), object: string(e.Fields[gitdir.StatSize:][:hashSize]),
			flags: binary.BigEndian.Uint16(flags) &^ (hasExtended | pathLength), stat: e.Fields[:gitdir.StatSize]}
		if len(flags) > 2 {
			x[i].extended = binary.BigEndian.Uint16(flags[2:]) & knownExtended
		}
	}
	slices.SortFunc(x, order) // a split index is not in order
	return slices.CompactFunc(x, func(a, b entry) bool { return order(a, b) == 0 }), err
}

func (r *Repo) readIndex(t *tree.Tree, name string) (index, error) {
	data, err := r.read(t, name, gitdir.MaxIndex)
	if err != nil {
		return nil, err
	}
	x, err := parseIndex(data, r.hashSize(), func(shared string) ([]byte, error) {
		return r.read(t, tree.Join(path.Dir(name), shared), gitdir.MaxIndex)
	})
	// Git does not trust what it noted of a file in the very second in which it wrote the index. In
	// a newer file it would, so that is forgotten.
	written := uint32(t.At(r.name(name)).Modified / 1e9)
	for i, e := range x {
		if binary.BigEndian.Uint32(e.stat[8:]) >= written {
			x[i].stat = nil
		}
	}
	return x, err
}

// encode writes the entries with what an earlier index of that side knew of the same files.
func (x index) encode(hashSize int, earlier index) []byte {
	out := binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x02"), uint32(len(x)))
	sparse := false
	for _, e := range x {
		start := len(out)
		out = append(out, make([]byte, gitdir.StatSize)...)
		for len(earlier) > 0 && order(earlier[0], e) < 0 {
			earlier = earlier[1:]
		}
		if len(earlier) > 0 && earlier[0].same(e) {
			copy(out[start:], earlier[0].stat)
		}
		binary.BigEndian.PutUint32(out[start+modeAt:], e.mode)
		out = append(out, e.object...)
		if flags := e.flags | uint16(min(len(e.path), pathLength)); e.extended == 0 {
			out = binary.BigEndian.AppendUint16(out, flags)
		} else {
			out = binary.BigEndian.AppendUint32(out, uint32(flags|hasExtended)<<16|uint32(e.extended))
			out[7] = 3 // the version that has such flags
		}
		out = append(out, e.path...)
		out = append(out, make([]byte, 8-(len(out)-start)%8)...)
		sparse = sparse || e.mode == sparseFolder
	}
	if sparse {
		out = append(out, "sdir\x00\x00\x00\x00"...)
	}
	if hashSize == sha256.Size {
		sum := sha256.Sum256(out)
		return append(out, sum[:]...)
	}
	sum := sha1.Sum(out)
	return append(out, sum[:]...)
}

// take returns the first entries, if they have some path, and the rest.
func (x index) take(path string) (taken, rest index) {
	n := 0
	for n < len(x) && x[n].path == path {
		n++
	}
	return x[:n], x[n:]
}

// mergeIndexes goes path by path. Where both sides have changed one, the user's stands.
// Theirs is the entries that are taken from the stage.
func mergeIndexes(base, folder, stage index) (merged, theirs index, disputed []string) {
	for len(folder)+len(stage) > 0 {
		var path string
		if len(stage) == 0 || len(folder) > 0 && folder[0].path < stage[0].path {
			path = folder[0].path
		} else {
			path = stage[0].path
		}
		for len(base) > 0 && base[0].path < path {
			base = base[1:]
		}
		var was, users, agents index
		was, base = base.take(path)
		users, folder = folder.take(path)
		switch agents, stage = stage.take(path); {
		case agents.same(was), agents.same(users):
			merged = append(merged, users...)
		case users.same(was):
			merged, theirs = append(merged, agents...), append(theirs, agents...)
		default:
			merged, disputed = append(merged, users...), append(disputed, path)
		}
	}
	return merged, theirs, disputed
}

// check fails for what git would never have put in an index, and might write out.
func (x index) check(theirs index) error {
	for _, e := range theirs {
		name := e.path
		if e.mode == sparseFolder {
			name = strings.TrimSuffix(name, "/")
		}
		if !tree.PlainName(name) || names.Git(name) || !slices.Contains([]uint32{0o100644, 0o100755, 0o120000, gitlink, sparseFolder}, e.mode) {
			return fmt.Errorf("git would not have put %q in it", e.path)
		}
		if e.flags&mergeBits == 0 && x.clashes(name) {
			return fmt.Errorf("it would have %q both as a file and as a folder", e.path)
		}
	}
	return nil
}

func (x index) clashes(name string) bool {
	first := func(name string) entry {
		if i, _ := slices.BinarySearchFunc(x, entry{path: name}, order); i < len(x) && x[i].flags&mergeBits == 0 {
			return x[i]
		}
		return entry{}
	}
	for above := path.Dir(name); above != "."; above = path.Dir(above) {
		if first(above).path == above {
			return true
		}
	}
	beneath := first(name + "/")
	return strings.HasPrefix(beneath.path, name+"/") && beneath.path != name+"/"
}

// objects returns those that the repository must have for the entries.
func (x index) objects() (needed []string) {
	const intentToAdd = 0x2000
	for _, e := range x {
		if e.mode != gitlink && e.extended&intentToAdd == 0 {
			needed = append(needed, e.name())
		}
	}
	return needed
}

// writeIndex replaces an index that still says what it did. The caller holds its lock.
func (r *Repo) writeIndex(t *tree.Tree, name string, was, now index, remove bool) (err error) {
	if !t.Current(r.name(name)) { // a mere "git status" writes it
		t.Look(r.name(name))
		present, err := r.readIndex(t, name)
		if err != nil || !present.same(was) {
			return tree.ErrChanged
		}
		was = present
	}
	if remove {
		return r.write(t, name, nil)
	}
	return r.write(t, name, now.encode(r.hashSize(), was))
}

// startIndex gives the stage the folder's entries. It keeps what the stage's git knew of the
// files, or the next "git status" would read them all.
func (r *Repo) startIndex(name string) error {
	users, err := r.readIndex(r.Folder, name)
	if errors.Is(err, tree.ErrChanged) {
		return err
	}
	delete(r.Base.Indexes, name)
	kept, _ := r.readIndex(r.Stage, name) // or there is nothing to keep
	if err := r.Stage.Clear(r.name(name)); err != nil {
		return err
	}
	if err != nil || r.Folder.At(r.name(name)).Kind == tree.Absent {
		return nil
	}
	r.Base.Indexes[name] = users.encode(r.hashSize(), kept)
	return r.write(r.Stage, name, r.Base.Indexes[name])
}
