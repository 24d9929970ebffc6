package policy

// This file says which commands only read.

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"iflow/internal/host/policy/internal/script"
	"iflow/internal/shared/lazy"
)

// readers change nothing and run no program of their caller's choosing, but for git's options in [forGit].
var readers = []string{
	"basename", "cat", "cd", "cmp", "comm", "cut", "df", "diff", "dirname", "du", "echo", "false", "grep", "head", "id", "jq", "ls",
	"md5sum", "nl", "od", "pwd", "readlink", "realpath", "sha256sum", "stat", "tac", "tail", "tr", "true", "uname", "wc", "which", "whoami",
	"git blame", "git describe", "git diff", "git log", "git ls-files", "git ls-tree", "git merge-base", "git rev-list", "git rev-parse",
	"git shortlog", "git show", "git stash list", "git status",
}

// forGit matches the options with which one of git's readers writes a file or runs a program. Git takes any unambiguous start of one.
const forGit = `^--(ou|ext)`

// A carefulReader only reads unless an argument makes it do more.
type carefulReader struct {
	// harmful, if set, matches such an argument. Harmless, if set, must match all of them, with a NUL after each.
	harmful, harmless *regexp.Regexp
}

var carefulReaders = sync.OnceValue(func() map[string]carefulReader {
	unless := func(pattern string) carefulReader { return carefulReader{harmful: regexp.MustCompile(pattern)} }
	only := func(pattern string) carefulReader {
		return carefulReader{harmless: regexp.MustCompile("^(" + pattern + ")$")}
	}
	return map[string]carefulReader{
		"find":       unless(`^-(exec|ok|delete|fprint|fls)`),
		"rg":         unless(`^--(pre|hostname-bin|search-zip)|^-[^-]*z`),
		"sort":       unless(`^--(o|co)|^-[^-]*o`),
		"tree":       unless(`^-[^-]*[oR]`),
		"file":       unless(`^--c|^-[^-]*C`),
		"git grep":   unless(forGit + `|^--op|^-[^-]*O`),
		"uniq":       only(`(-[cdui]+\x00)*([^-\x00][^\x00]*\x00)?`),
		"sed":        only(`-n\x00(\d+|\$)(,(\d+|\$))?p\x00([^-\x00][^\x00]*\x00)*`),
		"git branch": only(`((-[arv]+|--all|--list|--remotes|--show-current)\x00)*`),
		"git remote": only(`(-v\x00)?`),
		"git tag":    only(`((-l|--list)\x00)?`),
	}
})

// alwaysReads reports whether a command that begins so only reads.
func alwaysReads(start string) bool {
	return slices.ContainsFunc(readers, func(reader string) bool { return begins(start, reader) }) &&
		!strings.Contains(start, " --out") && !strings.Contains(start, " --ext")
}

var gitHarm = lazy.Regexp(forGit)

// onlyReads judges a command by its words. Its redirections are for the caller to mind.
func onlyReads(c script.Command) bool {
	name, args := "", c.Words
	if len(args) > 2 && args[0] == "git" && args[1] == "--no-pager" {
		args = slices.Delete(slices.Clone(args), 1, 2)
	}
	for len(args) > 0 && (name == "" || name == "git" || name == "git stash") {
		if strings.Contains(args[0], " ") {
			return false
		}
		name, args = strings.TrimSpace(name+" "+args[0]), args[1:]
	}
	if c.Open != "" {
		return false
	}
	if slices.Contains(readers, name) {
		return !strings.HasPrefix(name, "git") || !slices.ContainsFunc(args, gitHarm().MatchString) && !c.MayBeOption
	}
	switch careful, known := carefulReaders()[name]; {
	case !known || c.MayBeOption:
		return false
	case careful.harmful != nil:
		return !slices.ContainsFunc(args, careful.harmful.MatchString)
	default:
		return careful.harmless.MatchString(strings.Join(append(slices.Clip(args), ""), "\x00")) && (!c.Globs || name == "sed")
	}
}
