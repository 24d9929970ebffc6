// Package secrets finds the files of a workspace folder that the sandbox must
// not read.
package secrets

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// Patterns are the user's additions to the built-in list, and exceptions from it.
// Each is a pattern in the manner of .gitignore, or an absolute path.
type Patterns struct {
	Hidden, Revealed []string
	// Keys are the absolute paths of the files that iflow has read a key from.
	Keys []string
}

// Validate reports the first malformed pattern.
func (p Patterns) Validate() error {
	for _, pattern := range slices.Concat(p.Hidden, p.Revealed) {
		if strings.HasPrefix(pattern, "!") {
			return hint.Errorf("the path pattern %q is negated", pattern).Try("make an exception with --reveal")
		}
		if !filepath.IsAbs(pattern) && !doublestar.ValidatePattern(pattern) {
			return hint.Errorf("the path pattern %q is malformed", pattern).Try("close its brackets, or put a backslash before them")
		}
	}
	return nil
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)

// in rewrites the absolute paths that lie in dir as patterns.
func (p Patterns) in(dir string) Patterns {
	relative := func(patterns []string) []string {
		patterns = slices.Clone(patterns)
		for i, pattern := range patterns {
			if filepath.IsAbs(pattern) && paths.Within(paths.Real(pattern), dir) {
				rel, _ := filepath.Rel(dir, paths.Real(pattern))
				patterns[i] = "/" + globEscaper.Replace(filepath.ToSlash(rel))
			}
		}
		return patterns
	}
	return Patterns{relative(p.Hidden), relative(p.Revealed), relative(p.Keys)}
}

// Hide reports whether the table or a hidden pattern makes a secret of a path that lies in dir.
func (p Patterns) Hide(dir, path string) bool {
	name, _ := filepath.Rel(dir, path)
	pattern, _ := match(p.in(dir).Hidden, filepath.ToSlash(name))
	_, secret := rules.Secret(filepath.ToSlash(name))
	return pattern != "" || secret
}

// The rules behind the secrets that no pattern of the user's names.
const (
	builtIn  = "built-in"
	holdsKey = "model key"
)

// ByName is the [Cover.Why] of a secret that only the table names.
const ByName = "it looks like a secret"

func reason(rule string) string {
	switch rule {
	case builtIn:
		return ByName
	case holdsKey:
		return "it holds a model key"
	}
	return "tools.sandboxHiddenPaths names " + rule
}

// Secret is a file that is hidden.
type Secret struct {
	Name string `json:"name"`
	// Rule is the pattern that made it one.
	Rule    string `json:"rule"`
	Size    int64  `json:"size"`
	ModTime int64  `json:"modTime"`
}

// Cover is a file or a whole folder to hide.
type Cover struct {
	Name string
	// Why completes the sentence "it is hidden, since".
	Why string
	// Tracked is set when git tracks it, and so will see it as emptied.
	Tracked bool
}

// Found is the secrets of one folder, by slash-separated relative paths.
type Found struct {
	Secrets []Secret
	Covers  []Cover
	// Exposed looks secret but is tracked, and a cover would get committed.
	Exposed []string
	// Problems are indexes that could not be read. Their files count as untracked.
	Problems []error
}

