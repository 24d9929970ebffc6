package repo

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

// MaxMerge is the size of the largest file that is merged.
const MaxMerge = 4 << 20

// ErrConflict means that two sides have changed the same part of something.
var ErrConflict = errors.New("both sides have changed the same lines")

// MergeText merges the changes that the user and the sandbox have made to a text. With
// [ErrConflict] the result has git's markers.
func (h *Host) MergeText(ctx context.Context, base, users, agents string) (string, error) {
	dir, err := os.MkdirTemp(h.path(""), "merge-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	args := []string{"merge-file", "--stdout", "-L", "yours", "-L", "base", "-L", "copy " + h.Run}
	for _, side := range [][2]string{{"users", users}, {"base", base}, {"agents", agents}} {
		args = append(args, filepath.Join(dir, side[0]))
		if err := os.WriteFile(args[len(args)-1], []byte(side[1]), 0o600); err != nil {
			return "", err
		}
	}
	merged, err := h.run(ctx, "", nil, args...)
	const maxConflicts = 127 // the status counts them, and a higher one is a failure
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() <= maxConflicts {
		err = ErrConflict
	}
	return merged, err
}

// indexOf returns the files of a commit that the folder has, or none for no commit.
func (r *Repo) indexOf(ctx context.Context, commit string) (index, error) {
	if commit == "" {
		return nil, nil
	}
	_ = os.Remove(r.Host.path("index")) // there may be none
	if _, err := r.git(ctx, "", "read-tree", commit); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(r.Host.path("index"))
	if err != nil {
		return nil, err
	}
	return parseIndex(data, r.hashSize(), nil)
}

// writeTree gives the folder the tree of some files.
func (r *Repo) writeTree(ctx context.Context, files index) (string, error) {
	if err := os.WriteFile(r.Host.path("index"), files.encode(r.hashSize(), nil), 0o600); err != nil {
		return "", err
	}
	return r.git(ctx, "", "write-tree")
}

// writeObject gives the folder an object, and returns its name.
func (r *Repo) writeObject(ctx context.Context, kind, content string) (string, error) {
	return r.git(ctx, content, "hash-object", "-w", "--stdin", "-t", kind)
}

// readObject returns the content of one, unless that is too large to merge.
func (r *Repo) readObject(ctx context.Context, kind, name string) (string, error) {
	text, err := r.git(ctx, "", "cat-file", "-s", name)
	if size, _ := strconv.Atoi(text); err != nil || size > MaxMerge {
		return "", cmp.Or(err, fmt.Errorf("the %s %s is too large", kind, name))
	}
	return r.gitRaw(ctx, "", "cat-file", kind, name)
}

// withContent returns an entry for a new blob.
func (r *Repo) withContent(ctx context.Context, e entry, content string) (entry, error) {
	name, err := r.writeObject(ctx, "blob", content)
	object, _ := hex.DecodeString(name) // git wrote it
	e.object, e.stat = string(object), nil
	return e, err
}

func (e entry) name() string { return hex.EncodeToString([]byte(e.object)) }

// find returns the place of a path's entry, or where it would go.
func (x index) find(path string) (int, bool) {
	return slices.BinarySearchFunc(x, entry{path: path}, order)
}

// mergeFiles is [mergeIndexes], but goes line by line where both sides have changed a file.
func (r *Repo) mergeFiles(ctx context.Context, base, users, agents index) (index, error) {
	merged, theirs, disputed := mergeIndexes(base, users, agents)
	for _, path := range disputed {
		var sides []entry
		for _, side := range []index{base, users, agents} {
			i, found := side.find(path)
			if !found || side[i].mode&^0o777 != regular {
				return nil, fmt.Errorf("%q: %w", path, ErrConflict)
			}
			sides = append(sides, side[i])
		}
		e, err := r.mergeEntries(ctx, sides[0], sides[1], sides[2])
		if err != nil {
			return nil, fmt.Errorf("%q: %w", path, err)
		}
		i, _ := merged.find(path)
		merged[i] = e
	}
	return merged, merged.check(theirs)
}

func (r *Repo) mergeEntries(ctx context.Context, base, users, agents entry) (entry, error) {
	var texts []string
	for _, e := range []entry{base, users, agents} {
		text, err := r.readObject(ctx, "blob", e.name())
		if err != nil {
			return entry{}, err
		}
		texts = append(texts, text)
	}
	text, err := r.Host.MergeText(ctx, texts[0], texts[1], texts[2])
	if err != nil {
		return entry{}, err
	}
	if users.mode == base.mode {
		users.mode = agents.mode
	}
	return r.withContent(ctx, users, text)
}
