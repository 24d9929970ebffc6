package egress

import (
	"context"
	"fmt"
	"net"
	"time"

	"iflow/internal/host/program"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
	"iflow/internal/shared/untrusted"
)

// commandPatience is how long the proxy command may take to listen.
const commandPatience = 30 * time.Second

// proxyCommand is a proxy that lives as long as this process, however that ends.
type proxyCommand struct {
	release func() // ends the command and its descendants
	exited  chan struct{}
}

func startProxyCommand(ctx context.Context, entry Entry, h host, address string) (*proxyCommand, error) {
	// Otherwise whatever holds the port would pass for the proxy.
	probe, err := net.Listen("tcp", address)
	if err != nil {
		return nil, hint.Errorf("%s: %w", entry.Source, err).Try("if that is the same proxy, unset the variable and pass --proxy %s", address)
	}
	probe.Close()

	var output program.Tail
	cmd := shellCommand(entry.Value)
	cmd.Dir, cmd.Env = h.safeDir(), untrusted.TrimPath(h.env, h.writable) // where it finds no program that the sandbox wrote
	cmd.Stdout, cmd.Stderr = &output, &output
	wait, release, err := startTethered(cmd)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", entry.Source, err)
	}
	p := &proxyCommand{release, make(chan struct{})}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		defer close(p.exited)
		// Success is no failure: the command may have left a server in the background.
		if err := wait(); err != nil {
			fail(err)
		}
	}()
	if err := awaitListener(ctx, address); err != nil {
		p.stop()
		return nil, hint.Errorf("%s: %w\n%s", entry.Source, err, plain.Text(output.Lines(5))).
			Try("it must start an HTTP proxy on %s, and it runs in %s", address, cmd.Dir)
	}
	return p, nil
}

func awaitListener(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, commandPatience, fmt.Errorf("nothing listens after %s", commandPatience))
	defer cancel()
	for {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			return conn.Close()
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (p *proxyCommand) stop() {
	p.release()
	<-p.exited
}
