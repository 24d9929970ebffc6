package commands

import (
	"context"
	"fmt"
	"strings"

	"iflow/internal/shared/words"
)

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
