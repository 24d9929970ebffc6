// Package guest is iflow as it runs inside the sandbox, normally as process 1.
// It serves the link on its stdin and stdout, and when that closes it ends all
// that it has started.
package guest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"

	"iflow/agent"
	"iflow/agent/memory"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/link/relay"
)

// Main runs the guest and exits. It must be called on the main thread, with
// the goroutine locked to it; see [reapOrphans]. For sealed, see [link.SealHost].
func Main(sealed bool) { run(sealed, func(g *guest) (link.Handler, error) { return g, nil }) }

// run serves the handler that adapt makes of a guest.
func run(sealed bool, adapt func(*guest) (link.Handler, error)) {
	conn, err := seizeStdio()
	if err == nil && sealed {
		conn, err = link.SealGuest(conn)
	}
	g := new(guest)
	var handler link.Handler
	if err == nil {
		handler, err = adapt(g)
	}
	if err != nil {
		exit(err)
	}
	reserveThreads()
	go func() {
		err := link.Serve(conn, handler)
		if g.agent != nil {
			g.agent.Close()
		}
		exit(err)
	}()
	reapOrphans()
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// guest implements [link.Handler].
type guest struct {
	setup link.Setup
	agent *agent.Agent
	// network is nil without a gate.
	network *network
	// nudges tells the network's watcher that a command may have started a server.
	nudges chan struct{}
	// underWarden is set in a pod, where the guest is not process 1.
	underWarden bool
	// working keeps a prompt from starting while a cancelled one winds down.
	working sync.Mutex
}

func (g *guest) Start(host *link.Host, setup link.Setup) error {
	if err := os.Chdir(setup.Setting.Dir); err != nil {
		return hint.Errorf("the workspace cannot be entered: %w", err).Try("if only a group of yours may enter it, use docker or native, which keep your groups")
	}
	if err := settle(setup); err != nil {
		return err
	}
	if setup.Network != nil {
		if err := g.openNetwork(host, *setup.Network); err != nil {
			return err
		}
	}
	g.setup = setup
	g.agent = agent.New(nudging{host, g}, setup.Setting, os.Environ())
	return nil
}

func (g *guest) Prompt(ctx context.Context, prompt string) error {
	g.working.Lock()
	defer g.working.Unlock()
	return g.agent.Run(ctx, prompt)
}

func (g *guest) Delegate(ctx context.Context) error { return g.agent.Run(ctx, "") }

func (g *guest) openNetwork(host *link.Host, plan link.Network) error {
	g.network = &network{Network: plan, gate: host, alive: context.Background()}
	proxy, err := g.network.open()
	if err != nil {
		return err
	}
	if plan.Shared == nil {
		g.nudges = make(chan struct{}, 1)
		go g.network.watch(g.nudges, relay.ListeningPorts)
	}
	return setenv(proxyVariables(proxy, plan, os.Getenv("JAVA_TOOL_OPTIONS"))...)
}

func (g *guest) DialPort(ctx context.Context, port uint16) (net.Conn, error) {
	return dialAny(ctx, relay.Localhost(), port)
}

func (g *guest) Forward(to link.Destination) error {
	if g.network == nil {
		return errors.New("the sandbox has no network")
	}
	return g.network.forward(to)
}

func (g *guest) nudge() {
	select {
	case g.nudges <- struct{}{}:
	default:
	}
}

// nudging is the host as the agent sees it. It nudges during and after each tool call.
type nudging struct {
	*link.Host
	guest *guest
}

func (n nudging) Show(ctx context.Context, progress chat.Progress) error {
	n.guest.nudge()
	return n.Host.Show(ctx, progress)
}

func (n nudging) Report(ctx context.Context, result chat.Result) error {
	n.guest.nudge()
	return n.Host.Report(ctx, result)
}

func (g *guest) Recall(ctx context.Context, query memory.Query) (memory.Found, error) {
	return memory.Recall(ctx, g.setup.Setting, query)
}

// reserveThreads has the runtime make now the threads that it may want later. It
// keeps idle ones, and dies if it cannot make one, as when a command has forked up
// to the sandbox's limit.
func reserveThreads() {
	const maxBusy, blocked = 8, 8
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), maxBusy))
	var held sync.WaitGroup
	count := runtime.GOMAXPROCS(0) + blocked
	held.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			held.Wait()
		}()
	}
}
