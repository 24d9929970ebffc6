package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"iflow/internal/shared/hint"
)

// Prompt is a prompt that a server can write.
type Prompt struct {
	Name, Description string
	arguments         []*sdk.PromptArgument
}

// Usage shows the prompt's name and arguments.
func (p Prompt) Usage() string {
	usage := p.Name
	for _, a := range p.arguments {
		if a.Required {
			usage += " " + a.Name
		} else {
			usage += " [" + a.Name + "]"
		}
	}
	return usage
}

// Prompts returns the prompts that the server has now.
func (c *Client) Prompts(ctx context.Context) (prompts []Prompt, _ error) {
	if c.offers().Prompts == nil {
		return nil, nil
	}
	listed, err := list(ctx, c, "prompts", c.session.Prompts)
	for _, p := range listed {
		prompts = append(prompts, Prompt{p.Name, p.Description, slices.DeleteFunc(slices.Clone(p.Arguments), func(a *sdk.PromptArgument) bool { return a == nil })})
	}
	return prompts, err
}

// Write returns the text of a prompt. Each word is --name=value, or else the
// value of the next argument; the last of those takes all that are left.
func (c *Client) Write(ctx context.Context, p Prompt, words []string) (string, error) {
	args, err := p.bind(words)
	if err != nil {
		return "", hint.Errorf("%w", err).Try("its form is %s", p.Usage())
	}
	answer, err := request(ctx, c, func(ctx context.Context) (*sdk.GetPromptResult, error) {
		return c.session.GetPrompt(ctx, &sdk.GetPromptParams{Name: p.Name, Arguments: args})
	})
	if err != nil {
		return "", err
	}
	var out rendering
	for _, message := range answer.Messages {
		if message != nil {
			out.add(message.Content)
		}
	}
	return out.result().Text, nil
}

func (p Prompt) bind(words []string) (map[string]string, error) {
	args, open := map[string]string{}, slices.Clone(p.arguments)
	var values []string
	for _, word := range words {
		flag, value, _ := strings.Cut(word, "=")
		if i := slices.IndexFunc(open, func(a *sdk.PromptArgument) bool { return flag == "--"+a.Name }); i >= 0 {
			args[open[i].Name] = value
			open = slices.Delete(open, i, i+1)
		} else {
			values = append(values, word)
		}
	}
	if len(open) == 0 && len(values) > 0 {
		return nil, fmt.Errorf("there is no argument for %q", values[0])
	}
	for i, a := range open {
		switch {
		case i >= len(values) && a.Required:
			return nil, fmt.Errorf("%s is missing", a.Name)
		case i >= len(values):
		case i == len(open)-1:
			args[a.Name] = strings.Join(values[i:], " ")
		default:
			args[a.Name] = values[i]
		}
	}
	return args, nil
}
