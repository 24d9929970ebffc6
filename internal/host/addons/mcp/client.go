// Package mcp is the client of one Model Context Protocol server, over a
// program's stdio or over HTTP. It knows nothing of settings or sandboxes: a
// [Program] may run anywhere. [Start] and [Dial] are the places to begin.
//
// All that a server sends is untrusted, and bounded here.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"iflow/internal/shared/chat"
)

const (
	maxMessageBytes = 16 << 20
	// maxListed bounds each of a server's lists, across its pages.
	maxListed = 1000
	// farewell is how long a server has to end in good order.
	farewell = 500 * time.Millisecond
	// handshakeVersion is the last version of the protocol that begins with "initialize".
	handshakeVersion = "2025-11-25"
)

var errHungUp = errors.New("it closed the connection")

// Options apply to any server.
type Options struct {
	// Version is iflow's own.
	Version string
	// Root is the workspace, for a server that asks. Only one that can see it is told.
	Root string
	// Timeout bounds each request.
	Timeout time.Duration
	// Warn, if set, is told of what is left out.
	Warn func(string)
}

// Tool is a tool as its server describes it.
type Tool struct {
	chat.Tool
	// Annotations are the server's claims, such as readOnlyHint, as JSON values.
	Annotations map[string]any
}

// Client is a connection to a server. It lasts until the server goes away or the
// context that it was made with ends. Its methods may be called concurrently.
type Client struct {
	session *sdk.ClientSession
	timeout time.Duration
	warn    func(string)
	// explain adds what is known of the server to a failure.
	explain func(error) error
	// release, if set, ends the server's program.
	release func()
	ended   chan struct{}
	err     error

	stale   atomic.Bool
	listing sync.Mutex // guards tools
	tools   []Tool
	// resources holds the names of the tools that iflow has added.
	resources sync.Map
}

// connect takes the version of the protocol to propose, or "" for the latest.
func connect(ctx context.Context, transport sdk.Transport, version string, opts Options, explain func(error) error) (*Client, error) {
	c := &Client{timeout: opts.Timeout, warn: opts.Warn, explain: explain, ended: make(chan struct{})}
	c.stale.Store(true)
	client := sdk.NewClient(&sdk.Implementation{Name: "iflow", Version: opts.Version}, &sdk.ClientOptions{
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { c.stale.Store(true) },
	})
	if opts.Root != "" {
		client.AddRoots(&sdk.Root{URI: (&url.URL{Scheme: "file", Path: opts.Root}).String()}) //nolint:staticcheck // servers still ask
	}
	var err error
	if c.session, err = client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version}); err != nil {
		return nil, explain(err)
	}
	go func() {
		defer close(c.ended)
		_, err := abandonable(ctx, func() (struct{}, error) { return struct{}{}, c.session.Wait() })
		if err == nil {
			err = errHungUp
		}
		closing, cancel := context.WithTimeout(context.Background(), farewell)
		defer cancel()
		_, _ = abandonable(closing, func() (struct{}, error) { return struct{}{}, c.session.Close() })
		c.err = explain(err)
	}()
	return c, nil
}

// Wait blocks until the connection has ended, and says why.
func (c *Client) Wait() error {
	<-c.ended
	if c.release != nil {
		c.release()
	}
	return c.err
}

// abandonable returns when ctx ends even if work does not, as it will not while it
// writes to a server that has stopped reading.
func abandonable[T any](ctx context.Context, work func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return value, err
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

func request[T any](ctx context.Context, c *Client, work func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("no answer within its timeout of %v", c.timeout))
	defer cancel()
	value, err := abandonable(ctx, func() (T, error) { return work(ctx) })
	if err != nil {
		err = c.explain(err)
	}
	return value, err
}

// list reads the pages of a list, which together may be as large as one message.
func list[Params, Item any](ctx context.Context, c *Client, what string, pages func(context.Context, *Params) iter.Seq2[*Item, error]) ([]*Item, error) {
	return request(ctx, c, func(ctx context.Context) (items []*Item, _ error) {
		size := 0
		for item, err := range pages(ctx, nil) {
			if err != nil {
				return items, err
			}
			if len(items) == maxListed {
				if c.warn != nil {
					c.warn(fmt.Sprintf("it has more than %d %s, and the rest are left out", maxListed, what))
				}
				break
			}
			encoded, _ := json.Marshal(item) // it has just been decoded
			if size += len(encoded); size > maxMessageBytes {
				return nil, fmt.Errorf("the list takes more than %d MiB", maxMessageBytes>>20)
			}
			if item != nil {
				items = append(items, item)
			}
		}
		return items, nil
	})
}

func (c *Client) offers() sdk.ServerCapabilities {
	if offered := c.session.InitializeResult().Capabilities; offered != nil {
		return *offered
	}
	return sdk.ServerCapabilities{}
}

// Tools returns the server's tools, and two for its resources if it has any. It
// asks only if the server has announced a change.
func (c *Client) Tools(ctx context.Context) ([]Tool, error) {
	c.listing.Lock()
	defer c.listing.Unlock()
	if !c.stale.Swap(false) {
		return c.tools, nil
	}
	listed, err := list(ctx, c, "tools", c.session.Tools)
	// Small servers have tools without saying so.
	if err != nil && (c.offers().Tools != nil || !refused(err)) {
		return nil, fmt.Errorf("listing its tools: %w", err)
	}
	var tools []Tool
	for _, t := range listed {
		tool := Tool{Tool: chat.Tool{Name: t.Name, Description: t.Description}}
		// Both have just been decoded from JSON.
		tool.Parameters, _ = json.Marshal(t.InputSchema)
		annotations, _ := json.Marshal(t.Annotations)
		_ = json.Unmarshal(annotations, &tool.Annotations)
		tools = append(tools, tool)
	}
	c.tools = c.withResourceTools(tools)
	return c.tools, nil
}

// Call runs one of [Client.Tools]. A tool's own failure is in the result.
func (c *Client) Call(ctx context.Context, tool string, args json.RawMessage) (chat.Result, error) {
	if _, added := c.resources.Load(tool); added {
		return c.callResourceTool(ctx, tool, args)
	}
	answer, err := request(ctx, c, func(ctx context.Context) (*sdk.CallToolResult, error) {
		return c.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: args})
	})
	if err != nil {
		return chat.Result{}, err
	}
	var out rendering
	for _, content := range answer.Content {
		out.add(content)
	}
	out.addStructured(answer.StructuredContent)
	result := out.result()
	if answer.IsError {
		result.Failure = chat.Failed
	}
	return result, nil
}
