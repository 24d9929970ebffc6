package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/addons/mcp"
	"iflow/internal/host/config"
	"iflow/internal/host/project/state"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/words"
)

func (t *Toolbox) server(name string, def config.MCPServer) *source {
	cfg := t.opts.Config
	s := &source{Toolbox: t, name: name, label: "MCP server " + name, place: placeOf(cfg, name),
		timeout: time.Duration(max(def.Timeout, 0)) * time.Millisecond}
	s.offers = func(tool string) bool {
		// Gemini CLI lets an entry show its parameters: "search(query)".
		named := func(entry string) bool { return entry == tool || strings.HasPrefix(entry, tool+"(") }
		return (def.IncludeTools == nil || slices.ContainsFunc(def.IncludeTools, named)) && !slices.ContainsFunc(def.ExcludeTools, named)
	}
	s.advise = func(err error) string {
		switch quoted := words.Join([]string{name}); {
		case errors.Is(err, mcp.ErrUnauthorized):
			return "sign in with iflow mcp auth " + quoted + ", or correct its headers"
		case s.place == InSandbox && def.Command != "" && !cfg.Sandbox.Choice.Off:
			return "it runs in the sandbox, which may lack a program, folder, host or port that it needs; " +
				"supply that, or run it on your own machine with iflow mcp place " + quoted + " host"
		default:
			return "check its entry, which iflow mcp get " + quoted + " shows"
		}
	}
	s.open = func(ctx context.Context) (connection, error) { return s.connect(ctx, def) }
	return s
}

func (s *source) connect(ctx context.Context, def config.MCPServer) (*mcp.Client, error) {
	cfg := s.opts.Config
	opts := mcp.Options{Version: s.opts.Version, Timeout: cmp.Or(s.timeout, usualTimeout), Warn: func(text string) { s.warn(s.label + ": " + text) }}
	if s.place == Remote {
		remote, err := s.remote(def)
		if err != nil {
			return nil, err
		}
		return mcp.Dial(ctx, remote, opts)
	}

	command, err := s.command(def)
	if err != nil {
		return nil, err
	}
	run := func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		return s.exec(ctx, command, link.Stdio{In: stdin, Out: stdout, Err: stderr})
	}
	if opts.Root = cfg.Inside(cfg.Dir); s.place == OnHost {
		opts.Root = ""
		if run, err = hostProgram(cfg, def, command.Env); err != nil {
			return nil, err
		}
	}
	noise := func(line string) {
		s.warn(fmt.Sprintf("%s: it prints other things than messages on stdout, which are ignored: %.200q", s.label, cfg.Redact(line)))
	}
	return mcp.Start(ctx, run, noise, opts)
}

// command returns a local server's command, which no model key is part of.
func (s *source) command(def config.MCPServer) (link.Command, error) {
	cfg := s.opts.Config
	command := link.Command{Argv: append([]string{def.Command}, def.Args...), Dir: cfg.Inside(paths.From(cfg.Dir, def.Dir))}
	switch line := strings.Join(command.Argv, " ") + " " + def.Dir; {
	case def.Command == "":
		return command, errors.New("it has neither a command nor a url")
	case cfg.Redact(line) != line:
		return command, hint.Errorf("its command holds a model key").Try("give it a key of its own, in its env")
	}
	for _, name := range slices.Sorted(maps.Keys(def.Env)) {
		if entry := name + "=" + string(def.Env[name]); cfg.Redact(entry) != entry {
			s.warn(fmt.Sprintf("%s: %s holds a model key, so it is left out\nhint: give the server a key of its own", s.label, name))
		} else {
			command.Env = append(command.Env, entry)
		}
	}
	return command, nil
}

func (t *Toolbox) exec(ctx context.Context, command link.Command, stdio link.Stdio) (int, error) {
	sandbox := t.sandbox.Load()
	if sandbox == nil || *sandbox == nil {
		return 0, errors.New("the sandbox has not started")
	}
	return (*sandbox).Exec(ctx, command, stdio)
}

func (t *Toolbox) remote(def config.MCPServer) (r mcp.Remote, err error) {
	r = mcp.Remote{URL: cmp.Or(def.HTTPURL, def.URL), Header: http.Header{}}
	switch {
	case def.HTTPURL != "" || strings.Contains(strings.ToLower(def.Type), "http"):
		r.Transport = mcp.Streamable
	case strings.EqualFold(def.Type, "sse"):
		r.Transport = mcp.SSE
	}
	for name, value := range def.Headers {
		r.Header.Set(name, string(value))
	}
	// A token is filed under the address, so another server of the same name never gets it.
	r.TokenFile = filepath.Join(string(t.opts.Config.State), "mcp", "tokens", state.Hash(r.URL)+".json")
	r.Client, err = t.client()
	return r, err
}

func (t *Toolbox) remoteNamed(name string) (config.MCPOAuth, mcp.Remote, error) {
	def, err := t.opts.Config.Server(name)
	if err == nil && placeOf(t.opts.Config, name) != Remote {
		err = hint.Errorf("MCP server %s: only a server with a url has a sign-in", name).Try("give this one its credentials in env")
	}
	if err != nil {
		return config.MCPOAuth{}, mcp.Remote{}, err
	}
	remote, err := t.remote(def)
	return def.OAuth, remote, err
}

// SignIn gets a remote server's OAuth token. The user must open the address that
// visit is given in a browser on this machine.
func (t *Toolbox) SignIn(ctx context.Context, name string, visit func(address string)) error {
	as, remote, err := t.remoteNamed(name)
	if err != nil {
		return err
	}
	registration := mcp.Registration{ClientID: as.ClientID, ClientSecret: string(as.ClientSecret), RedirectURI: as.RedirectURI, Scopes: as.Scopes}
	if err := remote.SignIn(ctx, registration, visit); err != nil {
		return hint.Errorf("MCP server %s: %w", name, err).Try("if it registers no clients itself, set oauth.clientId, or put a token in its headers")
	}
	return nil
}

// SignOut forgets a remote server's token.
func (t *Toolbox) SignOut(name string) error {
	_, remote, err := t.remoteNamed(name)
	if err != nil {
		return err
	}
	return os.RemoveAll(remote.TokenFile)
}
