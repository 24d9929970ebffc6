package stage

import (
	"path/filepath"

	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
)

var notInName = lazy.Regexp(`\W`)

// Place says where the copies are. The zero value has none.
type Place struct {
	// Dir holds them.
	Dir string
	// Folders are the originals: the workspace, and its repositories where those lie elsewhere.
	Folders []string
	// Kept, if set, is the folder that the project's sandboxes keep, and has a copy too.
	Kept string
	// Moved means that the sandbox cannot have a copy at its original's path.
	Moved bool
}

// Copy returns the host's path for the copy of a path, or the path itself if it has none.
func (p Place) Copy(path string) string {
	if rel, err := filepath.Rel(p.Kept, path); p.Kept != "" && err == nil && filepath.IsLocal(rel) {
		return filepath.Join(p.Dir, "kept", rel)
	}
	for _, folder := range p.Folders {
		if rel, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(rel) {
			return p.mirror(path)
		}
	}
	return path
}

// mirror keeps the whole path, so that relative ways from one folder to another hold.
func (p Place) mirror(path string) string {
	volume := filepath.VolumeName(path)
	return filepath.Join(p.Dir, "root", notInName().ReplaceAllString(volume, ""), path[len(volume):])
}

// Shown returns the path under which the sandbox has a path.
func (p Place) Shown(path string) string {
	if p.Moved {
		return p.Copy(path)
	}
	return path
}

// Original is the reverse of [Place.Shown].
func (p Place) Original(shown string) string {
	for _, folder := range p.Folders {
		if paths.Within(shown, p.Shown(folder)) {
			return folder + shown[len(p.Shown(folder)):]
		}
	}
	return shown
}
