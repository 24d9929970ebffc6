package toolbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/shlex"

	"iflow/internal/host/addons/mcp"
	"iflow/internal/shared/hint"
)

// promptOf reads a line of the form "/SERVER:PROMPT ARGUMENTS". The source is nil
// for any other.
func (t *Toolbox) promptOf(line string) (_ *source, prompt, args string) {
	for _, s := range t.sources {
		if rest, found := strings.CutPrefix(line, "/"+s.name+":"); found && s.name != "" {
			prompt, args, _ = strings.Cut(strings.TrimSpace(rest), " ")
			return s, prompt, args
		}
	}
	return nil, "", ""
}

// NamesPrompt reports whether [Toolbox.Expand] would ask a server about a line.
func (t *Toolbox) NamesPrompt(line string) bool {
	s, _, _ := t.promptOf(line)
	return s != nil
}

// Expand turns "/SERVER:PROMPT ARGUMENTS" into what the server writes for it, and
// leaves any other line as it is.
func (t *Toolbox) Expand(ctx context.Context, line string) (string, error) {
	s, name, args := t.promptOf(line)
	if s == nil {
		return line, nil
	}
	conn, err := s.connection(ctx)
	if err != nil {
		return "", err
	}
	text, err := write(ctx, conn.(*mcp.Client), name, args)
	if err != nil {
		return "", fmt.Errorf("/%s:%s: %w", s.name, name, err)
	}
	return text, nil
}

func write(ctx context.Context, client *mcp.Client, name, args string) (string, error) {
	prompts, err := client.Prompts(ctx)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(prompts, func(p mcp.Prompt) bool { return p.Name == name })
	if i < 0 {
		return "", hint.Errorf("the server has no such prompt").Try("iflow mcp list shows them")
	}
	// The arguments are prose, in which an apostrophe or a # is just that.
	words, err := shlex.Split(strings.ReplaceAll(args, " #", ` \#`))
	if err != nil || strings.HasPrefix(args, "#") {
		words = strings.Fields(args)
	}
	return client.Write(ctx, prompts[i], words)
}

// Servers returns the names of the MCP servers in use.
func (t *Toolbox) Servers() (names []string) {
	for _, s := range t.sources {
		if s.name != "" {
			names = append(names, s.name)
		}
	}
	return names
}

// Prompts returns those of a server that is ready. It starts none, and leaves it
// to [Toolbox.Describe] to tell of failures.
func (t *Toolbox) Prompts(ctx context.Context, server string) []mcp.Prompt {
	s, _, _ := t.promptOf("/" + server + ":")
	if s == nil {
		return nil
	}
	l, _ := s.state()
	if l == nil || !closed(l.started) || closed(l.ended) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	prompts, _ := l.conn.(*mcp.Client).Prompts(ctx)
	return prompts
}
