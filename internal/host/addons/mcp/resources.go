package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"iflow/internal/shared/chat"
)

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
