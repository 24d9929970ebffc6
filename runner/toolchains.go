package runner

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"iflow/internal/guest/native"
	"iflow/internal/host/userenv/toolchains"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/paths"
	"iflow/mounts"
)

// addToolchains shows what the host's PATH and the project lead to outside the system's trees.
func (p *Plan) addToolchains(system []string) {
	request := p.options.Mounts
	project := toolchains.Project{Folders: request.Folders}
	for _, folder := range request.Folders {
		for _, file := range gitdir.Referenced(folder, func() gitdir.Config { return request.UserGit }) {
			if file.Kind == gitdir.Hooks || file.Kind == gitdir.Script {
				project.RunByGit = append(project.RunByGit, file.Path)
			}
		}
	}
	workspace := p.options.folders()
	if request.Root != nil {
		project.Folders, workspace = append(slices.Clip(project.Folders), request.Root), append(workspace, request.Root.Path)
	}
	found := toolchains.Find(toolchains.Host{
		Path: os.Getenv("PATH"), Home: request.Home, Getenv: os.Getenv, System: system, Workspace: workspace, Foreign: p.foreign(),
		Private: slices.Concat([]string{p.options.State}, request.Private, request.Keys), Hidden: request.Hidden,
	}, project)

	for _, shown := range found.Shown {
		p.mount(mounts.Bind(mounts.System, shown.Path, shown.Path, false, shown.From+" leads to it"))
	}
	for i, file := range slices.Sorted(maps.Keys(found.Logins)) {
		blank := filepath.Join(p.scratch(), fmt.Sprint("login-", i))
		_ = os.WriteFile(blank, []byte(found.Logins[file]), 0o644) // without it, the sandbox does not start
		cover := mounts.Bind(mounts.Hidden, blank, file, false, "it can hold a login")
		cover.Over = file
		p.mount(cover)
	}
	for _, link := range found.Links {
		p.mount(mounts.Mount{Mount: native.Link(link), Role: mounts.System, Why: "a symlink on the way to a program"})
	}
	for _, wanted := range found.Withheld {
		if !slices.ContainsFunc(p.View.Mounts, func(m mounts.Mount) bool { return paths.Within(wanted.Path, m.Destination) }) {
			p.options.warn("%q needs %q, which is no toolchain that iflow knows, so the sandbox cannot see it\n"+
				"hint: if you want the sandbox to read it, pass --mount PATH", wanted.From, wanted.Path)
		}
	}
	p.setEnv(found.Env...)
	p.Files = found.Files
}

// foreign returns the folders besides the workspace that a project or a sandbox may have filled.
func (p *Plan) foreign() (dirs []string) {
	for _, folder := range p.options.folders() {
		top, repo, found := gitdir.Enclosing(filepath.Join(folder, ".git"))
		if found && !paths.Within(p.options.Mounts.Home, top) {
			dirs = append(dirs, top, repo.Common)
		}
	}
	for _, m := range p.View.Mounts {
		if m.Role == mounts.Shared && m.Writable() {
			dirs = append(dirs, m.Source)
		}
	}
	return dirs
}
