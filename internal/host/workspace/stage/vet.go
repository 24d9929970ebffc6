package stage

import (
	"bytes"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/stage/internal/names"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/paths"
)

// This file says what never lands by itself. Every name is judged as the most careless
// file system would read it, whichever the folder is on.

// objection is why a change does not land, and what becomes of it.
type objection struct {
	why string
	keeping
}

func (o objection) Error() string { return o.why }

var (
	errObeyed   = objection{"iflow would obey it", offered}
	errForeign  = objection{"another agent would obey it", offered}
	errCache    = objection{"it is a cache that another agent could load as code", notKept}
	errGitRuns  = objection{"git outside the sandbox would run or obey it", offered}
	errNotPlain = objection{"its name could be taken for another", notKept}
)

// vet returns a change to a working tree as it may land.
func (l *landing) vet(ctx context.Context, c tree.Change) (tree.Change, error) {
	was, folded := l.folder.At(c.Name), names.Fold(c.Name)
	isPointer := path.Base(c.Name) == ".git" && c.Kind != tree.Dir
	switch {
	case !tree.PlainName(c.Name), names.Git(path.Dir(c.Name)), names.Git(c.Name) && !isPointer:
		return c, errNotPlain
	case c.Kind == tree.Special:
		return c, objection{"it is a socket, pipe or device", notKept}
	case l.isHidden(c.Name) && was.Kind != tree.Absent && c.Kind == tree.Absent, c.Kind == tree.File && l.blanks[identity(c.Entry)]:
		return c, objection{"a secret is never moved or deleted, and stays where it was", notKept}
	case l.isHidden(c.Name) && was.Kind != tree.Absent, l.isHidden(path.Dir(c.Name)):
		return c, objection{"it would replace a secret", forced}
	case isPointer:
		return l.vetPointer(c)
	}
	if err := l.vetObeyed(ctx, c, folded); err != nil {
		return c, err
	}
	if err := l.vetBare(c); err != nil {
		return c, err
	}
	if was.Kind == tree.File && !l.agreed[c.Name].Landed {
		if why := l.care.Unsaved(l.folder.Abs(c.Name)); why != "" {
			return c, objection{"an undo could not bring back what it replaces: " + why, forced}
		}
	}
	if was.Kind == tree.File && c.Inode == l.agreed[c.Name].Stage.Inode && l.folder.HasWriter(c.Name) {
		return c, objection{"a program has it open for writing in the real folder, and would go on with the old file", forced}
	}
	return c, nil
}

func (l *landing) vetObeyed(ctx context.Context, c tree.Change, folded string) error {
	o, was := l.obeyedNow(), l.folder.At(c.Name)
	if why := vetSettings(c, folded, was); why != nil {
		if l.followsSwitch(ctx, c) {
			return nil
		}
		return why
	}
	if rules.IsEnvFile(folded) && c.Kind != tree.Absent {
		if why := l.vetEnvFile(c); why != nil {
			return why
		}
	}
	if c.Kind == tree.Dir && was.Kind != tree.Link && was.Kind != tree.File {
		return nil
	}
	for name := folded; name != "."; name = path.Dir(name) {
		if why := o.paths[name]; why != nil {
			return why
		}
	}
	if c.Kind == tree.Link || was.Kind == tree.Link {
		return o.above[folded]
	}
	return nil
}

// vetSettings objects to a change in the settings of iflow or of another agent.
func vetSettings(c tree.Change, folded string, was tree.Entry) error {
	_, ours := rules.SettingsFolder(folded)
	switch part, theirs := rules.ObeyedByAgent(folded); {
	case ours:
		return errObeyed
	case !theirs:
		return nil
	case rules.AgentCaches.Has(path.Base(part)):
		return errCache
	case part == folded && c.Kind == tree.Dir && was.Kind == tree.Absent: // it may be for worktrees
		return nil
	}
	return errForeign
}

