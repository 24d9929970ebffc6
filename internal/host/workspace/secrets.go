package workspace

import (
	"sync"

	"iflow/internal/host/workspace/secrets"
	"iflow/internal/shared/paths"
	"iflow/mounts"
)

// watchSecrets returns a watch on each folder of a sandbox. They are set up while
// that starts.
func watchSecrets(request mounts.Request, view *mounts.View) func() []*secrets.Watch {
	watches := sync.OnceValue(func() (watches []*secrets.Watch) {
		patterns := patternsOf(request)
		for _, folder := range request.Folders {
			watches = append(watches, secrets.NewWatch(folder, patterns, covered(view)))
		}
		return watches
	})
	go watches()
	return watches
}

func covered(view *mounts.View) (paths []string) {
	for _, m := range view.Mounts {
		if m.Role == mounts.Hidden {
			paths = append(paths, m.Over)
		}
	}
	return paths
}

func patternsOf(request mounts.Request) secrets.Patterns {
	patterns := secrets.Patterns{Hidden: request.Hidden}
	for _, pattern := range request.Revealed {
		patterns.Revealed = append(patterns.Revealed, paths.ExpandHome(pattern, request.Home))
	}
	return patterns
}

// NewSecret returns a secret that has been written since the sandbox started, or
// since the last call. Only a new sandbox can hide it.
func (w *Workspace) NewSecret() (path string, found bool) {
	if w.audit.Load() == nil {
		return "", false
	}
	path, w.newSecret = w.newSecret, ""
	for _, watch := range w.watches() {
		if written := watch.Written(); written != nil {
			path = written[0]
		}
	}
	return path, path != ""
}

// passOverSecrets takes those that are written until done for the sandbox's own, which
// it knows anyway. One from before is still new afterwards.
func (w *Workspace) passOverSecrets() (done func()) {
	earlier, _ := w.NewSecret()
	w.newSecret = earlier
	return func() {
		w.NewSecret()
		w.newSecret = earlier
	}
}