// Find looks for secrets in a folder.
//
// Earlier is the Secrets of the last run. A sandbox cannot read a secret, but it
// can rename the folder above it or add its name to git's index, and neither
// may uncover it for the next one.
func Find(folder *survey.Folder, patterns Patterns, earlier []Secret) Found {
	f := finder{folder: folder, patterns: patterns.in(folder.Path), tracker: newTracker(folder),
		earlier: map[string][]Secret{}, covers: map[string]Cover{}, parts: map[string]bool{}}
	for _, secret := range earlier {
		if secret.Rule == builtIn || secret.Rule == holdsKey || slices.Contains(f.patterns.Hidden, secret.Rule) {
			base := path.Base(secret.Name)
			f.earlier[base] = append(f.earlier[base], secret)
		}
	}
	for _, name := range folder.Files {
		f.consider(name)
	}
	f.throughLinks = true
	for _, link := range folder.Links {
		f.followLink(link)
	}
	if slices.ContainsFunc(earlier, func(s Secret) bool { return f.covers[s.Name].Name == "" }) {
		f.searchGits()
	}
	f.mergeFolders()
	for _, name := range folder.Closed {
		f.coverClosed(name)
	}
	if f.unsearched { // they may be in there
		for _, secret := range earlier {
			if !slices.ContainsFunc(f.Secrets, func(s Secret) bool { return s.Name == secret.Name }) {
				f.Secrets = append(f.Secrets, secret)
			}
		}
	}

	f.Covers = slices.SortedFunc(maps.Values(f.covers), func(a, b Cover) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(f.Secrets, func(a, b Secret) int { return strings.Compare(a.Name, b.Name) })
	f.Exposed = slices.Compact(slices.Sorted(slices.Values(f.Exposed)))
	f.Problems = f.tracker.problems
	return f.Found
}

type finder struct {
	Found
	folder     *survey.Folder
	patterns   Patterns
	tracker    *tracker
	unsearched bool
	// throughLinks is set once names may have a symlink before their end, as those of a survey do not.
	throughLinks bool
	earlier      map[string][]Secret // by base name
	covers       map[string]Cover
	parts        map[string]bool // the folders that make their files secrets
}

func (f *finder) consider(name string) {
	rule, part := match(f.patterns.Hidden, name)
	if rule == "" {
		if found, ok := rules.Secret(name); ok {
			rule, part = builtIn, found
		}
	}
	formerRule, known := f.recognize(name)
	if key, _ := match(f.patterns.Keys, name); key != "" && (rule == "" || rule == builtIn) {
		// Unless git has this very content, the key is news to the sandbox.
		rule, part, known = holdsKey, name, true
	}
	if rule == "" {
		rule, part = formerRule, name
	}
	if rule == "" || f.revealed(name) {
		return
	}

	name, info, ok := f.resolve(name)
	if _, covered := f.covers[name]; !ok || covered || f.revealed(name) {
		return
	}
	tracked := f.tracker.tracks(name)
	if own := rule == builtIn || rule == holdsKey; own && tracked && (!known || f.tracker.holds(name)) {
		if !rules.OftenTracked.Has(path.Base(name)) {
			f.Exposed = append(f.Exposed, name)
		}
		return
	}
	f.covers[name] = Cover{name, reason(rule), tracked}
	if strings.HasPrefix(name, part+"/") {
		f.parts[part] = true
	}
	f.Secrets = append(f.Secrets, Secret{name, rule, info.Size(), info.ModTime().UnixNano()})
}

func (f *finder) revealed(name string) bool {
	pattern, _ := match(f.patterns.Revealed, name)
	return pattern != ""
}

// followLink hides the folder behind a symlink whose name would hide a folder.
func (f *finder) followLink(link string) {
	rule, _ := match(f.patterns.Hidden, link)
	if _, secret := rules.Secret(link + "/file"); rule == "" && !secret {
		return
	}
	target, _ := filepath.Rel(f.folder.Path, paths.Real(f.folder.Abs(link)))
	prefix := filepath.ToSlash(target) + "/"
	for _, name := range f.folder.Files {
		if rest, within := strings.CutPrefix(name, prefix); within {
			f.consider(link + "/" + rest)
		}
	}
}

// searchGits looks for earlier secrets in the one kind of place that a survey skips.
func (f *finder) searchGits() {
	for _, git := range f.folder.Gits {
		if info, err := os.Lstat(f.folder.Abs(git)); err != nil || !info.IsDir() {
			continue
		}
		inside, err := f.folder.Inside(git)
		if err != nil {
			inside = &survey.Folder{Closed: []string{git}}
		}
		for _, name := range inside.Files {
			if _, moved := f.recognize(name); moved {
				f.consider(name)
			}
		}
		for _, name := range inside.Closed {
			f.coverClosed(name)
		}
	}
}

// coverClosed hides a folder that cannot be listed, since a sandbox could open it.
func (f *finder) coverClosed(name string) {
	f.covers[name], f.unsearched = Cover{Name: name, Why: "it could not be searched for secrets"}, true
}

// recognize finds a file among the earlier secrets, also if it has been moved.
func (f *finder) recognize(name string) (rule string, known bool) {
	for _, secret := range f.earlier[path.Base(name)] {
		info, err := os.Lstat(f.folder.Abs(name))
		if secret.Name == name || err == nil && info.Size() == secret.Size && info.ModTime().UnixNano() == secret.ModTime {
			return secret.Rule, true
		}
	}
	return "", false
}

// resolve returns the file behind a name, if it lies in the folder and has
// something to hide. What a symlink leads to outside is not mounted anyway.
func (f *finder) resolve(name string) (string, os.FileInfo, bool) {
	target := f.folder.Abs(name)
	info, err := os.Lstat(target)
	if err != nil || f.throughLinks || info.Mode().Type() == os.ModeSymlink {
		target = paths.Real(target)
		info, err = os.Lstat(target)
	}
	if err != nil || info.IsDir() || info.Mode().Type() == os.ModeSymlink || !paths.Within(target, f.folder.Path) {
		return "", nil, false
	}
	rel, _ := filepath.Rel(f.folder.Path, target)
	rel = filepath.ToSlash(rel)
	// Some password managers serve .env through a FIFO, which has no size.
	hasContent := info.Size() > 0 || !info.Mode().IsRegular()
	return rel, info, hasContent && (rel == name || !rules.Example(path.Base(rel)))
}

// mergeFolders gives a folder that holds nothing but secrets a single cover.
func (f *finder) mergeFolders() {
	if len(f.parts) == 0 {
		return
	}
	whole := f.parts
	for _, name := range f.folder.Files {
		if _, covered := f.covers[name]; !covered {
			for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
				delete(whole, dir)
			}
		}
	}
	for _, file := range slices.Collect(maps.Values(f.covers)) {
		outermost := file.Name
		for dir := path.Dir(file.Name); dir != "."; dir = path.Dir(dir) {
			if whole[dir] {
				outermost = dir
			}
		}
		delete(f.covers, file.Name)
		merged := f.covers[outermost]
		f.covers[outermost] = Cover{outermost, max(file.Why, merged.Why), file.Tracked || merged.Tracked}
	}
}

// match finds the first pattern that names a path or a folder above it, and
// returns that part of the path. As in .gitignore, a pattern with no slash
// before its end matches at any depth.
func match(patterns []string, name string) (pattern, part string) {
	for _, pattern := range patterns {
		glob := strings.TrimSuffix(pattern, "/")
		if strings.Contains(glob, "/") {
			glob = strings.TrimPrefix(path.Clean(glob), "/")
		} else {
			glob = "**/" + glob
		}
		for end := range len(name) + 1 {
			if (end == len(name) || name[end] == '/') && doublestar.MatchUnvalidated(glob, name[:end]) {
				return pattern, name[:end]
			}
		}
	}
	return "", ""
}
