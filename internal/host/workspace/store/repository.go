package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/hint"
)

const (
	storeVersion = "2"
	branch       = "refs/heads/main"
	cacheFile    = "iflow-cache"
)

// initialize makes the repository, or checks its version. The second version only adds
// to the first, so a store of the first needs no more than its number changed.
func (s *Store) initialize() error {
	switch config, err := gitdir.ReadConfig(s.path("config")); {
	case errors.Is(err, fs.ErrNotExist), err == nil && (config == nil || config.Last("iflow.version") == "1"):
	case err != nil:
		return err
	case config.Last("iflow.version") != storeVersion:
		return hint.Errorf("%s: format version %q is not version %s, which this iflow reads", s.opts.History, config.Last("iflow.version"), storeVersion).
			Try("use the release that wrote it, or a later one")
	default:
		return nil
	}
	config := gitdir.Config{
		{Section: "core", Name: "repositoryformatversion", Value: "0"}, {Section: "core", Name: "bare", Value: "true"},
		{Section: "gc", Name: "auto", Value: "0"}, {Section: "iflow", Name: "version", Value: storeVersion},
	}
	if err := errors.Join(os.MkdirAll(s.path("refs/heads"), 0o700), replace(s.path("HEAD"), []byte("ref: "+branch+"\n"))); err != nil {
		return err
	}
	return replace(s.path("config"), config.Encode())
}

// replace writes a file under the store's lock, atomically but without waiting for
// the disk: a power cut can lose the pointer, and [Store.tip] makes up for that.
func replace(path string, content []byte) error {
	draft := filepath.Join(filepath.Dir(path), ".draft") // git passes over such a name
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return os.Rename(draft, path)
}

// tip returns the newest commit, or nil. Should the branch be lost, the newest
// record knows it.
func (s *Store) tip() *tree.Commit {
	text, _ := os.ReadFile(s.path(branch))
	id := plumbing.NewHash(strings.TrimSpace(string(text)))
	if id == s.newest.Hash && s.db.Has(id) {
		return new(s.newest)
	}
	if commit, err := tree.ReadCommit(s.db, id); err == nil {
		s.newest = *commit
		return commit
	}
	list, _ := s.List()
	for _, c := range list {
		if commit, err := tree.ReadCommit(s.db, plumbing.NewHash(c.Commit)); err == nil {
			return commit
		}
	}
	return nil
}

// commit finishes a batch and puts its tree on the branch, unless it is there already.
func (s *Store) commit(batch *objects.Batch, top plumbing.Hash, message string) (plumbing.Hash, error) {
	commit := tree.Commit{Tree: top}
	if tip := s.tip(); tip != nil && tip.Tree == top {
		return tip.Hash, batch.Commit()
	} else if tip != nil {
		commit.Parent = tip.Hash
	}
	id, err := tree.WriteCommit(batch, commit, message)
	if err == nil {
		err = batch.Commit()
	}
	if err != nil {
		return id, err
	}
	s.newest = tree.Commit{Hash: id, Tree: top, Parent: commit.Parent}
	return id, s.moveBranch(id)
}

// moveBranch overwrites the ref in place, which costs far less than a new file. The
// line always has the same length, and so short a write is never torn.
func (s *Store) moveBranch(to plumbing.Hash) error {
	line := []byte(to.String() + "\n")
	file, err := os.OpenFile(s.path(branch), os.O_WRONLY, 0)
	if err != nil {
		return replace(s.path(branch), line)
	}
	_, err = file.Write(line)
	return errors.Join(err, file.Close())
}

// state is the top of each root, by the root's name.
type state map[string]tree.Node

// whole reports whether a state has all that the second version of the store saves. The
// first kept no permissions of roots, no nested repositories and no ignored files.
func (s state) whole() bool { return s[project].Perm != 0 }

// stateOf reads a checkpoint.
func (s *Store) stateOf(c Checkpoint) (state, error) {
	if c.Problem != "" {
		return nil, errors.New(c.Problem)
	}
	saved, err := s.stateAt(c.Commit)
	if err != nil {
		return nil, fmt.Errorf("checkpoint %s: %w", c.Name, err)
	}
	return saved, nil
}

func (s *Store) stateAt(commit string) (state, error) {
	read, err := tree.ReadCommit(s.db, plumbing.NewHash(commit))
	if err != nil {
		return nil, err
	}
	return s.split(read.Tree)
}

// split undoes [Store.join].
func (s *Store) split(top plumbing.Hash) (state, error) {
	listing, err := tree.Read(s.db, tree.Node{Kind: tree.Dir, Hash: top})
	roots := state{}
	for name, n := range listing {
		if strings.Contains(name, "/") {
			if _, whole := listing[project]; !whole {
				n.Perm = 0
			}
			roots[name] = n
		}
	}
	roots[project] = tree.Node{Kind: tree.Dir, Perm: listing[project].Perm, Hash: top}
	return roots, err
}

// join stores a state as one tree. That is the project's listing, with each other root
// as an entry whose name has a slash, as no file's can. An empty one has the project's
// own permissions.
func join(batch *objects.Batch, top tree.Listing, roots state) (id plumbing.Hash, err error) {
	maps.DeleteFunc(top, func(name string, _ tree.Node) bool { return strings.Contains(name, "/") })
	for name, n := range roots {
		if name == project {
			if n.Hash, err = tree.Write(batch, nil); err != nil {
				return id, err
			}
		}
		if n.Kind != tree.Absent {
			top[name] = n
		}
	}
	return tree.Write(batch, top)
}
