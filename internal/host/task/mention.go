package task

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
)

// mentionPattern matches "@path" at the start of a word. A backslash keeps a space in it.
var mentionPattern = lazy.Regexp(`(?:^|\s)(@(?:\\ |\S)*)`)

func unescape(path string) string { return strings.ReplaceAll(path, `\ `, " ") }

// Mention writes a path for a prompt. After a folder, typing goes on.
func Mention(path string) string {
	text := "@" + strings.ReplaceAll(path, " ", `\ `)
	if !strings.HasSuffix(path, "/") {
		text += " "
	}
	return text
}

// MentionAtEnd returns the mention that a text ends in, as it was typed, and its path.
func MentionAtEnd(text string) (typed, path string, found bool) {
	all := mentionPattern().FindAllStringSubmatchIndex(text, -1)
	if len(all) == 0 || all[len(all)-1][3] != len(text) {
		return "", "", false
	}
	typed = text[all[len(all)-1][2]:]
	return typed, unescape(typed[1:]), true
}

// droppedPattern matches the path of a picture or a PDF as a terminal writes it when the file is dropped on it.
var droppedPattern = sync.OnceValue(func() *regexp.Regexp {
	const ending = `\.(?i:png|jpe?g|gif|webp|pdf)`
	return regexp.MustCompile(`(?:^|\s)@?(?:'([/~][^'\n]*` + ending + `)'|"([/~][^"\n]*` + ending + `)"|([/~](?:\\.|[^\s\\])*` + ending + `)\b)`)
})

// mentions returns the paths that a prompt names with @, and those of dropped files.
// What does not exist is taken for a handle or a decorator, unless it can only be a path: that is missing.
func mentions(dir, home, prompt string) (named, missing []string) {
	const punctuation = `.,;:!?)"'，。？`
	find := func(word string) bool {
		for _, path := range []string{word, strings.TrimRight(word, punctuation)} {
			path = paths.ExpandHome(path, home)
			if _, err := os.Lstat(paths.From(dir, path)); path != "" && err == nil {
				named = append(named, path)
				return true
			}
		}
		return false
	}
	for _, match := range mentionPattern().FindAllStringSubmatch(prompt, -1) {
		word := unescape(match[1][1:])
		// "@/components" is no such path, but an alias in JavaScript.
		if first, _, nested := strings.Cut(word, "/"); !find(word) && nested && (first == "~" || first == "." || first == "..") {
			missing = append(missing, strings.TrimRight(word, punctuation))
		}
	}
	for _, match := range droppedPattern().FindAllStringSubmatch(prompt, -1) {
		find(match[1] + match[2] + strings.ReplaceAll(match[3], `\`, ""))
	}
	slices.Sort(named)
	return slices.Compact(named), missing
}
