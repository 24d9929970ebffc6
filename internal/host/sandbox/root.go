package sandbox

// This file is about the repository around a workspace that is a subfolder of one.

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"iflow/internal/host/project/trust"
	"iflow/internal/shared/link"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/words"
	"iflow/mounts"
	"iflow/runner"
)

//go:embed gitguard.sh
var gitGuard string

// addRoot tells the user and the model how far the sandbox reaches.
func (b *Sandbox) addRoot(setup *link.Setup, plan *runner.Plan) {
	root := b.Workspace.Root()
	if root == "" {
		if why := b.whyNoRoot(); why != "" && !b.Config.Sandbox.Confine {
			b.Notices.Warn(why)
		}
		return
	}
	b.Notices.Warn(fmt.Sprintf("the sandbox can read all of the repository %s, and change only this folder of it\nhint: to confine it to this folder, pass --confine or set tools.sandboxConfine", root))
	setup.Setting.Rules = append(setup.Setting.Rules, fmt.Sprintf("The workspace is a part of the repository %q. You can read all of that, and change only the workspace.", mounts.Inside(root)))

	var writable []string
	for _, folder := range b.Workspace.Folders {
		if name, err := filepath.Rel(root, folder); err == nil && filepath.IsLocal(name) {
			writable = append(writable, ":(top,exclude,literal)"+filepath.ToSlash(name))
		}
	}
	guard := link.File{Name: ".config/iflow/guard/git", Executable: true,
		Content: []byte(strings.NewReplacer("@ROOT@", words.Join([]string{mounts.Inside(root)}), "@WRITABLE@", words.Join(writable)).Replace(gitGuard))}
	setup.Files, setup.PathFirst = append(setup.Files, guard), []string{plan.Home + "/.config/iflow/guard"}

	if _, err := os.Stat(filepath.Join(root, "Cargo.toml")); err == nil { // Cargo would build at the root
		setup.Env = append(setup.Env, "CARGO_TARGET_DIR="+plan.Home+"/.cargo/target")
	}
}

// rootFile returns one of its files for iflow, if the sandbox may read it and it has that.
func (b *Sandbox) rootFile(name string) string {
	if root := b.Workspace.Root(); root != "" {
		return firstIn([]string{filepath.Join(root, ".iflow"), filepath.Join(root, ".gemini")}, name)
	}
	return ""
}

// whyNoRoot says why the sandbox cannot see the repository above the workspace, if there is one.
func (b *Sandbox) whyNoRoot() string {
	const cause = "the repository is above the workspace, so the sandbox cannot see it"
	switch root := b.Config.Root; {
	case root.Dir == "" || paths.WithinAny(root.Dir, b.Workspace.Folders) || !paths.Within(b.Workspace.Folders[0], root.Dir):
		return ""
	case b.Config.Sandbox.Confine:
		return cause + "\nhint: pass --confine=false"
	case b.Workspace.Far:
		return cause + "\nhint: another machine gets only the workspace, so start iflow at the top of the repository"
	case b.Workspace.Config.OpenRoot() != "":
		return cause + "\nhint: with this provider, only --workspace=direct can show it"
	case root.Trust == trust.Trusted:
		return cause + "\nhint: this folder must be trusted too; run \"iflow trust add\" here"
	default:
		return fmt.Sprintf("%s; it is %s, and its settings do not apply\nhint: run \"iflow trust add\" in %s, or start iflow there", cause, root.Trust, words.Join([]string{root.Dir}))
	}
}
