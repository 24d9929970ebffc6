// Package guest is iflow as it runs inside the sandbox, normally as process 1.
// It serves the link on its stdin and stdout, and when that closes it ends all
// that it has started.
package guest

import (
	"context"
	"fmt"
	"os"
	"sync"

	"iflow/agent"
	"iflow/internal/link"
)

// Main runs the guest and exits. It must be called on the main thread, with
// the goroutine locked to it; see [reapOrphans].
func Main() {
	conn, err := seizeStdio()
	if err != nil {
		exit(err)
	}
	go func() {
		g := new(guest)
		err := link.Serve(conn, g)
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
	// working keeps a prompt from starting while a cancelled one winds down.
	working sync.Mutex
}

func (g *guest) Start(host *link.Host, setup link.Setup) error {
	if err := os.Chdir(setup.Setting.Dir); err != nil {
		return fmt.Errorf("the workspace cannot be entered: %w", err)
	}
	if err := settle(setup); err != nil {
		return err
	}
	g.setup = setup
	g.agent = agent.New(host, setup.Setting, os.Environ())
	return nil
}

func (g *guest) Prompt(ctx context.Context, prompt string) error {
	g.working.Lock()
	defer g.working.Unlock()
	return g.agent.Run(ctx, prompt)
}
