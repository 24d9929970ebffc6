package toolbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"iflow/internal/host/addons/mcp"
	"iflow/internal/host/session"
)

// Describe says how each MCP server is and what it offers, with the tools'
// descriptions if detailed is set, and whether all are ready. The text is not
// safe to show as it is.
func (t *Toolbox) Describe(ctx context.Context, detailed bool) (text string, healthy bool) {
	cfg, addons := t.opts.Config, t.catalogue(ctx)
	var lines []string
	healthy = true
	for _, name := range slices.Sorted(maps.Keys(cfg.Addons.MCPServers)) {
		if reason := cfg.ServerOff(name); reason != "" {
			lines = append(lines, name+": off: "+reason)
		}
	}
	for _, s := range t.sources {
		heading := fmt.Sprintf("%s (%s): ", strings.TrimPrefix(s.label, "MCP server "), s.place)
		switch l, _ := s.state(); {
		case l == nil || !closed(l.started):
			lines, healthy = append(lines, heading+"starting"), false
		case closed(l.ended):
			cause := strings.TrimPrefix(l.err.Error(), s.label+": ")
			lines, healthy = append(lines, heading+"failed: "+strings.ReplaceAll(cause, "\n", "\n  ")), false
		default:
			lines = append(lines, heading+"ready")
			lines = append(lines, s.offerings(ctx, l.conn, addons, detailed)...)
		}
	}
	if lines == nil {
		return "There are no MCP servers. Add one with iflow mcp add.", true
	}
	return cfg.Redact(strings.Join(lines, "\n")), healthy
}

func (s *source) offerings(ctx context.Context, conn connection, addons []session.Addon, detailed bool) (lines []string) {
	add := func(name, description string) {
		if description, _, _ = strings.Cut(description, "\n"); detailed && description != "" {
			name += fmt.Sprintf(": %.200s", description)
		}
		lines = append(lines, "  "+name)
	}
	for _, a := range addons {
		if a.Identity.Server == s.name {
			add(a.Name, strings.TrimSuffix(a.Description, " (MCP server "+s.name+")"))
		}
	}
	if client, isServer := conn.(*mcp.Client); isServer {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		prompts, err := client.Prompts(ctx)
		if err != nil {
			add("its prompts cannot be listed: "+err.Error(), "")
		}
		for _, p := range prompts {
			add("/"+s.name+":"+p.Usage(), p.Description)
		}
	}
	return lines
}
