package terminal

import (
	"context"
	"errors"
	"strings"

	"iflow/internal/host/sandbox"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/chat"
	"iflow/internal/ui/terminal/screen"
)

// converse works on a prompt, or with none, goes on where the conversation stands.
// After a failure it offers to try again, and what the model never got goes back
// into the input.
func (a *app) converse(ctx context.Context, prompt string) error {
	ctx, a.interrupt = context.WithCancel(ctx)
	defer a.interrupt()
	r := a.run.Load()
	for {
		before := r.Session.Messages()
		r.Session.Include(mentions(a.cfg.Dir, prompt))
		err := r.Prompt(ctx, prompt)
		if err == nil {
			return nil
		}
		if taken(prompt, before, r.Session.Messages()) {
			prompt = ""
		}
		if ctx.Err() == nil && !errors.Is(err, screen.ErrDismissed) && !errors.Is(err, task.ErrCommand) {
			a.screen.Print(screen.Failure(err))
			err = a.offerRetry(ctx, err)
		}
		if err != nil {
			a.screen.Offer(prompt)
			return err
		}
	}
}

// proposeAgain asks about the calls that a restored or resumed conversation ends in.
func (a *app) proposeAgain(ctx context.Context) error {
	if len(a.run.Load().Proposed()) == 0 {
		return nil
	}
	return a.converse(ctx, "")
}

// taken reports whether a prompt has become part of the conversation.
func taken(prompt string, before, after []chat.Message) bool {
	if len(after) != len(before) || len(after) == 0 {
		return len(after) > 0
	}
	// It may have been compressed to the same length.
	return after[0].Text != before[0].Text && strings.Contains(after[0].Text, prompt)
}

func (a *app) offerRetry(ctx context.Context, cause error) error {
	label := "Try again"
	switch {
	case errors.Is(cause, sandbox.ErrStopped):
		label = "Start a new sandbox and go on"
	case errors.Is(cause, session.ErrTurnLimit):
		label = "Go on"
	}
	return a.confirm(ctx, screen.Question{Title: "The work has stopped", Body: prose("The conversation is kept.")}, label, "Not now")
}
