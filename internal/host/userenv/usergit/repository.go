package usergit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

// holds judges the condition of an include in a file in dir. One on the repository's
// place is decided here, since the home folder has another path inside, and the work
// may be in a copy. The others can change during a run, and are left to git.
func (b *builder) holds(include gitdir.Entry, dir string) (holds, decided bool) {
	kind, pattern, _ := strings.Cut(include.Subsection, ":")
	if kind != "gitdir" && kind != "gitdir/i" {
		return include.Subsection == "", include.Subsection == ""
	}
	pattern = gitdir.IncludePattern(dir, pattern)
	name := filepath.ToSlash(b.repo.Dir)
	if kind == "gitdir/i" {
		pattern, name = strings.ToLower(pattern), strings.ToLower(name)
	}
	// Git also tries the path by which the repository was reached, which is gone here.
	base, rest := doublestar.SplitPattern(pattern)
	literal := strings.NewReplacer("{", `\{`, "}", `\}`)
	return doublestar.MatchUnvalidated(literal.Replace(pattern), name) ||
		filepath.IsAbs(base) && doublestar.MatchUnvalidated(literal.Replace(filepath.ToSlash(paths.Real(base))+"/"+rest), name), true
}

// readRepository returns the configuration of the repository, after that of its
// submodules, and notes the paths that it needs.
func (b *builder) readRepository() (local gitdir.Config) {
	family, _ := gitdir.Family(b.repo.Common)
	for _, dir := range family[1:] {
		config, _ := gitdir.ReadConfig(filepath.Join(dir, "config")) // a linked worktree has none
		local = append(local, slices.DeleteFunc(config, func(e gitdir.Entry) bool { return !strings.EqualFold(e.Section, "filter") })...)
	}
	local = append(local, b.readOwnFiles()...)
	for _, key := range []string{"core.hookspath", "core.attributesfile", "lfs.storage"} {
		if value := local.Last(key); value != "" {
			b.need(gitdir.Expand(b.Worktree, value))
		}
	}
	objects := filepath.Join(b.repo.Common, "objects")
	alternates, _ := untrusted.ReadFile(objects, filepath.Join("info", "alternates"), maxFile) // few have any
	for line := range strings.Lines(string(alternates)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			b.need(paths.From(objects, line))
		}
	}
	return local
}

func (b *builder) readOwnFiles() gitdir.Config {
	return slices.Concat(b.readLocal(filepath.Join(b.repo.Common, "config"), 0), b.readLocal(filepath.Join(b.repo.Dir, "config.worktree"), 0))
}

func (b *builder) readLocal(file string, depth int) (all gitdir.Config) {
	config, _ := gitdir.ReadConfig(paths.Real(file)) // package mounts deals with a file that cannot be read
	for _, e := range config {
		if !e.Includes() {
			all = append(all, e)
		} else if holds, decided := b.holds(e, filepath.Dir(file)); holds || !decided {
			if included := gitdir.Expand(filepath.Dir(file), e.Value); depth < gitdir.MaxIncludeDepth && b.need(included) {
				all = append(all, b.readLocal(included, depth+1)...)
			}
		}
	}
	return all
}

// need reports whether a path is a new one, and exists.
func (b *builder) need(path string) bool {
	const maxNeeds = 100
	if _, err := os.Stat(path); err != nil || path == os.DevNull || slices.Contains(b.Needs, path) || len(b.Needs) == maxNeeds {
		return false
	}
	b.Needs = append(b.Needs, path)
	return true
}

// override takes back what the repository's own configuration, which beats the user's,
// says about signing and about filters that may fail.
func (b *builder) override(local gitdir.Config) {
	for _, e := range local {
		key, value := e.Key(), "false"
		switch {
		case key == "filter.*.required" && !isTrue(e.Value):
			key, value = "filter."+e.Subsection+".required", "true"
		case !slices.Contains([]string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"}, key) || !isTrue(e.Value):
			continue
		}
		n := len(b.Env) / 2
		b.Env = append(b.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, value))
	}
	if b.Env != nil {
		b.Env = append(b.Env, fmt.Sprint("GIT_CONFIG_COUNT=", len(b.Env)/2))
	}
}
