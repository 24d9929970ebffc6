package mounts

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"iflow/internal/host/project"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/paths"
)

// Request is what the user's settings ask for. Its paths are absolute and hold
// no symlinks.
type Request struct {
	// Folders is the workspace, with the working directory first.
	Folders []*survey.Folder
	// Root, if set, is the repository around the working directory, less the workspace.
	// RootGit lets git write to it.
	Root    *survey.Folder
	RootGit bool
	// ReadOnly, if set, says why no folder is writable. ReadOnlyGit does the
	// same for their repositories.
	ReadOnly, ReadOnlyGit string
	// Stage, if set, has the copies that are shown in the place of the folders.
	Stage stage.Place
	// Shared is SANDBOX_MOUNTS, and Allowed is tools.sandboxAllowedPaths.
	Shared  string
	Allowed []string
	// Granted are the mounts of flags, settings and answers.
	Granted []project.Grant
	// Addons are the folders of the user's hooks, extensions and skills.
	Addons []string
	// Hidden adds to the built-in secrets and Revealed takes from them. Each is
	// an absolute path, or a pattern in the manner of .gitignore.
	Hidden, Revealed []string
	// Keys are the files that hold a model key, and so are secrets too.
	Keys []string
	// Private is hidden from any mount that holds it, whatever Revealed says.
	Private []string
	// UserGit is the user's own git configuration.
	UserGit gitdir.Config

	// Home is the user's home folder.
	Home string
	// Scratch is a folder for the files that stand in for others.
	Scratch string
	// Records is a folder in which to remember the project's secrets.
	Records string
}

// View is what a sandbox gets to see.
type View struct {
	Mounts   []Mount
	Warnings []string

	beneath map[string]fs.FileInfo // by [Mount.Over]
}

// Plan checks the request against the file system. It changes nothing in the
// workspace.
func Plan(request Request) (*View, error) {
	p := &planner{Request: request, view: &View{beneath: map[string]fs.FileInfo{}}}
	for _, folder := range request.Folders {
		p.folders = append(p.folders, folder.Path)
		why := "a workspace folder"
		if request.ReadOnly != "" {
			why = request.ReadOnly
		}
		p.bases = append(p.bases, Bind(Workspace, folder.Path, Inside(folder.Path), request.ReadOnly == "", why))
	}
	for _, step := range []func() error{p.share, p.showRoot, p.protect, p.hide} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	layers := p.layers()
	for i, base := range p.bases {
		if base.Role == Workspace && request.Stage.Dir != "" {
			p.bases[i] = Bind(Workspace, request.Stage.Copy(base.Source), Inside(request.Stage.Shown(base.Source)), base.Writable(), "a stage of "+base.Why)
		}
	}
	p.view.Mounts = Order(append(p.bases, layers...))
	return p.view, nil
}

// Slipped returns a hidden or protected path that has been replaced on the
// host, as editors and git do when they save. The kernel drops the mount over
// such a path, so the sandbox must not go on.
func (v *View) Slipped() (path string, slipped bool) {
	for path, before := range v.beneath {
		now, err := os.Lstat(path)
		// The number of a deleted file can come back, but not with the same time.
		if err == nil && (!os.SameFile(before, now) || !now.IsDir() && !now.ModTime().Equal(before.ModTime())) {
			return path, true
		}
	}
	return "", false
}

type planner struct {
	Request
	view     *View
	folders  []string
	writable []string // the other folders that it can write to
	// bases bring host paths in, and overlays lie over parts of them.
	bases    []Mount
	overlays []overlay
}

// overlay is a mount over a host path, wherever the sandbox sees that.
type overlay struct {
	role     Role
	path     string
	standIn  string // what to show instead, if not the path itself
	writable bool
	why      string
}

func (p *planner) warn(format string, args ...any) {
	p.view.Warnings = append(p.view.Warnings, fmt.Sprintf(format, args...))
}

// lay adds an overlay, if there is something to lay it on. A symlink is nothing:
// an engine would follow it.
func (p *planner) lay(o overlay) {
	if info, err := os.Lstat(o.path); err == nil && paths.Real(o.path) == o.path && info.Mode().Type() != fs.ModeSymlink {
		p.overlays = append(p.overlays, o)
	}
}

// layers turns the overlays into mounts, once for each base that shows them.
func (p *planner) layers() []Mount {
	var covers []string
	for _, o := range p.overlays {
		if o.role == Hidden {
			covers = append(covers, o.path)
		}
	}
	var layers []Mount
	for _, o := range p.overlays {
		for _, base := range p.bases {
			destination, shown := base.shows(o.path)
			switch {
			case !shown:
			case base.Role == Protected && paths.WithinAny(o.path, p.folders): // the workspace lies over the root there
			case base.Role == Shared && base.Source == o.path && o.role == Hidden: // the user named this very path
			case o.standIn == "" && !base.Writable():
			case slices.ContainsFunc(covers, func(cover string) bool {
				return cover != o.path && cover != base.Source && paths.Within(o.path, cover) && paths.Within(cover, base.Source)
			}):
			case base.Role != Workspace || p.Stage.Dir == "":
				layers = append(layers, p.layer(o, destination))
				if info, err := os.Lstat(o.path); err == nil {
					p.view.beneath[o.path] = info
				}
			case o.role == Hidden && exists(p.Stage.Copy(o.path)): // it lies over a blank, so nothing is lost if it slips
				layers = append(layers, p.layer(o, Inside(p.Stage.Shown(o.path))))
			}
		}
	}
	return layers
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil && paths.Real(path) == path
}

func (p *planner) layer(o overlay, destination string) Mount {
	source := o.path
	if o.standIn != "" {
		source = o.standIn
	}
	mount := Bind(o.role, source, destination, o.writable, o.why)
	mount.Over = o.path
	return mount
}

// standIn writes a file that any user in the sandbox can read.
func (p *planner) standIn(name string, content []byte) (string, error) {
	path := filepath.Join(p.Scratch, name)
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return "", err
	}
	return path, os.Chmod(path, 0o644) // whatever the umask
}
