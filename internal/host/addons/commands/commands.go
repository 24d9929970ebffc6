// Package commands reads custom commands, which are prompts with a name, and
// fills them in. [Parse] is the place to begin.
package commands

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"iflow/internal/host/addons/matter"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/tomlerr"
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

//go:embed review.md
var review []byte

// BuiltIn returns the commands that need no file. One of the user's takes the place of one with its name.
func BuiltIn() []Command {
	command, _ := Parse("review", "review.md", review) // it is ours
	command.Origin = ""
	return []Command{command}
}

// Name returns the name of the command in a file, given relative to its commands folder.
func Name(file string) string {
	words := strings.Fields(strings.TrimSuffix(file, path.Ext(file)))
	return strings.ReplaceAll(strings.Join(words, "_"), "/", ":")
}

// Parse reads a .toml or .md file, whose path is origin.
func Parse(name, origin string, data []byte) (Command, error) {
	decode, openings := fromTOML, []string{"@{", "!{"}
	if path.Ext(origin) == ".md" {
		decode, openings = fromMarkdown, append(openings, "!`")
	}
	text, err := matter.Decode(data)
	if err != nil {
		return Command{}, err
	}
	def, err := decode(text)
	if err != nil {
		return Command{}, err
	}
	if strings.TrimSpace(def.Prompt) == "" {
		return Command{}, errors.New("it has no prompt")
	}
	pieces, err := split(def.Prompt, openings...)
	return Command{Name: name, Description: strings.TrimSpace(def.Description), Origin: origin, pieces: pieces}, err
}

func fromTOML(text string) (def definition, err error) {
	err = toml.Unmarshal([]byte(text), &def)
	return def, tomlerr.Explain(err)
}

func fromMarkdown(text string) (definition, error) {
	doc, err := matter.Parse(text, []string{"argument-hint", "allowed-tools", "model"})
	if errors.Is(err, matter.ErrNone) {
		err = nil
	}
	return definition{Description: doc.Get("description").Text(), Prompt: doc.Body}, err
}

// OfSkill returns the command for a skill's instructions, after which comes more for the model.
func OfSkill(name, description, origin, instructions, more string) Command {
	instructions = allArguments().ReplaceAllString(instructions, placeholder+"$1")
	pieces, _ := split(instructions, "!`") // only a brace can be left open
	return Command{Name: name, Description: description, Origin: origin, pieces: append(pieces, piece{prose, more})}
}

// allArguments matches a skill's placeholder. One with an index stays, and the model fills it in.
var allArguments = lazy.Regexp(`\$ARGUMENTS([^\[\w]|$)`)

// Invocation splits a line such as "/git:commit quickly" into a name and arguments.
func Invocation(line string) (name, args string, ok bool) {
	word, args := words.First(line)
	name, ok = strings.CutPrefix(word, "/")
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

// split takes a prompt apart at those of the openings that its format has.
func split(prompt string, openings ...string) (pieces []piece, err error) {
	done := 0
	for at := 0; at+1 < len(prompt); at++ {
		what, length := script, 0
		switch opening := prompt[at : at+2]; {
		case !slices.Contains(openings, opening):
		case opening == "@{":
			what = file
			fallthrough
		case opening == "!{":
			if length = closingBrace(prompt[at+2:]); length < 0 {
				return nil, fmt.Errorf("the %s on line %d of its prompt is never closed", opening, 1+strings.Count(prompt[:at], "\n"))
			}
		// In "`done!` and `x`" the mark ends a piece of code.
		case at == 0 || strings.ContainsRune(" \t\n", rune(prompt[at-1])):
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