// vetEnvFile objects to one that sets an agent's own variables, or might.
func (l *landing) vetEnvFile(c tree.Change) error {
	const maxEnv = 1 << 20
	variables := slices.Clone(l.care.Variables)
	for _, name := range rules.InSettings("settings.json") {
		text, _ := l.folder.Read(tree.Join(path.Dir(c.Name), name)).Bytes(maxEnv) // nor could iflow read it
		variables = append(variables, rules.Mentioned(string(text))...)
	}
	switch content, err := c.Bytes(maxEnv); {
	case c.Kind == tree.Link || err != nil || variables.SetIn(content):
		return errObeyed
	case rules.AgentVariables.SetIn(content):
		return errForeign
	}
	return nil
}

// obeyed is the paths of a folder that the host runs or obeys because of what else is there.
type obeyed struct {
	// paths and the folders above them are by folded name. A link at one of those would move them.
	paths, above map[string]error
	// settings is the files of git's that may hold credentials, by their own names.
	settings map[string]bool
}

func (p *pair) obeyedNow() *obeyed {
	if p.obeyed != nil {
		return p.obeyed
	}
	o := &obeyed{paths: map[string]error{}, above: map[string]error{}, settings: map[string]bool{}}
	add := func(target string, why error) {
		for _, name := range p.names(trail(target)) {
			if name != "." {
				o.paths[names.Fold(name)] = why
			}
			for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
				o.above[names.Fold(dir)] = why
			}
		}
	}
	folder := &survey.Folder{Path: p.folder.Path, Gits: p.gits()}
	for _, file := range gitdir.Referenced(folder, func() gitdir.Config { return p.care.UserGit }) {
		if add(file.Path, errGitRuns); file.Kind == gitdir.Hooks && filepath.Base(file.Path) == "_" {
			add(filepath.Dir(file.Path), errGitRuns) // husky's hooks only run those in the folder above
		}
		if name, ok := p.nameOf(file.Path); ok && file.Kind == gitdir.Settings {
			o.settings[name] = true
		}
	}
	addLinks := func(tops []string, why error) {
		for _, top := range tops {
			for _, name := range append(p.folder.Beneath(top), top) {
				if p.folder.At(name).Kind == tree.Link && (name == top || rules.Obeyed(name)) {
					add(p.folder.Abs(name), why)
				}
			}
		}
	}
	addLinks(rules.AgentSettings, errForeign)
	addLinks(append([]string{rules.EnvFile}, rules.SettingsFolders...), errObeyed)
	p.obeyed = o
	return o
}

// trail returns a path, the links on the way to it, and where they lead, also if nothing is there.
func trail(path string) (passed []string) {
	const maxLinks = 40 // the kernel's
	for range maxLinks {
		passed = append(passed, path)
		link := ""
		for above := path; above != filepath.Dir(above); above = filepath.Dir(above) {
			if info, err := os.Lstat(above); err == nil && info.Mode().Type() == os.ModeSymlink {
				link = above
			}
		}
		target, err := os.Readlink(link)
		if err != nil {
			break
		}
		passed, path = append(passed, link), paths.From(filepath.Dir(link), target)+path[len(link):]
	}
	return passed
}

// bareParts make a folder a repository to git, and bareControls then decide what it runs.
var (
	bareParts    = []string{"head", "objects", "refs", "commondir"}
	bareControls = []string{"config", "config.worktree", "hooks", "commondir"}
)

// vetBare keeps git from obeying the files of a folder that it would take for a repository.
func (l *landing) vetBare(c tree.Change) error {
	if c.Kind == tree.Absent {
		return nil
	}
	for name := c.Name; name != "."; name = path.Dir(name) {
		dir, base := path.Dir(name), names.Fold(path.Base(name))
		isControl := slices.Contains(bareControls, base) && (name == c.Name || base == "hooks")
		if !isControl && (name != c.Name || !slices.Contains(bareParts, base)) {
			continue
		} else if at, inGit := l.locate(dir); inGit && at.Own() == "." {
			continue // its files are vetted as a repository's
		}
		present := l.folder.List(dir)
		if !isBare(append(present, l.stage.List(dir)...)) {
			continue
		}
		if isControl && !harmlessControl(base, c) || !isBare(present) && l.hasControls(dir) {
			return errGitRuns
		}
	}
	return nil
}

