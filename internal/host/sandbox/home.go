package sandbox

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/gofrs/flock"

	"iflow/internal/host/workspace/rules"
)

// enterHome takes the settings out of the home folder that the project's sandboxes keep, so that
// one run cannot instruct the next. Those of a run that is still going stay.
func (b *Sandbox) enterHome() error {
	kept := b.Config.State.Sandbox(b.Workspace.Folders[0])
	records := b.Config.State.Project(b.Workspace.Folders[0])
	if err := os.MkdirAll(records, 0o700); err != nil {
		return err
	}
	b.home = flock.New(filepath.Join(records, "home.lock"))
	own := b.Workspace.Place().Copy(kept)
	if alone, _ := b.home.TryLock(); alone || own != kept {
		forget(filepath.Join(own, "home"), rules.ObeyedAtHome)
		if b.Wrapped != nil {
			forget(filepath.Join(own, "home"), func(name string, _ bool) (bool, bool) { return b.Wrapped.Agent.Forgets(name) })
		}
	}
	if err := b.home.Unlock(); err != nil || own != kept {
		return err
	}
	return b.home.RLock()
}

// forget removes what judge takes for obeyed. That is like [rules.ObeyedAtHome].
func forget(home string, judge func(name string, isDir bool) (obeyed, above bool)) {
	_ = os.Chmod(home, 0o700) // there is none before the first run
	root, err := os.OpenRoot(home)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error { // it passes over what cannot be read
		if err != nil || name == "." {
			return nil
		}
		obeyed, above := judge(name, entry.IsDir())
		if entry.IsDir() && (obeyed || above) {
			_ = root.Chmod(name, 0o700)
		}
		if obeyed || above && !entry.IsDir() { // a link would lead to settings elsewhere
			_ = root.Chmod(path.Dir(name), 0o700)
			_ = root.RemoveAll(name)
		}
		if entry.IsDir() && !above {
			return fs.SkipDir
		}
		return nil
	})
}
