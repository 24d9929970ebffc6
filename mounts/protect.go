package mounts

import (
	"fmt"
	"path/filepath"
	"slices"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// maxRepos bounds the nested repositories that get mounts of their own. The
// audit covers the rest.
const maxRepos = 100

// protect makes read-only what the host would execute or obey.
func (p *planner) protect() error {
	for _, folder := range p.Folders {
		p.protectSettings(folder, rules.AgentSettings, rules.ObeyedByAgent, "another agent obeys it")
		p.protectSettings(folder, rules.SettingsFolders, rules.SettingsFolder, "iflow obeys it")
		if err := p.protectRepos(folder); err != nil {
			return err
		}
	}
	return nil
}

// protectSettings takes some names at the top of a folder, and the parts that find gives for its files.
func (p *planner) protectSettings(folder *survey.Folder, top []string, find func(file string) (part string, found bool), why string) {
	names := slices.Clone(top)
	for _, file := range folder.Files { // a subfolder's apply when an agent starts there
		if part, found := find(file); found && !slices.Contains(names, part) {
			if len(names) >= maxRepos {
				p.warn("%s has too many settings in its subfolders to protect them all; some, such as %q, are audited but not read-only", folder.Path, part)
				break
			}
			names = append(names, part)
		}
	}
	for _, name := range names {
		if path := paths.Real(folder.Abs(name)); path != folder.Path {
			p.lay(overlay{role: Protected, path: path, why: why})
		}
	}
}

func (p *planner) protectRepos(folder *survey.Folder) error {
	if worktree, repo, found := gitdir.Enclosing(folder.Path); found { // it may keep its hooks in here
		if err := p.protectRepo(worktree, repo); err != nil {
			return err
		}
	}
	var nested int
	for _, name := range folder.Gits {
		entry := folder.Abs(name)
		repo, ok := gitdir.Open(entry)
		switch {
		case !ok || filepath.Base(entry) != ".git":
			continue // a bare repository is most often a test's fixture
		case name == ".git":
			p.mountRepo(folder.Path, repo)
		default:
			if nested++; nested > maxRepos {
				continue
			}
		}
		if repo.Dir != entry {
			p.lay(overlay{role: Protected, path: entry, why: "it tells git where the repository is"})
		}
		if err := p.protectRepo(filepath.Dir(entry), repo); err != nil {
			return err
		}
	}
	if nested > maxRepos {
		p.warn("%s holds %d repositories; beyond the first %d, their configuration and hooks are audited but not read-only",
			folder.Path, nested, maxRepos)
	}
	return nil
}

// mountRepo gives a folder's repository a mount of its own, so that it cannot be
// renamed and replaced, and so that it is there when it lies elsewhere.
func (p *planner) mountRepo(worktree string, repo gitdir.Repo) {
	writable, why := p.ReadOnly == "" && p.ReadOnlyGit == "", "the repository"
	if p.ReadOnlyGit != "" {
		why = p.ReadOnlyGit
	}
	switch {
	case paths.WithinAny(repo.Common, p.folders):
		role := Workspace
		if !writable {
			role = Protected
		}
		p.lay(overlay{role: role, path: repo.Common, writable: writable, why: why})
	case repo.Claims(worktree):
		p.bases = append(p.bases, Bind(Workspace, repo.Common, Inside(repo.Common), writable, why))
	case !slices.ContainsFunc(p.bases, func(m Mount) bool { return paths.Within(repo.Common, m.Source) }):
		p.warn("git will not work in %s: its .git leads to %s, which does not name it as its working tree\n"+
			"hint: if that is the right repository, set SANDBOX_MOUNTS=%[2]s:rw", worktree, repo.Common)
	}
}

func (p *planner) protectRepo(worktree string, repo gitdir.Repo) error {
	obeyed, err := repo.Referenced(worktree, p.UserGit)
	switch {
	case err == nil || p.ReadOnly != "":
	case slices.ContainsFunc(p.folders, func(folder string) bool { return paths.Within(folder, worktree) }):
		return hint.Errorf("%w, so it is not known which files git would run", err).Try("correct it; git config --list shows whether git can read it")
	default:
		p.warn("%v, so %s is read-only", err, worktree)
		p.lay(overlay{role: Protected, path: worktree, why: "its git configuration cannot be read"})
	}
	dirs, _ := gitdir.Family(repo.Common)
	for _, dir := range dirs {
		obeyed = append(obeyed, gitdir.ObeyedIn(dir)...)
		if other, _ := gitdir.Open(dir); other.Linked() && dir != repo.Dir && !slices.ContainsFunc(p.folders, other.Claims) {
			// Git would prune it, since its files are not to be seen.
			p.lay(overlay{role: Protected, path: dir, why: "it belongs to another worktree"})
		}
	}
	for _, file := range obeyed {
		o := overlay{role: Protected, path: file.Path, why: "the host's git obeys it"}
		if slices.Contains(p.folders, file.Path) {
			continue
		}
		if file.Kind == gitdir.Settings {
			if scrubbed, changed, _ := gitdir.Scrub(file.Path); changed {
				var err error
				if o.standIn, err = p.standIn(fmt.Sprintf("git-config-%d", len(p.overlays)), scrubbed); err != nil {
					return err
				}
				o.why += "; credentials are left out"
			}
		}
		p.lay(o)
	}
	return nil
}