func isBare(listing []string) bool {
	has := func(wanted string) bool {
		return slices.ContainsFunc(listing, func(name string) bool { return names.Fold(name) == wanted })
	}
	return has("head") && (has("commondir") || has("objects") && has("refs"))
}

// hasControls reports whether the user's folder has anything that would come into force.
func (l *landing) hasControls(dir string) bool {
	for _, base := range l.folder.List(dir) {
		if name, folded := tree.Join(dir, base), names.Fold(base); slices.Contains(bareControls, folded) &&
			slices.ContainsFunc(append(l.folder.Beneath(name), name), func(name string) bool { return !harmlessControl(folded, l.folder.Read(name)) }) {
			return true
		}
	}
	return false
}

// harmlessControl judges a change at or beneath one of [bareControls].
func harmlessControl(control string, c tree.Change) bool {
	switch {
	case c.Kind == tree.Dir:
		return true
	case c.Kind != tree.File || control == "commondir":
		return false
	case control == "hooks":
		return strings.HasSuffix(c.Name, ".sample")
	}
	text, err := c.Bytes(repo.MaxConfig)
	config, parseErr := gitdir.ParseConfig(c.Name, text)
	return err == nil && parseErr == nil && !slices.ContainsFunc(config, func(e gitdir.Entry) bool { return !e.Harmless() })
}

const pointerPrefix = "gitdir: "

// isPointer reports whether a file holds the path of a git directory, or of the way back.
func isPointer(name string, at repo.Place, inGit bool) bool {
	return path.Base(name) == ".git" || inGit && at.Own() == "gitdir"
}

// repoint rewrites an absolute path in such a file.
func (p *pair) repoint(c tree.Change, to func(string) string) (tree.Change, error) {
	text, err := c.Bytes(repo.MaxConfig)
	if target := bytes.TrimRight(bytes.TrimPrefix(text, []byte(pointerPrefix)), "\r\n"); filepath.IsAbs(string(target)) {
		text = bytes.Replace(text, target, []byte(to(string(target))), 1)
	}
	return c.With(text), err
}

// vetPointer lets a ".git" file lead only where git keeps a submodule or a linked worktree, since
// those are vetted.
func (l *landing) vetPointer(c tree.Change) (tree.Change, error) {
	defer func() { l.obeyed = nil }()
	if c.Kind == tree.Absent && c.Name != ".git" {
		return c, nil
	} else if c.Kind != tree.File || c.Name == ".git" {
		return c, errGitRuns
	}
	c, err := l.repoint(c, l.Original)
	if err != nil {
		return c, err
	}
	text, _ := c.Bytes(repo.MaxConfig) // it has been read
	worktree := l.folder.Abs(path.Dir(c.Name))
	written, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), pointerPrefix)
	// Git follows links before it takes "..", so none may come after a name.
	target := paths.From(worktree, written)
	if !ok || filepath.ToSlash(filepath.Clean(written)) != written || paths.Real(target) != target {
		return c, errGitRuns
	}
	for _, p := range l.pairs {
		name, inside := p.nameOf(target)
		at, inGit := p.locate(name)
		if inside && inGit && at.Own() == "." && (at.Worktree != "." || strings.Contains(at.Dir, "modules/")) {
			return c, l.vetWorktree(gitdir.Repo{Dir: target, Common: p.folder.Abs(at.Dir)}, worktree)
		}
	}
	return c, errGitRuns
}

// vetWorktree keeps a new working tree from bringing files into force that are there already,
// as a relative core.hooksPath would.
func (l *landing) vetWorktree(r gitdir.Repo, worktree string) error {
	referenced, err := r.Referenced(worktree, l.care.UserGit)
	for _, file := range referenced {
		name, inside := l.nameOf(file.Path)
		if _, inGit := l.locate(name); !inside || inGit || !paths.Within(file.Path, worktree) {
			continue
		}
		for above := path.Dir(name); above != "."; above = path.Dir(above) {
			if l.folder.At(above).Kind == tree.Link {
				return errGitRuns
			}
		}
		if _, absent := os.Lstat(file.Path); absent == nil {
			return errGitRuns
		}
	}
	return err
}
