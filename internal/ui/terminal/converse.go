package terminal

import (
	"context"
	"errors"

	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/ui/terminal/screen"
)

// converse works on a prompt, or with none, goes on where the conversation stands.
// What the model never got goes back into the input.
func (a *app) converse(ctx context.Context, prompt string) error {
	ctx, a.interrupt = context.WithCancel(ctx)
	defer a.interrupt()
	unsent, err := a.task.Load().Prompt(ctx, prompt)
	if err != nil {
		a.screen.Offer(unsent)
	}
	return err
}

// proposeAgain asks about the calls that a restored or resumed conversation ends in.
func (a *app) proposeAgain(ctx context.Context) error {
	if len(a.task.Load().Proposed()) == 0 {
		return nil
	}
	return a.converse(ctx, "")
}

// Retry implements [task.Person].
func (a *app) Retry(ctx context.Context, cause error) error {
	if errors.Is(cause, screen.ErrDismissed) {
		return cause
	}
	a.screen.Print(screen.Failure(cause))
	label := "Try again"
	switch {
	case errors.Is(cause, task.ErrStopped):
		label = "Start a new sandbox and go on"
	case errors.Is(cause, session.ErrTurnLimit):
		label = "Go on"
	}
	return a.confirm(ctx, screen.Question{Title: "The work has stopped", Body: prose("The conversation is kept.")}, label, "Not now")
}
