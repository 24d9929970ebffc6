// Package commands reads custom commands, which are prompts with a name, and
// fills them in. [Parse] is the place to begin.
package commands

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/untrusted"
)

// Command is one custom command. Its text is not safe to show as it is.
type Command struct {
	// Name is what follows the slash, such as "git:commit".
	Name        string
	Description string
	// Origin is the file that it is from.
	Origin string

	pieces []piece
}

type definition struct {
	Description string `toml:"description"`
	Prompt      string `toml:"prompt"`
}

// Name returns the name of the command in a file, given relative to its commands folder.
func Name(file string) string {
	words := strings.Fields(strings.TrimSuffix(file, path.Ext(file)))
	return strings.ReplaceAll(strings.Join(words, "_"), "/", ":")
}

// Parse reads a .toml or .md file, whose path is origin.
func Parse(name, origin string, data []byte) (Command, error) {
	decode, markdown := fromTOML, path.Ext(origin) == ".md"
	if markdown {
		decode = fromMarkdown
	}
	text := untrusted.Text(data)
	if strings.ContainsRune(text, utf8.RuneError) && !utf8.Valid(data) {
		return Command{}, hint.Errorf("it is not UTF-8").Try("save it in that encoding")
	}
	def, err := decode(text)
	if err != nil {
		return Command{}, err
	}
	if strings.TrimSpace(def.Prompt) == "" {
		return Command{}, errors.New("it has no prompt")
	}
	pieces, err := split(def.Prompt, markdown)
	return Command{Name: name, Description: strings.TrimSpace(def.Description), Origin: origin, pieces: pieces}, err
}

func fromTOML(text string) (def definition, err error) {
	err = toml.Unmarshal([]byte(text), &def)
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return def, err
}

func fromMarkdown(text string) (def definition, err error) {
	isFence := func(line string) bool { return strings.TrimSpace(line) == "---" }
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if !isFence(first) {
		return definition{Prompt: text}, nil
	}
	end := 0
	for line := range strings.Lines(rest) {
		if isFence(line) {
			return definition{Description: describe(rest[:end]), Prompt: rest[end+len(line):]}, nil
		}
		end += len(line)
	}
	return def, errors.New("its front matter has no closing ---")
}

// describe finds the description in front matter, which often only looks like
// YAML, as with "argument-hint: [file] [line]".
func describe(frontMatter string) string {
	var matter struct{ Description string }
	if yaml.Unmarshal([]byte(frontMatter), &matter) == nil {
		return matter.Description
	}
	_, rest, _ := strings.Cut("\n"+frontMatter, "\ndescription:")
	line, _, _ := strings.Cut(rest, "\n")
	return line
}

// Invocation splits a line such as "/git:commit quickly" into a name and arguments.
func Invocation(line string) (name, args string, ok bool) {
	name, ok = strings.CutPrefix(line, "/")
	if i := strings.IndexFunc(name, unicode.IsSpace); i >= 0 {
		name, args = name[:i], strings.TrimSpace(name[i:])
	}
	return name, args, ok && name != "" && !strings.Contains(name, "/")
}
