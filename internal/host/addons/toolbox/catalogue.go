package toolbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"iflow/internal/host/addons/mcp"
	"iflow/internal/host/addons/websearch"
	"iflow/internal/host/policy"
	"iflow/internal/host/project/state"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
)

// Limits on what the model is told. The first is that of strict model servers.
const (
	maxNameBytes        = 63
	maxDescriptionChars = 4000
	maxSchemaBytes      = 64 << 10
	maxTools            = 512
)

const discoveredPrefix = "discovered_tool_"

// entry is a tool with the source that has it.
type entry struct {
	mcp.Tool
	source *source
}

func (t *Toolbox) catalogue(ctx context.Context) []session.Addon {
	lists := make([][]mcp.Tool, len(t.sources))
	var waiting sync.WaitGroup
	for i, s := range t.sources {
		waiting.Go(func() { lists[i] = s.current(ctx) })
	}
	waiting.Wait()

	var entries []entry
	for i, s := range t.sources {
		byName := slices.SortedStableFunc(slices.Values(lists[i]), func(a, b mcp.Tool) int { return cmp.Compare(a.Name, b.Name) })
		for _, tool := range slices.CompactFunc(byName, func(a, b mcp.Tool) bool { return a.Name == b.Name }) {
			switch {
			case tool.Name == "" || !s.offers(tool.Name):
			case len(tool.Parameters) > maxSchemaBytes:
				t.warn(fmt.Sprintf("%s: the schema of %.80q exceeds %d bytes, so it is left out", s.label, tool.Name, maxSchemaBytes))
			case len(entries) == maxTools:
				t.warn(fmt.Sprintf("%s: tools beyond the first %d are left out\nhint: choose some with includeTools", s.label, maxTools))
			default:
				entries = append(entries, entry{tool, s})
			}
		}
	}
	addons := make([]session.Addon, len(entries))
	for i, name := range names(entries) {
		addons[i] = entries[i].addon(name)
	}
	return addons
}

// names gives each tool its own name if nothing else has that, then
// server__tool, and in the last resort that with a digest.
func names(entries []entry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		if names[i] = legal(e.Name); e.source.name == "" {
			names[i] = legal(discoveredPrefix + e.Name)
		}
	}
	for _, rename := range []func(entry) string{entry.qualified, entry.unique} {
		uses := map[string]int{}
		for _, name := range names {
			uses[name]++
		}
		for i, e := range entries {
			if name := names[i]; uses[name] > 1 || len(name) > maxNameBytes || policy.Reserved(name) {
				names[i] = rename(e)
			}
		}
	}
	return names
}

func (e entry) qualified() string {
	if e.source.name == "" {
		return legal(discoveredPrefix + e.Name)
	}
	return legal(e.source.name + "__" + e.Name)
}

func (e entry) unique() string {
	digest := "_" + state.Hash(e.source.name + "\x00" + e.Name)[:12]
	return fmt.Sprintf("%.*s%s", maxNameBytes-len(digest), e.qualified(), digest)
}

// legal makes a name that the strictest model servers accept, apart from its length.
func legal(name string) string {
	name = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if strings.IndexAny(name, "-0123456789") == 0 {
		return "_" + name
	}
	return name
}

func (e entry) addon(name string) session.Addon {
	server := e.source.name
	identity := policy.Call{Tool: name, Effect: chat.Executes, Aliases: []string{name}}
	description := fmt.Sprintf("%.*s", maxDescriptionChars, e.Description)
	if server != "" {
		identity.Server, identity.Tool, identity.Annotations = server, e.Name, e.Annotations
		identity.Aliases = append(identity.Aliases, e.qualified(), legal("mcp_"+server+"_"+e.Name), legal("mcp__"+server+"__"+e.Name))
		description = strings.TrimSpace(description + " (MCP server " + server + ")")
	} else if !policy.Reserved(e.Name) {
		identity.Aliases = append(identity.Aliases, e.Name)
	}
	return session.Addon{
		Tool:     chat.Tool{Name: name, Description: description, Parameters: objectSchema(e.Parameters)},
		Identity: identity,
		Run: func(ctx context.Context, args json.RawMessage) (chat.Result, error) {
			return e.source.call(ctx, e.Name, args)
		},
	}
}

// objectSchema adds what strict model servers demand of a schema, and drops the
// key that some of them refuse.
func objectSchema(schema json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(schema, &members) != nil || members == nil {
		members = map[string]json.RawMessage{}
	}
	delete(members, "$schema")
	members["type"] = json.RawMessage(`"object"`)
	if p := members["properties"]; len(p) == 0 || p[0] != '{' {
		members["properties"] = json.RawMessage(`{}`)
	}
	schema, _ = json.Marshal(members) // it has just been decoded
	return schema
}

// searchTool returns web_search, if a service is configured.
func (t *Toolbox) searchTool() []session.Addon {
	settings := t.opts.Config.Tools
	service, err := websearch.New(websearch.Provider(settings.SearchProvider), settings.SearchURL, settings.SearchAPIKey)
	if err != nil {
		t.warn(err.Error())
	}
	if service == nil {
		return nil
	}
	return []session.Addon{{
		Tool: chat.Tool{
			Name:        policy.SearchTool,
			Description: "Searches the web, and returns titles, addresses and excerpts. Read a result with web_fetch. Put no secret in a query.",
			Parameters:  json.RawMessage(`{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`),
		},
		Identity: policy.Call{Tool: policy.SearchTool, Effect: chat.Reads, Aliases: []string{"google_web_search"}},
		Run: func(ctx context.Context, args json.RawMessage) (result chat.Result, err error) {
			judged, _ := policy.Call{}.WithArgs(string(args)) // they have been understood
			query, _ := judged.Args["query"].(string)
			client, err := t.client()
			if err == nil {
				result.Text, err = service.Search(ctx, client, query)
			}
			return result, err
		},
	}}
}
