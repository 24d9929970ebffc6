package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/checkpoint/internal/objects"
	"iflow/checkpoint/internal/tree"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/hint"
)

const (
	storeVersion = "1"
	branch       = "refs/heads/main"
	cacheFile    = "iflow-cache"
)

// initialize makes the repository, or checks its version.
func (s *Store) initialize() error {
	switch config, err := gitdir.ReadConfig(s.path("config")); {
	case errors.Is(err, fs.ErrNotExist), err == nil && config == nil:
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
	if commit, err := tree.ReadCommit(s.db, plumbing.NewHash(strings.TrimSpace(string(text)))); err == nil {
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

// stateOf reads a checkpoint. The project is the commit's tree, and each other
// root an entry in it whose name has a slash, as no file's can.
func (s *Store) stateOf(c Checkpoint) (state, error) {
	if c.Problem != "" {
		return nil, errors.New(c.Problem)
	}
	commit, err := tree.ReadCommit(s.db, plumbing.NewHash(c.Commit))
	if err != nil {
		return nil, fmt.Errorf("checkpoint %s: %w", c.Name, err)
	}
	return s.split(commit.Tree)
}

func (s *Store) split(top plumbing.Hash) (state, error) {
	roots := state{project: {Kind: tree.Dir, Perm: 0o755, Hash: top}}
	listing, err := tree.Read(s.db, roots[project])
	for name, n := range listing {
		if strings.Contains(name, "/") {
			roots[name] = n
		}
	}
	return roots, err
}
