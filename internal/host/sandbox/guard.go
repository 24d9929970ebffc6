package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"iflow/agent"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
)

// maxRestarts bounds how often in a row the guest is replaced before a call has run.
const maxRestarts = 5

var errSlipped = errors.New("a protected file was replaced on the host")

// Prompt has the agent work on a prompt, with host serving its calls.
func (b *Box) Prompt(ctx context.Context, host agent.Host, prompt string) error {
	g := &guard{Host: host, box: b, asked: map[string]approval{}}
	for {
		err := b.guest.Prompt(ctx, g, prompt)
		slipped, restarts := g.rewind()
		switch {
		case slipped == "" || ctx.Err() != nil:
			return b.stopped(err)
		case restarts > maxRestarts:
			return hint.Errorf("%s keeps being replaced on the host, which takes its protection away", slipped).Try("stop the program that writes it")
		}
		if err := b.restartFor(ctx, slipped); err != nil {
			return err
		}
		prompt = ""
	}
}

// stopped says why the sandbox has died, if that is the error.
func (b *Box) stopped(err error) error {
	if errors.Is(err, link.ErrClosed) {
		return fmt.Errorf("%w: %w", ErrStopped, b.explain(err))
	}
	return err
}

// guard stands between the agent and its host. Before each call it checks that
// the mounts still hold, and after each it audits the workspace and explains
// what the sandbox blocked.
type guard struct {
	agent.Host
	box *Box

	mu       sync.Mutex
	pending  []chat.Call // of the last reply, and not yet reported
	asked    map[string]approval
	slipped  string
	replay   bool
	restarts int
}

type approval struct {
	chat.Action
	chat.Verdict
}

// rewind prepares for a new guest to take up the pending calls.
func (g *guard) rewind() (slipped string, restarts int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	slipped, g.slipped, g.replay = g.slipped, "", len(g.pending) > 0
	g.restarts++
	return slipped, g.restarts
}

func (g *guard) Complete(ctx context.Context, turn chat.Turn) (chat.Reply, error) {
	g.mu.Lock()
	replay, pending := g.replay, slices.Clone(g.pending)
	g.replay = false
	g.mu.Unlock()
	if replay {
		return chat.Reply{Calls: pending}, nil
	}

	reply, err := g.Host.Complete(ctx, turn)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pending = slices.Clone(reply.Calls)
	clear(g.asked)
	return reply, err
}

func (g *guard) Approve(ctx context.Context, action chat.Action) (chat.Verdict, error) {
	g.mu.Lock()
	answer, known := g.asked[action.CallID]
	slipped := g.box.Hooked && g.hasSlipped()
	g.mu.Unlock()
	if slipped {
		return chat.Verdict{}, errSlipped
	}
	if !known {
		verdict, err := g.Host.Approve(ctx, action)
		if err != nil {
			return verdict, err
		}
		answer = approval{action, verdict}
	}

	// This comes last, since a person may have taken a while to answer.
	g.mu.Lock()
	defer g.mu.Unlock()
	g.asked[action.CallID] = answer
	if answer.Allowed && g.hasSlipped() {
		return chat.Verdict{}, errSlipped
	}
	return answer.Verdict, nil
}

// hasSlipped looks for a path that has lost its cover. The caller holds g.mu.
func (g *guard) hasSlipped() bool {
	if view := g.box.plan.View; view != nil {
		if path, slipped := view.Slipped(); slipped {
			g.slipped = path
			return true
		}
	}
	return false
}

func (g *guard) Report(ctx context.Context, result chat.Result) error {
	g.mu.Lock()
	if g.slipped != "" {
		g.mu.Unlock()
		return errSlipped // the next guest makes the call again
	}
	call := g.asked[result.CallID]
	g.pending = slices.DeleteFunc(g.pending, func(c chat.Call) bool { return c.ID == result.CallID })
	g.restarts = 0
	g.mu.Unlock()

	if b := g.box; b.audit != nil && call.Allowed {
		if call.Effect != chat.Reads {
			b.found("", b.audit.Check())
		}
		if call.Effect == chat.Executes || result.Failure != "" {
			b.explainBlocks(result.Text)
		}
		b.explainHidden(call.Subject)
	}
	if notes := g.box.takeNotes(); notes != nil {
		result.Text += "\n\n[sandbox] " + strings.Join(notes, "\n[sandbox] ")
	}
	return g.Host.Report(ctx, result)
}

func (b *Box) takeNotes() (notes []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	notes, b.notes = b.notes, nil
	return slices.Compact(notes)
}
