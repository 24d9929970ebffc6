package task

import (
	"context"
	"errors"
	"time"

	"iflow/internal/host/addons/toolbox"
	"iflow/internal/host/workspace/store"
)

// personsPatience is how long after a server's start a person's prompt still waits
// for it. Unlike a headless run, a person can ask again once it is there.
const personsPatience = 2 * time.Second

// startServers starts the MCP servers of a guest that has none yet. A program may
// change files as it starts, so it waits for a checkpoint; failing that, for the next start.
func (t *Task) startServers(ctx context.Context) {
	guest := t.box.Load().Guest()
	if t.Tools == nil || t.served == guest {
		return
	}
	if t.Tools.RunsPrograms() {
		if t.workspace.Step() == 0 {
			defer t.stepUntilServing(ctx)()
		}
		started, err := t.workspace.Serve(ctx)
		if err != nil {
			if !errors.Is(err, context.Canceled) {
				t.notices.Warn("no MCP server is started, since what it changed could not be undone: " + err.Error())
			}
			return
		}
		defer func() {
			go func() {
				t.Tools.Settle()
				started()
			}()
		}()
	}
	t.Tools.Start(guest)
	t.served = guest
}

// stepUntilServing gives the servers a step of their own. Once they have been
// started, it ends when they are up, and holds up no prompt.
func (t *Task) stepUntilServing(ctx context.Context) (started func()) {
	step := t.workspace.Begin(ctx, store.Note{Subject: "the start of the MCP servers"})
	t.workspace.EndAtClose(store.Note{})
	return func() {
		go func() {
			t.Tools.Settle()
			t.working.Lock()
			defer t.working.Unlock()
			if t.workspace.Step() == step {
				t.workspace.End(ctx, store.Note{})
			}
		}()
	}
}

// DescribeServers starts the servers, in a sandbox if any needs one, and says what
// each offers and whether all are ready.
func (t *Task) DescribeServers(ctx context.Context, detailed bool) (text string, healthy bool, err error) {
	if t.Session != nil || t.Tools.NeedsSandbox() {
		err = t.Start(ctx)
	} else {
		t.Tools.Start(nil)
	}
	if err != nil {
		return "", false, err
	}
	text, healthy = t.Tools.Describe(ctx, detailed)
	return text, healthy, ctx.Err()
}

// MoveServer has a server run on the "host" or in the "sandbox", once the task is reopened.
func (t *Task) MoveServer(name, to string) error {
	return toolbox.Move(t.Config(), name, toolbox.Place(to))
}
