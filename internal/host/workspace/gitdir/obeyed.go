package gitdir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
)

// Kind is the way in which git obeys a file. The values are stored.
type Kind int

// The kinds.
const (
	Settings  Kind = iota // a configuration file
	Hooks                 // a hook, or a directory of them
	CommonDir             // the pointer to the configuration and hooks
	Script                // a file that a configured command runs
)

// Obeyed is a path that decides what git runs. It need not exist.
type Obeyed struct {
	Path string
	Kind Kind
}

// ObeyedIn returns those that every git directory has.
func ObeyedIn(dir string) []Obeyed {
	return []Obeyed{
		{filepath.Join(dir, "config"), Settings},
		{filepath.Join(dir, "config.worktree"), Settings},
		{filepath.Join(dir, "hooks"), Hooks},
		{filepath.Join(dir, "commondir"), CommonDir},
	}
}

// Referenced returns the [Repo.Referenced] paths of a folder's repositories, and of the one above it.
func Referenced(folder *survey.Folder, user func() Config) (all []Obeyed) {
	add := func(worktree string, repo Repo) {
		found, _ := repo.Referenced(worktree, user()) // package mounts deals with a file that cannot be read
		all = append(all, found...)
	}
	for _, name := range folder.Gits {
		if repo, ok := Open(folder.Abs(name)); ok {
			add(filepath.Dir(folder.Abs(name)), repo)
		}
	}
	if worktree, repo, ok := Enclosing(folder.Path); ok {
		add(worktree, repo)
	}
	return all
}

// MaxIncludeDepth is git's own limit.
const MaxIncludeDepth = 10

// hookNames are the hooks that git runs in a working tree.
const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit
	pre-rebase post-checkout post-merge pre-push reference-transaction pre-auto-gc post-rewrite sendemail-validate post-index-change`

// Referenced returns what a repository's configuration and the user's lead git to:
// included files, a relocated hooks directory, the scripts in commands, and the
// targets of those that are symlinks. After an error there may be more.
func (r Repo) Referenced(worktree string, user Config) (found []Obeyed, err error) {
	seen := map[Obeyed]bool{}
	add := func(path string, kind Kind) (isNew bool) {
		for _, file := range []Obeyed{{path, kind}, {paths.Real(path), kind}} {
			if !seen[file] {
				found, seen[file], isNew = append(found, file), true, true
			}
		}
		return isNew
	}
	hooks := []string{filepath.Join(r.Common, "hooks")}
	own := Config{{"include", "", "path", filepath.Join(r.Common, "config")}, {"include", "", "path", filepath.Join(r.Dir, "config.worktree")}}

	var follow func(config Config, dir string, depth int)
	follow = func(config Config, dir string, depth int) {
		for _, entry := range config {
			for _, script := range entry.scripts(worktree) {
				add(script, Script)
			}
			if entry.Key() == "core.hookspath" {
				hooks = append(hooks, Expand(worktree, entry.Value))
			}
			if !entry.Includes() || depth > MaxIncludeDepth {
				continue
			}
			if file := Expand(dir, entry.Value); file != os.DevNull && add(file, Settings) {
				included, failure := ReadConfig(paths.Real(file))
				if !errors.Is(failure, fs.ErrNotExist) && !errors.Is(failure, syscall.ENOTDIR) {
					err = cmp.Or(err, failure)
				}
				follow(included, filepath.Dir(file), depth+1)
			}
		}
	}
	follow(slices.Concat(user, own), "", 0)

	for _, dir := range hooks {
		if dir == worktree { // which cannot be protected as a whole
			for name := range strings.FieldsSeq(hookNames) {
				add(filepath.Join(dir, name), Script)
			}
			continue
		}
		add(dir, Hooks)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				add(paths.Real(filepath.Join(dir, entry.Name())), Hooks)
			}
		}
	}
	return found, err
}

// Expand reads a path as git and the shell do, which go by the real environment's home folder.
func Expand(dir, path string) string {
	if path = strings.TrimPrefix(path, ":(optional)"); !strings.HasPrefix(path, "~") {
		return paths.From(dir, path)
	}
	home, _ := os.UserHomeDir()
	if first, rest, _ := strings.Cut(path, "/"); len(first) > 1 && first[0] == '~' {
		if account, err := user.Lookup(first[1:]); err == nil {
			home, path = account.HomeDir, "~/"+rest
		}
	}
	return paths.From(dir, paths.ExpandHome(path, paths.Real(home)))
}

var (
	// commandKey matches the keys whose value git runs. So it does any that begins with "!".
	commandKey = lazy.Regexp(`^pager\.|^(difftool|mergetool|browser|man)\.\*\.path$|` +
		`(cmd|command|program|helper|hook|editor|pager|filter|proxy|askpass|fsmonitor|clean|smudge|process|textconv|driver|external|pack|tunnel|smtpserver)$`)
	// commandWord matches a word, or a quoted one with blanks in it.
	commandWord = lazy.Regexp(`"[^"]*"|'[^']*'|(\\.|[^\s"';|&()<>=!` + "`])+")
	scriptName  = lazy.Regexp(`^\./|^[^.]*$|/[^./]+$|\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl|php|lua|awk|sed|jq|ps1|bat|cmd|exe|jar)$`)
	variable    = lazy.Regexp(`^\$\{?\w+\}?/`)
)

// scripts returns the files that an entry's command may run. Git starts it in the
// working tree, and that is most often what a variable or a $(...) before a path stands for.
func (e Entry) scripts(worktree string) (files []string) {
	if !commandKey().MatchString(e.Key()) && !strings.HasPrefix(e.Value, "!") {
		return nil
	}
	for _, word := range commandWord().FindAllString(strings.NewReplacer("$HOME/", "~/", "${HOME}/", "~/").Replace(e.Value), -1) {
		if word[0] == '"' || word[0] == '\'' { // it may be a command itself, as after "sh -c"
			word = word[1 : len(word)-1]
			files = append(files, Entry{Value: "!" + word}.scripts(worktree)...)
		}
		if word = variable().ReplaceAllString(escaped().ReplaceAllString(word, "$1"), "./"); !scriptName().MatchString(word) {
			continue
		}
		for _, file := range []string{Expand(worktree, word), Expand(worktree, strings.TrimPrefix(word, "/"))} {
			// A bare word that names no file is a program on the PATH, or an argument.
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() || err != nil && strings.ContainsAny(word, "/.") {
				files = append(files, file)
			}
		}
	}
	return files
}
