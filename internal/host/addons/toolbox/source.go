package toolbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"iflow/internal/host/addons/mcp"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
)

const (
	usualTimeout = 10 * time.Minute
	// maxStart bounds a start, which may include a download.
	maxStart = time.Minute
	// usualPatience is how long a lone prompt waits for a server that sets no timeout.
	usualPatience = 20 * time.Second
	// listTimeout bounds the wait for a list from a server that is running.
	listTimeout = 10 * time.Second
)

// connection is a source at work. [*mcp.Client] is one.
type connection interface {
	Tools(ctx context.Context) ([]mcp.Tool, error)
	Call(ctx context.Context, tool string, args json.RawMessage) (chat.Result, error)
	// Wait blocks until it has ended, as it does with the context that opened it.
	Wait() error
}

// source is an MCP server, or the project's pair of commands.
type source struct {
	*Toolbox
	// name is the server's, and empty for the commands. label is for messages.
	name, label string
	place       Place
	// timeout is the one that the user has set, if any.
	timeout time.Duration
	open    func(context.Context) (connection, error)
	// offers filters its tools, and advise adds a hint to a failure.
	offers func(tool string) bool
	advise func(error) string

	mu   sync.Mutex
	life *life // nil until it is started
	// tools outlast a life, so that a restart does not change the model's request.
	tools []mcp.Tool
}

// life is one attempt to run a source.
type life struct {
	stop  context.CancelFunc
	began time.Time
	// conn is set before started is closed, unless the start has failed, and err
	// before ended is.
	started, ended chan struct{}
	conn           connection
	err            error
}

func (s *source) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begin()
}

// begin needs s.mu.
func (s *source) begin() {
	ctx, stop := context.WithCancel(s.alive)
	old, l := s.life, &life{stop: stop, began: time.Now(), started: make(chan struct{}), ended: make(chan struct{})}
	s.life = l
	s.running.Go(func() {
		defer stop()
		if old != nil {
			old.stop()
			<-old.ended // it may hold a lock or a port
		}
		err := s.live(ctx, l)
		l.err = s.blame(err)
		// A sandbox that ends has its own story to tell, and the next call begins a new session.
		if ctx.Err() == nil && !errors.Is(err, link.ErrClosed) && (l.conn == nil || !errors.Is(err, mcp.ErrForgotten)) && !s.opts.Quiet {
			s.warn(l.err.Error())
		}
		if close(l.ended); l.conn == nil {
			close(l.started)
		}
	})
}

// live returns why the life has ended.
func (s *source) live(ctx context.Context, l *life) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := min(cmp.Or(s.timeout, maxStart), maxStart)
	starting := time.AfterFunc(limit, func() { cancel(fmt.Errorf("it did not start within %v", limit)) })
	defer starting.Stop()

	conn, err := s.open(ctx)
	if err != nil {
		return err
	}
	if err := s.renew(ctx, conn); err != nil {
		cancel(err)
		_ = conn.Wait() // it can only repeat the cause
		return err
	}
	starting.Stop()
	l.conn = conn
	close(l.started)
	return conn.Wait()
}

func (s *source) blame(err error) error {
	if next := s.advise(err); next != "" {
		return hint.Or(fmt.Errorf("%s: %w", s.label, err), next)
	}
	return fmt.Errorf("%s: %w", s.label, err)
}

func (s *source) renew(ctx context.Context, conn connection) error {
	tools, err := conn.Tools(ctx)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tools = tools
	}
	return err
}

func (s *source) state() (*life, []mcp.Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.life, s.tools
}

// current returns the source's tools, having waited for a start that is still young.
func (s *source) current(ctx context.Context) []mcp.Tool {
	l, _ := s.state()
	if l == nil {
		return nil
	}
	var patience <-chan time.Time // a timeout of the user's ends the start itself
	if s.opts.Patience > 0 || s.timeout == 0 {
		patience = time.After(time.Until(l.began.Add(cmp.Or(s.opts.Patience, usualPatience))))
	}
	select {
	case <-l.started:
	case <-patience:
	case <-ctx.Done():
		return nil
	}

	switch {
	case !closed(l.started):
		s.warn(s.label + " is still starting, and its tools will be offered once it has")
	case !closed(l.ended):
		listing, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		if err := s.renew(listing, l.conn); err != nil && ctx.Err() == nil {
			s.warn(s.blame(err).Error())
		}
	}
	_, tools := s.state()
	return tools
}

// connection waits for the source, and starts it again if it has ended.
func (s *source) connection(ctx context.Context) (connection, error) {
	s.mu.Lock()
	if s.life == nil || closed(s.life.ended) {
		s.begin()
	}
	l := s.life
	s.mu.Unlock()
	select {
	case <-l.started:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if l.conn == nil {
		return nil, l.err
	}
	return l.conn, nil
}

func (s *source) call(ctx context.Context, tool string, args json.RawMessage) (chat.Result, error) {
	conn, err := s.connection(ctx)
	if err != nil {
		return chat.Result{}, err
	}
	result, err := conn.Call(ctx, tool, args)
	if errors.Is(err, mcp.ErrForgotten) {
		s.restart()
		if conn, err = s.connection(ctx); err == nil {
			result, err = conn.Call(ctx, tool, args)
		}
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", cmp.Or(s.name, tool), err)
	}
	return result, err
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
