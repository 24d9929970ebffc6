package agent

import (
	"context"

	"iflow/internal/shared/chat"
)

// Host is all that the agent can ask of the world outside its sandbox. Its
// methods may be called concurrently. An error from any of them ends the run.
type Host interface {
	// Complete sends the conversation to the model and returns its reply.
	Complete(ctx context.Context, turn chat.Turn) (chat.Reply, error)
	// Approve blocks until the host has decided whether the action may run.
	Approve(ctx context.Context, action chat.Action) (chat.Verdict, error)
	// Invoke has the host carry out an approved call of one of its add-on tools.
	Invoke(ctx context.Context, callID string) (chat.Result, error)
	// Show passes on the output of an allowed call that is still running.
	Show(ctx context.Context, progress chat.Progress) error
	// Report adds the outcome of one of the last reply's calls to the conversation.
	Report(ctx context.Context, result chat.Result) error
}
