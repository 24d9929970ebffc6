package secrets

import (
	"path/filepath"

	"iflow/internal/gitdir"
	"iflow/internal/survey"
	"iflow/internal/untrusted"
)

// tracker tells which files of a folder git tracks. It reads an index only when
// asked about a file that belongs to it.
type tracker struct {
	folder   *survey.Folder
	indexes  map[string]gitdir.Index // by working tree
	problems []error
}

func newTracker(folder *survey.Folder) *tracker {
	return &tracker{folder: folder, indexes: map[string]gitdir.Index{}}
}

// locate returns the index that a file would be in, and its name there.
func (t *tracker) locate(name string) (gitdir.Index, string) {
	worktree, repo, ok := gitdir.Enclosing(t.folder.Abs(name))
	if !ok {
		return nil, ""
	}
	index, read := t.indexes[worktree]
	if !read {
		var err error
		if index, err = repo.ReadIndex(); err != nil {
			t.problems = append(t.problems, err)
		}
		t.indexes[worktree] = index
	}
	rel, _ := filepath.Rel(worktree, t.folder.Abs(name))
	return index, filepath.ToSlash(rel)
}

func (t *tracker) tracks(name string) bool {
	index, entry := t.locate(name)
	_, tracked := index[entry]
	return tracked
}

// holds reports whether the index has the file's present content, which only
// someone who could read the file can have put there.
func (t *tracker) holds(name string) bool {
	const maxSecret = 16 << 20
	index, entry := t.locate(name)
	content, err := untrusted.ReadFile(t.folder.Path, name, maxSecret)
	return err == nil && index.Holds(entry, content)
}
