package workspace

import (
	"sync"

	"iflow/internal/host/config"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/secrets"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/paths"
	"iflow/mounts"
)

// Root returns the repository around the workspace, if the sandbox may read it.
func (w *Workspace) Root() string {
	if w.Far || w.Kind() != Direct && moves(w.Config.Sandbox.Choice) { // the stage would lie outside it
		return ""
	}
	return rootOf(w.Config, w.Folders)
}

func rootOf(cfg *config.Config, folders []string) string {
	if root := cfg.OpenRoot(); root != "" && !paths.WithinAny(root, folders) {
		return root
	}
	return ""
}

// addRoot asks for that repository.
func (w *Workspace) addRoot(request *mounts.Request) (err error) {
	if root := w.Root(); root != "" {
		request.Root, err = survey.Around(root, w.Folders)
		request.RootGit = w.ReadOnly == "" && w.Kind() == Direct
	}
	return err
}

// watchRoot returns a watch on the rest of it, which is the user's own even around a stage.
func watchRoot(request mounts.Request, view *mounts.View) func() *secrets.Watch {
	if request.Root == nil || view == nil {
		return nil
	}
	watch := sync.OnceValue(func() *secrets.Watch {
		passed := covered(view)
		for _, folder := range request.Folders {
			passed = append(passed, folder.Path)
		}
		return secrets.NewWatch(request.Root, patternsOf(request), passed)
	})
	go watch()
	return watch
}

// NewRootSecret is [Workspace.NewSecret] for the rest of it.
func (w *Workspace) NewRootSecret() (path string, found bool) {
	if w.rootWatch != nil {
		if written := w.rootWatch().Written(); written != nil {
			return written[0], true
		}
	}
	return "", false
}

// rootGits returns its git directories, which checkpoints must then hold.
func rootGits(cfg *config.Config, folders []string) []string {
	root := rootOf(cfg, folders)
	if root == "" {
		return nil
	}
	repo, ok := gitdir.OwnedBy(root)
	if !ok {
		return nil
	}
	dirs := []string{repo.Dir, repo.Common}
	family, _ := gitdir.Family(repo.Dir)
	for _, dir := range family[1:] {
		if other, _ := gitdir.Open(dir); !other.Linked() { // a submodule's
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
