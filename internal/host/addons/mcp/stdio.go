package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"iflow/internal/host/program"
)

// Program runs a server until it exits or ctx ends, and returns its exit status.
// It must not wait for stdin to end.
type Program func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error)

// Start runs a server and connects to it. Lines on its stdout that are not
// messages are passed over, and noise is told of the first. When Start has failed
// or [Client.Wait] has returned, the program has ended.
func Start(ctx context.Context, run Program, noise func(line string), opts Options) (*Client, error) {
	// The older greeting goes first, since many servers hang or crash at the newer.
	c, err := start(ctx, run, noise, handshakeVersion, opts)
	if refused(err) {
		return start(ctx, run, noise, "", opts)
	}
	return c, err
}

// refused reports whether the server itself has answered with an error.
func refused(err error) bool {
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	const firstOfSDK, lastOfSDK = -32005, -32001 // its own codes for a connection that is down
	return ok && (answer.Code < firstOfSDK || answer.Code > lastOfSDK)
}

func start(ctx context.Context, run Program, noise func(string), version string, opts Options) (*Client, error) {
	p := launch(ctx, run, noise)
	transport := &sdk.IOTransport{Reader: p.messages, Writer: p.stdin, MaxLineLength: maxMessageBytes}
	c, err := connect(ctx, transport, version, opts, p.explain)
	if err != nil {
		p.stop()
		return nil, err
	}
	c.release = p.stop
	return c, nil
}

// process is a running server.
type process struct {
	alive    context.Context
	stdin    io.WriteCloser
	messages io.ReadCloser
	stderr   program.Tail
	// stop ends it, gently at first, and waits.
	stop   func()
	exited chan struct{}
	err    error // nil if it was told to end
}

func launch(ctx context.Context, run Program, noise func(string)) *process {
	childIn, stdin := io.Pipe()
	stdout, childOut := io.Pipe()
	messages, filtered := io.Pipe()
	p := &process{alive: ctx, stdin: stdin, messages: messages, exited: make(chan struct{})}

	running, kill := context.WithCancel(context.WithoutCancel(ctx))
	p.stop = sync.OnceFunc(func() {
		stdin.Close()
		messages.Close()
		defer time.AfterFunc(farewell, kill).Stop()
		<-p.exited
	})
	context.AfterFunc(ctx, p.stop)
	go func() {
		defer kill()
		status, err := run(running, childIn, childOut, &p.stderr)
		if ctx.Err() == nil {
			p.err = cmp.Or(err, fmt.Errorf("it exited with status %d", status))
		}
		close(p.exited)
		childOut.Close()
		childIn.Close()
	}()
	go func() {
		filtered.CloseWithError(filter(filtered, stdout, noise))
		_, _ = io.Copy(io.Discard, stdout)
	}()
	return p
}

// filter copies the lines that are messages.
func filter(to io.Writer, from io.Reader, noise func(string)) error {
	var first sync.Once
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxMessageBytes)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if _, err := jsonrpc.DecodeMessage(line); err == nil {
			if _, err := fmt.Fprintf(to, "%s\n", line); err != nil {
				return err
			}
		} else if len(line) > 0 {
			first.Do(func() { noise(string(line)) })
		}
	}
	if lines.Err() != nil {
		return fmt.Errorf("it sent a message of more than %d MiB", maxMessageBytes>>20)
	}
	return nil
}

// explain replaces the news that the connection is down with the reason why, and
// adds the server's last words.
func (p *process) explain(err error) error {
	if refused(err) {
		return err
	}
	cause := context.Cause(p.alive)
	select {
	case <-p.exited:
		// Its own exit comes first, since that may be why the context has ended.
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, sdk.ErrConnectionClosed) || errors.Is(err, errHungUp) {
			cause = cmp.Or(p.err, cause)
		}
	default:
	}
	err = cmp.Or(cause, err)
	if said := p.stderr.Lines(10); said != "" {
		return fmt.Errorf("%w; its stderr ends:\n%s", err, said)
	}
	return err
}
