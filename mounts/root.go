package mounts

// This file is about the repository around a workspace that is a subfolder of one.

import (
	"os"
	"path/filepath"
	"slices"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/paths"
)

// showRoot shows all of it, and lets git write if the workspace's changes are direct.
func (p *planner) showRoot() error {
	if p.Root == nil {
		return p.showIgnoreFiles()
	}
	root := p.Root.Path
	p.bases = append(p.bases, Bind(Protected, root, Inside(root), false, "it is the repository around the workspace; start iflow there to change it"))
	if repo, ok := gitdir.OwnedBy(root); ok && p.RootGit {
		p.bases = append(p.bases, Bind(Workspace, repo.Common, Inside(repo.Common), true, "the repository"))
	} else if ok {
		p.bases = append(p.bases, Bind(Protected, repo.Common, Inside(repo.Common), false, "from a subfolder, git can write only in a direct workspace"))
	}
	for _, name := range p.Root.Gits { // for the credentials in their configuration
		if repo, ok := gitdir.Open(p.Root.Abs(name)); ok && name != ".git" {
			if err := p.protectRepo(filepath.Dir(p.Root.Abs(name)), repo); err != nil {
				return err
			}
		}
	}
	return nil
}

// showIgnoreFiles shows no more of it than the file tools need to leave out what it ignores.
func (p *planner) showIgnoreFiles() error {
	if len(p.folders) == 0 {
		return nil
	}
	root, _, found := gitdir.Enclosing(filepath.Join(p.folders[0], ".git"))
	if !found || p.Stage.Moved || paths.WithinAny(root, slices.Concat(p.folders, p.shared())) || paths.Within(p.Home, root) {
		return nil
	}
	show := func(file string) (shown bool) {
		info, err := os.Lstat(file)
		if shown = err == nil && info.Mode().IsRegular() && paths.Real(file) == file; shown {
			p.bases = append(p.bases, Bind(System, file, Inside(file), false, "the repository's ignore rules"))
		}
		return shown
	}
	for dir := p.folders[0]; dir != root; {
		dir = filepath.Dir(dir)
		for _, name := range []string{".gitignore", ".geminiignore", ".iflowignore"} {
			show(filepath.Join(dir, name))
		}
	}
	// The rules count only beneath a ".git", which either of these makes.
	if !paths.WithinAny(filepath.Join(root, ".git"), p.shared()) && !show(filepath.Join(root, ".git", "info", "exclude")) {
		empty, err := p.standIn("no-rules", nil)
		p.bases = append(p.bases, Bind(System, empty, Inside(filepath.Join(root, ".git", "info", "exclude")), false, "the repository's ignore rules"))
		return err
	}
	return nil
}

// shared returns the host's paths that the user has shared so far.
func (p *planner) shared() (sources []string) {
	for _, base := range p.bases {
		if base.Role == Shared {
			sources = append(sources, base.Source)
		}
	}
	return sources
}

// surveyed returns the folders in which secrets are looked for.
func (p *planner) surveyed() []*survey.Folder {
	if p.Root == nil {
		return p.Folders
	}
	return append(slices.Clip(p.Folders), p.Root)
}
