package repo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"iflow/internal/host/program"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/untrusted"
)

// patience bounds one run of git, which may be given a pack that was made to be slow.
const patience = 10 * time.Minute

// Host is what the repositories of a stage share.
type Host struct {
	// Scratch is a folder of its own.
	Scratch string
	// Run names the run in locks and in the refs for disputed commits.
	Run string
	// Writable is the folders from which git must not be taken.
	Writable []string
}

func (h *Host) path(name string) string {
	_ = os.MkdirAll(filepath.Join(h.Scratch, "refs"), 0o700) // the use of the path fails then
	return filepath.Join(h.Scratch, name)
}

// git runs the host's git in an empty repository that has the folder's objects. So it reads
// no settings, and nothing of the stage that has not been copied for it.
func (r *Repo) git(ctx context.Context, input string, args ...string) (string, error) {
	out, err := r.gitRaw(ctx, input, args...)
	return strings.TrimSpace(out), err
}

// gitRaw returns every byte that git prints.
func (r *Repo) gitRaw(ctx context.Context, input string, args ...string) (_ string, err error) {
	config := ""
	if r.hashSize() == sha256.Size {
		config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	shallow, _ := r.read(r.Folder, "shallow", maxText) // without it, more objects are asked for
	if r.Base.Made {
		shallow, _ = r.read(r.Stage, "shallow", maxText)
	}
	for name, content := range map[string]string{"HEAD": "ref: refs/heads/none\n", "config": config, "shallow": string(shallow)} {
		err = errors.Join(err, os.WriteFile(r.Host.path(name), []byte(content), 0o600))
	}
	if err = errors.Join(err, r.Folder.MakeFolders(r.name("objects/pack"))); err != nil {
		return "", err
	}
	return r.Host.run(ctx, input, []string{"GIT_OBJECT_DIRECTORY=" + r.Folder.Abs(r.name("objects"))}, args...)
}

// run returns what git has printed, also if it fails.
func (h *Host) run(ctx context.Context, input string, env []string, args ...string) (string, error) {
	git, err := untrusted.LookPath("git", h.Writable)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, git, args...)
	var complaint program.Tail
	cmd.Dir, cmd.Stdin, cmd.Stderr = h.Scratch, strings.NewReader(input), &complaint
	cmd.Env = append([]string{"GIT_DIR=" + h.Scratch, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_LITERAL_PATHSPECS=1", "LC_ALL=C"}, env...)
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("git says: %s (%w)", strings.TrimSpace(complaint.Lines(1)), err)
	}
	return string(out), err
}

// FollowsSwitch reports whether a file of a worktree has gone from what one commit has to what
// another has, and whether the user already had that one, which the stage has checked out.
func (r *Repo) FollowsSwitch(ctx context.Context, worktree, path string, from, to tree.Change) bool {
	refs, _ := r.readRefs(r.Stage) // then there is no commit
	commit := resolve(refs, tree.Join(worktree, "HEAD"))
	if commit == "" || len(r.Base.Had) == 0 {
		return false
	}
	left := false
	for _, head := range r.Base.Heads {
		left = left || head != commit && r.has(ctx, head, path, from)
	}
	if !left || !r.has(ctx, commit, path, to) {
		return false
	}
	unknown, err := r.git(ctx, commit+"\n^"+strings.Join(r.Base.Had, "\n^")+"\n", "rev-list", "--max-count=1", "--stdin")
	return err == nil && unknown == ""
}

// has reports whether a commit has a path as a change makes it.
func (r *Repo) has(ctx context.Context, commit, path string, c tree.Change) bool {
	listed, err := r.git(ctx, "", "ls-tree", commit, "--", path)
	fields := strings.Fields(listed)
	switch {
	case err != nil:
		return false
	case len(fields) < 3:
		return c.Kind == tree.Absent
	case c.Kind != tree.File:
		return c.Kind == tree.Dir && fields[1] == "tree"
	}
	content, err := c.Bytes(maxText)
	if err != nil {
		return false
	}
	id, err := r.git(ctx, string(content), "hash-object", "--stdin")
	return err == nil && id == fields[2] && strings.HasPrefix(fields[0], "100")
}
