package toolbox

import (
	"context"
	"encoding/json"

	"iflow/internal/host/addons/websearch"
	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
)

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
