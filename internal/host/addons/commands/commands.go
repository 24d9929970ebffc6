// Package commands reads custom commands, which are prompts with a name, and
// fills them in. [Parse] is the place to begin.
package commands

import (
	"context"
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
	"iflow/internal/shared/words"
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

const placeholder = "{{args}}"

type kind int

const (
	prose kind = iota
	script
	file
)

// piece is a part of a prompt. A prompt is split before anything is put in, so
// neither an argument, an output nor a file is ever taken for part of the template.
type piece struct {
	kind kind
	text string
}

func split(prompt string, markdown bool) (pieces []piece, err error) {
	done := 0
	for at := 0; at+1 < len(prompt); at++ {
		what, length := script, 0
		switch opening := prompt[at : at+2]; {
		case opening == "@{":
			what = file
			fallthrough
		case opening == "!{":
			if length = closingBrace(prompt[at+2:]); length < 0 {
				return nil, fmt.Errorf("the %s on line %d of its prompt is never closed", opening, 1+strings.Count(prompt[:at], "\n"))
			}
		// In "`done!` and `x`" the mark ends a piece of code.
		case opening == "!`" && markdown && (at == 0 || strings.ContainsRune(" \t\n", rune(prompt[at-1]))):
			length = strings.IndexByte(prompt[at+2:], '`')
		}
		if length > 0 {
			pieces = append(pieces, piece{prose, prompt[done:at]}, piece{what, strings.TrimSpace(prompt[at+2:][:length])})
			at += 2 + length
			done = at + 1
		}
	}
	return append(pieces, piece{prose, prompt[done:]}), nil
}

// closingBrace returns the index of the first brace that closes none in text, or -1.
func closingBrace(text string) int {
	depth := 0
	for i, r := range text {
		switch {
		case r == '{':
			depth++
		case r == '}' && depth == 0:
			return i
		case r == '}':
			depth--
		}
	}
	return -1
}

// Scripts returns the shell commands in the prompt, as they are written.
func (c Command) Scripts() (scripts []string) {
	for _, p := range c.pieces {
		if p.kind == script {
			scripts = append(scripts, p.text)
		}
	}
	return scripts
}

// Workspace supplies what a prompt asks for, or refuses to.
type Workspace interface {
	// Output runs a script.
	Output(ctx context.Context, script string) (string, error)
	// Contents reads a file or folder.
	Contents(ctx context.Context, path string) (string, error)
}

// Expand returns the prompt for some arguments.
func (c Command) Expand(ctx context.Context, args string, w Workspace) (string, error) {
	var prompt strings.Builder
	placed := false
	for _, p := range c.pieces {
		placed = placed || strings.Contains(p.text, placeholder)
		text, err := p.expand(ctx, args, w)
		if err != nil {
			return "", fmt.Errorf("/%s: %w", c.Name, err)
		}
		prompt.WriteString(text)
	}
	text := strings.TrimSpace(prompt.String())
	if !placed && args != "" {
		text += "\n\n/" + c.Name + " " + args
	}
	return text, nil
}

func (p piece) expand(ctx context.Context, args string, w Workspace) (string, error) {
	switch p.kind {
	case script:
		filled, err := words.Fill(p.text, placeholder, args)
		if err != nil {
			return "", err
		}
		return w.Output(ctx, filled)
	case file:
		return w.Contents(ctx, strings.ReplaceAll(p.text, placeholder, args))
	}
	return strings.ReplaceAll(p.text, placeholder, args), nil
}
