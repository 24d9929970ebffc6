// Package toolbox holds the tools that settings add to the agent: those of MCP
// servers, those that toolDiscoveryCommand lists, and web search.
//
// The host is the client of them all, so it knows at first hand whose each tool
// is. A local program is still started by the guest, inside the sandbox, with its
// stdio carried over the link. [New] is the place to begin.
package toolbox

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"iflow/internal/host/addons/mcp"
	"iflow/internal/host/config"
	"iflow/internal/host/model"
	"iflow/internal/host/notice"
	"iflow/internal/host/session"
	"iflow/internal/shared/link"
)

// maxServers keeps most of the link's streams for other uses.
const maxServers = 48

// Options describe a toolbox. Config and Notices are required.
type Options struct {
	Config  *config.Config
	Version string
	// Patience is how long after a server's start a request to the model still
	// waits for its tools. Zero suits a run with one prompt: it waits for any
	// server that may yet be healthy.
	Patience time.Duration
	Notices  *notice.Board
	// Quiet leaves it to [Toolbox.Describe] to tell of servers that fail.
	Quiet bool
}

// Toolbox is the add-on tools of one run. Its methods may be called concurrently.
type Toolbox struct {
	opts    Options
	sources []*source
	search  []session.Addon
	client  func() (*http.Client, error)
	sandbox atomic.Pointer[link.Executor]

	alive   context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// New starts nothing. The caller must close the toolbox.
func New(opts Options) *Toolbox {
	cfg := opts.Config
	t := &Toolbox{opts: opts, client: sync.OnceValues(func() (*http.Client, error) { return model.NewHTTPClient(cfg.Model.Proxy) })}
	t.alive, t.end = context.WithCancel(context.Background())
	for _, name := range slices.Sorted(maps.Keys(cfg.Addons.MCPServers)) {
		switch {
		case cfg.ServerOff(name) != "":
		case !config.Nameable(name):
			t.warn("MCP server " + name + ": a policy could not tell it from others, so it is not used\nhint: give it a name")
		case len(t.sources) == maxServers:
			t.warn("MCP server " + name + ": there are too many, so it is not used\nhint: list some in excludeMCPServers")
		default:
			t.sources = append(t.sources, t.server(name, cfg.Addons.MCPServers[name]))
		}
	}
	if cfg.Addons.DiscoveryCommand != "" {
		t.sources = append(t.sources, t.discovery())
	}
	t.search = t.searchTool()
	return t
}

// NeedsSandbox reports whether anything is to run in one.
func (t *Toolbox) NeedsSandbox() bool {
	return slices.ContainsFunc(t.sources, func(s *source) bool { return s.place == InSandbox })
}

// RunsPrograms reports whether anything is to run on this machine, in a sandbox or not.
func (t *Toolbox) RunsPrograms() bool {
	return slices.ContainsFunc(t.sources, func(s *source) bool { return s.place != Remote })
}

// Settle waits until each server that is starting has done so, or has failed.
func (t *Toolbox) Settle() {
	for _, s := range t.sources {
		if l, _ := s.state(); l != nil {
			<-l.started
		}
	}
}

// Start starts every server and does not wait. Given a new sandbox, it starts
// afresh those that ran in the old one.
func (t *Toolbox) Start(sandbox link.Executor) {
	first := t.sandbox.Swap(&sandbox) == nil
	for _, s := range t.sources {
		if first || s.place == InSandbox {
			s.restart()
		}
	}
}

// Reload starts every server afresh, if [Toolbox.Start] has been called.
func (t *Toolbox) Reload() {
	t.opts.Notices.Forget()
	if t.sandbox.Load() != nil {
		for _, s := range t.sources {
			s.restart()
		}
	}
}

// Addons is [session.Options.Addons]. What it returns does not depend on the
// order in which the servers have answered.
func (t *Toolbox) Addons(ctx context.Context) []session.Addon {
	return slices.Concat(t.search, t.catalogue(ctx))
}

// Close ends every server, and waits until those on the host have gone.
func (t *Toolbox) Close() {
	t.end()
	t.running.Wait()
}

func (t *Toolbox) warn(text string) { t.opts.Notices.Warn(text) }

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
