package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"iflow/internal/shared/chat"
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

const (
	listResources = "list_mcp_resources"
	readResource  = "read_mcp_resource"
)

// withResourceTools presents resources as two more tools of their server, so that
// whatever governs its tools governs them.
func (c *Client) withResourceTools(tools []Tool) []Tool {
	if c.offers().Resources == nil {
		return tools
	}
	for _, added := range []chat.Tool{
		{Name: listResources, Description: "Lists the resources of this tool's server."},
		{Name: readResource, Description: "Reads a resource of this tool's server.",
			Parameters: json.RawMessage(`{"properties":{"uri":{"type":"string"}},"required":["uri"]}`)},
	} {
		if slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == added.Name }) {
			c.resources.Delete(added.Name)
			continue
		}
		c.resources.Store(added.Name, true)
		tools = append(tools, Tool{added, map[string]any{"readOnlyHint": true}})
	}
	return tools
}

func (c *Client) callResourceTool(ctx context.Context, tool string, args json.RawMessage) (chat.Result, error) {
	if tool == listResources {
		return c.listResources(ctx)
	}
	// A struct would also take "URI", which the policy does not.
	var members map[string]json.RawMessage
	var uri string
	if json.Unmarshal(args, &members) != nil || json.Unmarshal(members["uri"], &uri) != nil {
		return chat.Result{}, errors.New("uri must be a string")
	}
	answer, err := request(ctx, c, func(ctx context.Context) (*sdk.ReadResourceResult, error) {
		return c.session.ReadResource(ctx, &sdk.ReadResourceParams{URI: uri})
	})
	if err != nil {
		return chat.Result{}, err
	}
	var out rendering
	for _, resource := range answer.Contents {
		out.addResource(resource)
	}
	return out.result(), nil
}

func (c *Client) listResources(ctx context.Context) (chat.Result, error) {
	resources, err := list(ctx, c, "resources", c.session.Resources)
	if err != nil {
		return chat.Result{}, err
	}
	var out rendering
	for _, r := range resources {
		out.say("%s (%s) %s", r.URI, r.Name, r.Description)
	}
	templates, _ := list(ctx, c, "templates of resources", c.session.ResourceTemplates) // many servers lack the method
	for _, t := range templates {
		out.say("%s (a template: %s) %s", t.URITemplate, t.Name, t.Description)
	}
	if max(len(resources), len(templates)) == maxListed {
		out.say("[The list stops at %d. The server may have more.]", maxListed)
	}
	return out.result(), nil
}
