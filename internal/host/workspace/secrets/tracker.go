package secrets

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/untrusted"
)

// tracker tells which files of a folder git tracks. It reads an index only when
// asked about a file that belongs to it.
type tracker struct {
	folder   *survey.Folder
	indexes  map[string]index // by the folder whose files are in it
	problems []error
}

type index struct {
	gitdir.Index
	worktree string
}

func newTracker(folder *survey.Folder) *tracker {
	return &tracker{folder: folder, indexes: map[string]index{}}
}

// locate returns the index that a file would be in, and its name there.
func (t *tracker) locate(name string) (gitdir.Index, string) {
	dir := path.Dir(name)
	for dir != "." && !slices.Contains(t.folder.Gits, dir+"/.git") {
		dir = path.Dir(dir)
	}
	found, known := t.indexes[dir]
	if !known {
		worktree, repo, ok := gitdir.Enclosing(t.folder.Abs(dir + "/.git"))
		if found.worktree = worktree; ok {
			var err error
			if found.Index, err = repo.ReadIndex(); err != nil {
				t.problems = append(t.problems, err)
			}
		}
		t.indexes[dir] = found
	}
	rel, _ := filepath.Rel(found.worktree, t.folder.Abs(name))
	return found.Index, filepath.ToSlash(rel)
}

func (t *tracker) tracks(name string) bool {
	entries, entry := t.locate(name)
	_, tracked := entries[entry]
	for dir := path.Dir(entry); len(dir) > 1 && !tracked; dir = path.Dir(dir) {
		if _, sparse := entries[dir+"/"]; sparse {
			t.problems = append(t.problems, fmt.Errorf("git's sparse index does not say whether it tracks %s", name))
		}
	}
	return tracked
}

// holds reports whether the index has the file's present content, which only
// someone who could read the file can have put there.
func (t *tracker) holds(name string) bool {
	const maxSecret = 16 << 20
	entries, entry := t.locate(name)
	content, err := untrusted.ReadFile(t.folder.Path, name, maxSecret)
	return err == nil && entries.Holds(entry, content)
}
