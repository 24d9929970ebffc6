package tree

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/workspace/store/internal/objects"
)

// Commit is a tree in a history with no merges. The first has a zero Parent.
type Commit struct{ Hash, Tree, Parent plumbing.Hash }

// WriteCommit stores a commit.
func WriteCommit(batch *objects.Batch, c Commit, message string) (plumbing.Hash, error) {
	text := fmt.Appendf(nil, "tree %s\n", c.Tree)
	if !c.Parent.IsZero() {
		text = fmt.Appendf(text, "parent %s\n", c.Parent)
	}
	text = fmt.Appendf(text, "author %s %d +0000\ncommitter %[1]s %[2]d +0000\n\n%s\n", "iflow <iflow@localhost>", time.Now().Unix(), message)
	return batch.Put(plumbing.CommitObject, text)
}

// ReadCommit reads what [WriteCommit] stored.
func ReadCommit(db *objects.DB, id plumbing.Hash) (*Commit, error) {
	text, err := db.Read(id)
	if err != nil {
		return nil, err
	}
	words := strings.Fields(string(text))
	if len(words) < 4 || words[0] != "tree" {
		return nil, fmt.Errorf("object %s is not a commit", id)
	}
	c := &Commit{Hash: id, Tree: plumbing.NewHash(words[1])}
	if words[2] == "parent" {
		c.Parent = plumbing.NewHash(words[3])
	}
	return c, nil
}
