package editor

// This file is the MCP servers that the editor brings. They are entries like those of
// the settings, so a program runs in the sandbox, and no call is approved in advance.

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/config"
)

func entryOf(server acp.McpServer) (name string, entry config.MCPServer) {
	var headers []acp.HttpHeader
	switch {
	case server.Stdio != nil:
		name, entry = server.Stdio.Name, config.MCPServer{Command: server.Stdio.Command, Args: server.Stdio.Args, Env: map[string]config.Secret{}}
		for _, variable := range server.Stdio.Env {
			entry.Env[variable.Name] = config.Secret(variable.Value)
		}
		return name, entry
	case server.Http != nil:
		name, entry, headers = server.Http.Name, config.MCPServer{URL: server.Http.Url, Type: "http"}, server.Http.Headers
	case server.Sse != nil:
		name, entry, headers = server.Sse.Name, config.MCPServer{URL: server.Sse.Url, Type: "sse"}, server.Sse.Headers
	}
	entry.Headers = map[string]config.Secret{}
	for _, header := range headers {
		entry.Headers[header.Name] = config.Secret(header.Value)
	}
	return name, entry
}

// hasUndecidedServer reports whether the person has yet to be asked about a remote one.
func (th *thread) hasUndecidedServer() bool {
	return slices.ContainsFunc(th.servers, func(server acp.McpServer) bool {
		_, entry := entryOf(server)
		_, decided := th.server.answerOn(entry.URL)
		return entry.URL != "" && !decided
	})
}

// withServers adds the editor's servers to those of the settings, which win where the
// names are the same: what the settings approve under a name is meant for their own.
func (th *thread) withServers(ctx context.Context, own map[string]config.MCPServer) (map[string]config.MCPServer, error) {
	all := map[string]config.MCPServer{}
	maps.Copy(all, own)
	for _, server := range th.servers {
		name, entry := entryOf(server)
		if _, taken := all[name]; taken {
			th.warn(fmt.Sprintf("MCP server %s: the editor's entry is not used, since another has that name\nhint: to use both, rename one", name))
			continue
		} else if entry.Command == "" && entry.URL == "" {
			th.warn(fmt.Sprintf("MCP server %s: the editor gives neither a command nor a url, so it is not used\nhint: correct its entry in the editor", name))
			continue
		}
		allowed, err := th.allowServer(ctx, name, entry.URL)
		if err != nil {
			return nil, err
		} else if allowed {
			all[name] = entry
		}
	}
	return all, nil
}

// allowServer asks about one that the host would call. The editor may have its address
// from a file in the project, or offer through it to run commands on the host.
func (th *thread) allowServer(ctx context.Context, name, address string) (allowed bool, err error) {
	allowed, decided := th.server.answerOn(address)
	if decided || address == "" || th.config().ServerOff(name) != "" {
		return allowed || address == "", nil
	}
	allowed, err = th.confirm(ctx, warning("Use the editor's MCP server "+name+", at "+address+"?",
		"It is outside the sandbox. The model could send it whatever it has read, and /undo cannot take back what it does.", name, address),
		"Use it until iflow exits", "Go on without it")
	if err == nil {
		th.server.mu.Lock()
		defer th.server.mu.Unlock()
		th.server.remotes[address] = allowed
	}
	return allowed, err
}

func (s *server) answerOn(address string) (allowed, decided bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	allowed, decided = s.remotes[address]
	return allowed, decided
}
