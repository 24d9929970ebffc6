package policy

// This file says how much of a command a lasting answer can stand for.

import (
	"slices"
	"strings"

	"iflow/internal/host/policy/internal/script"
	"iflow/internal/shared/lazy"
)

var (
	// unbounded are the programs whose arguments decide all that they do, or that destroy. No answer stands for more than one use of them.
	unbounded = strings.Fields(`sh bash dash ash ksh zsh fish pwsh su sudo doas env eval exec source . command builtin xargs find time timeout nohup watch
		awk gawk sed perl ruby php lua node nodejs tsx ts-node python pypy Rscript java
		ssh scp rsync curl wget nc rm unlink rmdir shred mv cp ln dd tee truncate chmod chown kill pkill killall aws gcloud az`)
	// withVerbs are those whose first argument says what they do.
	withVerbs = strings.Fields(`git go cargo npm pnpm yarn bun deno npx bunx uv uvx pip poetry pdm pipenv pipx hatch conda mamba micromamba pixi mise asdf direnv nix rustup
		bundle gem rake rails composer make just
		mvn mvnw gradle gradlew sbt dotnet swift flutter dart mix zig bazel cmake docker podman kubectl helm terraform gh glab brew apt apt-get`)
	// takingVerbs are the verbs after which another word does.
	takingVerbs = strings.Fields(`run exec x dlx tool compose pr issue repo mod pip stash remote`)
	// destroyingVerbs destroy with any program.
	destroyingVerbs = strings.Fields(`delete destroy prune drop clear rmi unpublish`)
	// mayDestroy has each program's verbs that a later argument can make destroy, as --force does to "git push".
	mayDestroy = map[string]string{
		"git":       "push reset clean checkout switch restore branch tag rebase reflog update-ref gc worktree submodule filter-branch filter-repo",
		"docker":    containerVerbs,
		"podman":    containerVerbs,
		"kubectl":   "apply replace drain",
		"helm":      "uninstall",
		"terraform": "apply state workspace",
		"gh":        forgeVerbs,
		"glab":      forgeVerbs,
	}

	verb = lazy.Regexp(`^[\w./][\w./:-]*$`)
)

const (
	containerVerbs = "system volume image container network down"
	forgeVerbs     = "api release secret variable label sync"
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
	tooWide := func(word string) bool {
		return slices.Contains(unbounded, strings.TrimRight(word, "0123456789.")) || slices.Contains(destroyingVerbs, word) ||
			slices.Contains(strings.Fields(mayDestroy[program]), word)
	}
	if len(words) < length || slices.ContainsFunc(words[:length], func(word string) bool { return !verb().MatchString(word) }) ||
		slices.ContainsFunc(words[1:length], tooWide) {
		return ""
	}
	return strings.Join(words[:length], " ")
}
