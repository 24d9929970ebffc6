package policy

// This file says which commands only read, and how much of a command an answer can stand for.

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

var (
	// unbounded are the programs whose arguments decide all that they do, or that destroy. No answer stands for more than one use of them.
	unbounded = strings.Fields(`sh bash dash ash ksh zsh fish pwsh su sudo doas env eval exec source . command builtin xargs find time timeout nohup watch
		awk gawk sed perl ruby php lua node nodejs tsx ts-node python pypy Rscript java
		ssh scp rsync curl wget nc rm unlink rmdir shred mv cp ln dd tee truncate chmod chown kill pkill killall`)
	// withVerbs are those whose first argument says what they do.
	withVerbs = strings.Fields(`git go cargo npm pnpm yarn bun deno npx bunx uv uvx pip poetry pdm pipenv pipx hatch conda mamba micromamba pixi mise asdf direnv nix rustup
		bundle gem rake rails composer make just
		mvn mvnw gradle gradlew sbt dotnet swift flutter dart mix zig bazel cmake docker podman kubectl helm terraform gh glab aws gcloud brew apt apt-get`)
	// takingVerbs are the verbs after which another word does.
	takingVerbs = strings.Fields(`run exec x dlx tool compose pr issue repo mod pip stash remote`)

	verb = lazy.Regexp(`^[\w./][\w./:-]*$`)
)

// prefixOf returns the words by which a person would name commands of this kind, as "go test"
// or "npm run build". It returns nothing if the kind would take in too much.
func prefixOf(c script.Command) string {
	words := c.Words
	if len(words) == 0 || c.Doubt != "" || c.Runs {
		return ""
	}
	program, length := strings.TrimRight(words[0][strings.LastIndexByte(words[0], '/')+1:], "0123456789."), 1
	switch _, careful := carefulReaders()[program]; {
	case program == "python" && len(words) > 2 && words[1] == "-m" && words[2] != "pip" && verb().MatchString(words[2]) && verb().MatchString(words[0]):
		return strings.Join(words[:3], " ")
	case program == "" || careful || slices.Contains(unbounded, program):
		return ""
	case slices.Contains(withVerbs, program):
		if length = 2; len(words) > 1 && slices.Contains(takingVerbs, words[1]) {
			length = 3
		}
	}
	if len(words) < length || slices.ContainsFunc(words[:length], func(word string) bool { return !verb().MatchString(word) }) ||
		slices.ContainsFunc(words[1:length], func(word string) bool { return slices.Contains(unbounded, strings.TrimRight(word, "0123456789.")) }) {
		return ""
	}
	return strings.Join(words[:length], " ")
}
