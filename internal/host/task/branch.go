package task

import (
	"path/filepath"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/untrusted"
)

// Branch returns that of the repository around a folder. It runs no git, since the workspace could configure that.
func Branch(dir string) string {
	_, repo, found := gitdir.Enclosing(filepath.Join(dir, ".git"))
	if !found {
		return ""
	}
	head, _ := untrusted.ReadFile(repo.Dir, "HEAD", 1<<10) // then there is none to show
	name, onBranch := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
	if !onBranch {
		return name[:min(len(name), 7)]
	}
	return name
}
