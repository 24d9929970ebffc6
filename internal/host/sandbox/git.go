package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/userenv/toolchains"
	"iflow/internal/host/userenv/usergit"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/link"
	"iflow/internal/shared/paths"
	"iflow/mounts"
	"iflow/runner"
)

// planGit works out the user's configuration, and shares the hooks that it names.
func (b *Sandbox) planGit(request *mounts.Request) {
	cfg := b.Config
	b.git = usergit.For(usergit.Host{Config: request.UserGit, Home: cfg.UserHome, Getenv: os.Getenv,
		Project: cfg.Project.Dir, Workspace: b.Workspace.Folders, Inside: mounts.Inside})
	if b.git.Hooks != "" {
		request.Addons = slices.Concat(request.Addons, toolchains.Own(b.machine(), b.git.Hooks))
	}
}

var patternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, " ", `\ `, "\n", "?", "\r", "?")

// addGit gives git that configuration, and keeps it from staging the empty files that cover secrets.
func (b *Sandbox) addGit(setup *link.Setup, plan *runner.Plan) {
	files := maps.Clone(b.git.Files)
	for _, mount := range plan.View.Mounts {
		if mount.Role != mounts.Hidden {
			continue
		}
		worktree, _, found := gitdir.Enclosing(mount.Over)
		if !found || !paths.WithinAny(worktree, b.Workspace.Folders) && worktree != b.Workspace.Root() {
			worktree = b.Workspace.Folders[0] // where "git init" would most likely run
		}
		if name, err := filepath.Rel(worktree, mount.Over); err == nil && filepath.IsLocal(name) {
			files["ignore"] = fmt.Appendf(files["ignore"], "\n/%s\n", patternEscaper.Replace(filepath.ToSlash(name)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		setup.Files = append(setup.Files, link.File{Name: ".config/git/" + name, Content: files[name]})
	}
	setup.Env = append(setup.Env, b.git.Env...)

	for _, path := range b.git.Needs {
		if shows(plan, b.git.Worktree) && !shows(plan, path) && toolchains.Offerable(b.machine(), path) {
			b.Notices.Warn(fmt.Sprintf("the repository's own files name %q, which the sandbox cannot see\n%s", path, mountHint))
		}
	}
	if b.git.Signs && !b.Config.Records.Checkpoints { // without those, it is not known whether there are commits
		b.Notices.Warn("commits that are made in the sandbox are not signed, since your key stays outside\n" + signHint + "BASE")
	}
}

const signHint = "hint: to sign them, run this on their branch: git rebase --force-rebase --rebase-merges --gpg-sign "

// WarnOfUnsigned says how to sign the commits that a run has made, if the user signs theirs.
func (b *Sandbox) WarnOfUnsigned(refs []store.RefChange) {
	for _, ref := range refs {
		branch, isBranch := strings.CutPrefix(ref.Name, "refs/heads/")
		if !b.git.Signs || !isBranch || len(ref.Added) == 0 {
			continue
		}
		base := "BASE"
		if plumbing.IsHash(ref.From) && len(ref.Dropped) == 0 {
			base = ref.From[:12]
		}
		b.Notices.Warn(fmt.Sprintf("the new commits on %q are not signed, since your key stays outside\n%s", branch, signHint+base))
	}
}
