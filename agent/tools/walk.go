package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"iflow/agent/tools/internal/search"
	"iflow/agent/tools/internal/workspace"
	"iflow/internal/shared/ignore"
)

// filtering is the parameters that turn ignore files off.
type filtering struct {
	Git   bool `name:"respect_git_ignore,respectGitIgnore" default:"true" doc:"Leave out what .gitignore names."`
	Agent bool `name:"respect_gemini_ignore,respect_iflow_ignore,respectGeminiIgnore" default:"true" doc:"Leave out what .iflowignore and .geminiignore name."`
}

// allIgnoreFiles stands in for them in the tools that have no such parameters.
var allIgnoreFiles = filtering{Git: true, Agent: true}

// filter returns the ignore files that neither the call nor the user has turned off.
func (s *Set) filter(f filtering) workspace.Filter {
	return workspace.Filter{Git: f.Git && !s.tuning.NoGitIgnore, Agent: f.Agent && !s.tuning.NoAgentIgnore}
}

// A selection is a set of files to visit.
type selection struct {
	// dir is where to look. Empty means every folder of the workspace.
	dir     string
	filter  filtering
	include *search.Glob // nil for all
	exclude []search.Glob
}

// selectGlob selects what a pattern matches in dir. The pattern may be absolute
// or lead upwards.
func selectGlob(dir, pattern string, caseSensitive bool, filter filtering) (selection, error) {
	switch base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern)); {
	case filepath.IsAbs(base):
		dir, pattern = base, rest
	case !filepath.IsLocal(base):
		dir, pattern = filepath.Join(dir, base), rest
	}
	include, err := search.CompileGlob(pattern, caseSensitive)
	return selection{dir: dir, filter: filter, include: &include}, err
}

// compileFilters compiles the patterns that are not empty.
func compileFilters(patterns ...string) ([]search.Glob, error) {
	var globs []search.Glob
	for _, pattern := range patterns {
		if pattern == "" {
			continue
		}
		g, err := search.CompileFilter(pattern)
		if err != nil {
			return nil, err
		}
		globs = append(globs, g)
	}
	return globs, nil
}

func matchesAny(globs []search.Glob, name string) bool {
	return slices.ContainsFunc(globs, func(g search.Glob) bool { return g.Match(name) })
}

func (sel selection) admits(e ignore.Entry) bool {
	switch {
	case matchesAny(sel.exclude, e.Path):
		return false
	case sel.include == nil:
		return true
	case e.IsDir():
		return sel.include.MayMatchBelow(e.Path)
	}
	return sel.include.Match(e.Path)
}

// walk calls visit, from several goroutines at once, for each selected entry
// that is not a directory, with the name by which the model knows it. What
// cannot be read, or makes visit fail, is added to missed.
func (s *Set) walk(ctx context.Context, sel selection, missed *omissions, visit func(name string, e ignore.Entry) error) error {
	dirs := []string{sel.dir}
	if sel.dir == "" {
		dirs = s.workspace.Dirs()
	}
	for _, dir := range dirs {
		top, err := s.workspace.Open(dir)
		if err != nil {
			return err
		}
		err = top.Walk(ctx, s.filter(sel.filter), func(e ignore.Entry, err error) error {
			if !sel.admits(e) {
				return fs.SkipDir
			}
			name := path.Join(top.Name, e.Path)
			if !e.IsDir() {
				err = visit(name, e)
			}
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathErr.Err
			}
			if err != nil {
				missed.add(fmt.Errorf("%s: %w", name, err))
			}
			return nil
		})
		top.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// maxOmissions is how many omissions are spelled out.
const maxOmissions = 20

// omissions is what a call had to pass over, so that the model does not take
// silence for absence.
type omissions struct {
	mu      sync.Mutex
	reasons []string
}

// add may be called concurrently. The reason begins with the name of a file.
func (o *omissions) add(reason error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reasons = append(o.reasons, reason.Error())
}

func (o *omissions) String() string {
	if len(o.reasons) == 0 {
		return ""
	}
	slices.Sort(o.reasons)
	return "Passed over:\n" + firstOf(o.reasons, maxOmissions, "")
}

// firstOf writes up to limit items, one to a line, and counts the rest.
func firstOf(items []string, limit int, advice string) string {
	if len(items) <= limit {
		return strings.Join(items, "\n")
	}
	return fmt.Sprintf("%s\n[%d more.%s]", strings.Join(items[:limit], "\n"), len(items)-limit, advice)
}
