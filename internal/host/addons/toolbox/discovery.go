package toolbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"iflow/internal/host/addons/mcp"
	"iflow/internal/host/program"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/words"
)

// maxOutputBytes bounds what either command prints.
const maxOutputBytes = 10 << 20

// commands are the tools that toolDiscoveryCommand lists and toolCallCommand runs.
type commands struct {
	*Toolbox
	life  context.Context
	call  []string
	tools []mcp.Tool
}

// declaration is a tool, or a group of them, in any of Gemini CLI's spellings.
type declaration struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"parametersJsonSchema"`
	OldSchema   json.RawMessage `json:"parameters"`
	Group       []declaration   `json:"functionDeclarations"`
	OldGroup    []declaration   `json:"function_declarations"`
}

func (t *Toolbox) discovery() *source {
	return &source{Toolbox: t, label: "toolDiscoveryCommand", place: InSandbox, open: t.discover,
		offers: func(string) bool { return true },
		advise: func(error) string { return "it must print a JSON array of tools; try it with iflow sandbox run" }}
}

func (t *Toolbox) discover(ctx context.Context) (connection, error) {
	c, settings := &commands{Toolbox: t, life: ctx}, t.opts.Config.Addons
	if settings.CallCommand == "" {
		return nil, hint.Errorf("nothing could run its tools").Try("set toolCallCommand too")
	}
	list, err := t.split(settings.DiscoveryCommand)
	if err != nil {
		return nil, err
	}
	if c.call, err = t.split(settings.CallCommand); err != nil {
		return nil, fmt.Errorf("toolCallCommand: %w", err)
	}
	printed, _, err := c.run(ctx, list, nil)
	if err != nil {
		return nil, err
	}
	var declared []declaration
	if err := json.Unmarshal(printed, &declared); err != nil {
		return nil, fmt.Errorf("its output cannot be read: %w", err)
	}
	for _, item := range declared {
		for _, d := range slices.Concat([]declaration{item}, item.Group, item.OldGroup) {
			if d.Schema == nil {
				d.Schema = d.OldSchema
			}
			c.tools = append(c.tools, mcp.Tool{Tool: chat.Tool{Name: d.Name, Description: d.Description, Parameters: d.Schema}})
		}
	}
	return c, nil
}

func (t *Toolbox) split(line string) ([]string, error) {
	if t.opts.Config.Redact(line) != line {
		return nil, hint.Errorf("it holds a model key").Try("give it a key of its own, in .iflow/.env")
	}
	argv, err := words.Split(line, nil)
	if err != nil || len(argv) == 0 {
		return nil, hint.Errorf("it is not a program with its arguments").Try("put pipes and substitutions in a script")
	}
	return argv, nil
}

func (c *commands) Tools(context.Context) ([]mcp.Tool, error) { return c.tools, nil }

func (c *commands) Wait() error {
	<-c.life.Done()
	return context.Cause(c.life)
}

// Call takes anything on stderr for a failure, as Gemini CLI does.
func (c *commands) Call(ctx context.Context, tool string, args json.RawMessage) (chat.Result, error) {
	limit := cmp.Or(time.Duration(max(c.opts.Config.Tools.ShellTimeout, 0))*time.Millisecond, usualTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not finish within the shellTimeout of %v", limit))
	defer cancel()
	printed, complaint, err := c.run(ctx, slices.Concat(c.call, []string{tool}), args)
	if err == nil && complaint != "" {
		err = errors.New(complaint)
	}
	return chat.Result{Text: cmp.Or(string(printed), "[No output.]")}, err
}

func (c *commands) run(ctx context.Context, argv []string, input []byte) (printed []byte, complaint string, err error) {
	var stdout bounded
	var stderr program.Tail
	status, err := c.exec(ctx, link.Command{Argv: argv}, link.Stdio{In: bytes.NewReader(input), Out: &stdout, Err: &stderr})
	if err != nil {
		return nil, "", err
	}
	if complaint = stderr.Lines(20); status != 0 {
		err = fmt.Errorf("it exited with status %d: %s", status, cmp.Or(complaint, "nothing is on its stderr"))
	}
	return stdout.data, complaint, err
}

// bounded fails at its limit, which ends the command that writes to it.
type bounded struct{ data []byte }

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxOutputBytes {
		return 0, fmt.Errorf("it printed more than %d MiB", maxOutputBytes>>20)
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
