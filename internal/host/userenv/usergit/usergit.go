// Package usergit works out what makes git in a sandbox behave as the user's own does
// in one repository, without a credential. [For] is the place to begin.
package usergit

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

// Host describes the user and the project.
type Host struct {
	// Config is [gitdir.UserConfig].
	Config gitdir.Config
	Home   string
	Getenv func(string) string
	// Project is the user's folder, and Workspace is where a sandbox may have written anything.
	Project   string
	Workspace []string
	// Inside returns what the sandbox calls a path of the host's.
	Inside func(string) string
}

// Setup is what git needs in the sandbox.
type Setup struct {
	// Files belong in ~/.config/git. Among them are "config" and "ignore".
	Files map[string][]byte
	// Env overrides the repository's own configuration.
	Env []string
	// Hooks is the real path of the user's folder of hooks, if they have one.
	Hooks string
	// Signs is set if the user's commits here are signed. The sandbox's are not.
	Signs bool
	// Worktree is the top of the project's repository.
	Worktree string
	// Needs are the paths that the repository's own files name. Anyone may have written those.
	Needs []string
}

// maxFile bounds each file that the configuration names.
const maxFile = 1 << 20

type builder struct {
	Host
	Setup
	repo gitdir.Repo
	// effective has every entry that may be in force, the weakest first.
	effective gitdir.Config
}

// For translates the user's configuration.
func For(host Host) Setup {
	b := &builder{Host: host, Setup: Setup{Files: map[string][]byte{}}}
	var found bool
	if b.Worktree, b.repo, found = gitdir.Enclosing(filepath.Join(host.Project, ".git")); !found { // as "git init" would make it
		b.Worktree, b.repo = host.Project, gitdir.Repo{Dir: filepath.Join(host.Project, ".git"), Common: filepath.Join(host.Project, ".git")}
	}
	// Where the engine maps ids, git would take the workspace for someone else's.
	config := gitdir.Config{{Section: "safe", Name: "directory", Value: "*"}}
	xdg := filepath.Join(cmp.Or(host.Getenv("XDG_CONFIG_HOME"), filepath.Join(host.Home, ".config")), "git")
	b.Files["ignore"], b.Files["attributes"] = b.read(filepath.Join(xdg, "ignore")), b.read(filepath.Join(xdg, "attributes"))

	// Git has read the plain includes, and UserConfig names each file as one.
	own := slices.DeleteFunc(slices.Clone(host.Config), func(e gitdir.Entry) bool { return e.Key() == "include.path" })
	config = append(config, b.translate(own, "", 0)...)
	b.Files["attributes"] = slices.Concat(b.read("/etc/gitattributes"), []byte("\n"), b.Files["attributes"])

	local := b.readRepository()
	b.effective = append(b.effective, local...)
	b.Signs = isTrue(b.effective.Last("commit.gpgsign"))
	b.Files["config"] = encode(append(config, requireFilters(b.effective)...))
	b.override(local)
	return b.Setup
}

// translate returns the entries that the sandbox gets for those of a file in dir.
func (b *builder) translate(config gitdir.Config, dir string, depth int) (passed gitdir.Config) {
	for _, e := range config {
		if !e.Includes() {
			b.effective = append(b.effective, e)
			passed = append(passed, b.translateEntry(e)...)
			continue
		}
		file := gitdir.Expand(dir, e.Value)
		holds, decided := b.holds(e, dir)
		if !holds && decided || depth >= gitdir.MaxIncludeDepth {
			continue
		}
		if slices.ContainsFunc(paths.Trace(file).Links, b.inWorkspace) {
			continue // a sandbox could have made it lead to any file
		}
		included, _ := gitdir.ReadConfig(paths.Real(file)) // package mounts deals with a file that cannot be read
		if b.inWorkspace(paths.Real(file)) {               // it is the project's word, not the user's
			included = slices.DeleteFunc(included, gitdir.Entry.LeadsOut)
		}
		entries := b.translate(included, filepath.Dir(file), depth+1)
		if decided {
			passed = append(passed, entries...)
		} else if !looksSecret(e.Subsection) {
			e.Value = fmt.Sprint("included-", len(b.Files))
			b.Files[e.Value] = encode(entries)
			passed = append(passed, e)
		}
	}
	return passed
}

func (b *builder) translateEntry(e gitdir.Entry) gitdir.Config {
	switch key := e.Key(); {
	case key == "core.excludesfile":
		b.Files["ignore"] = b.read(gitdir.Expand(b.Worktree, e.Value))
		return nil
	case key == "core.attributesfile":
		b.Files["attributes"] = b.read(gitdir.Expand(b.Worktree, e.Value))
		return nil
	case slices.Contains(fileKeys, key) && isRooted(e.Value):
		name := fmt.Sprint(key, "-", len(b.Files))
		b.Files[name], e.Value = b.read(gitdir.Expand("", e.Value)), "~/.config/git/"+name
	case key == "core.hookspath" && isRooted(e.Value):
		way := paths.Trace(gitdir.Expand("", e.Value))
		if b.Hooks, e.Value = "", b.Inside(way.Real); !way.Touches(b.Workspace) {
			b.Hooks = way.Real
		}
	case passes(e):
	case isFilterCommand(e):
		e.Value = "echo this filter seems to hold a credential, so it is kept out of the sandbox >&2; false"
	default:
		return nil
	}
	return gitdir.Config{e}
}

// isRooted reports whether a path means the same in every repository.
func isRooted(path string) bool { return filepath.IsAbs(path) || strings.HasPrefix(path, "~") }

// read returns one of the user's files, or nothing. It follows no symlink that a
// sandbox could have made.
func (b *builder) read(path string) []byte {
	way := paths.Trace(path)
	if slices.ContainsFunc(way.Links, b.inWorkspace) {
		return nil
	}
	text, _ := untrusted.ReadFile(filepath.Dir(way.Real), filepath.Base(way.Real), maxFile) // most people have none
	return text
}

func (b *builder) inWorkspace(path string) bool { return paths.WithinAny(path, b.Workspace) }

// encode keeps the order of the entries, which matters around an include.
func encode(config gitdir.Config) (text []byte) {
	for _, e := range config {
		text = append(text, gitdir.Config{e}.Encode()...)
	}
	return text
}

func isTrue(value string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(value))
}
