package task

import (
	"context"

	"iflow/internal/host/session"
)

// customize gives a session what the user and the project have added to the agent.
func (r *Run) customize(options *session.Options) {
	options.Instructions = func() string { return r.Memory().Text }
	options.Remember, options.Hooks = r.Remember, r.hooks
}

// converse works on what the user has typed, in a sandbox that is running.
func (r *Run) converse(ctx context.Context, line string) error {
	if err := r.greet(ctx); err != nil {
		return err
	}
	prompt, err := r.expand(ctx, line)
	if err != nil {
		return err
	}
	return r.answer(ctx, prompt)
}
