package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"iflow/internal/shared/chat"
)

// Delegate is [Set.Prepare] for a tool that the host provides. Its job calls
// invoke, and is taken to be able to do anything unless the host says that it only reads.
func Delegate(call chat.Call, invoke func(ctx context.Context, callID string) (chat.Result, error)) (*Job, chat.Result) {
	if strings.TrimSpace(call.Args) != "" {
		if err := json.Unmarshal([]byte(call.Args), new(map[string]any)); err != nil {
			return nil, badArgs(call.ID, call.Name, fmt.Errorf("the arguments are not a JSON object: %w", err))
		}
	}
	action := chat.Action{CallID: call.ID, Tool: call.Name, Effect: chat.Executes}
	if call.Reads {
		action.Effect = chat.Reads
	}
	return &Job{Action: action, request: delegated{call.ID, invoke}}, chat.Result{}
}

type delegated struct {
	callID string
	invoke func(context.Context, string) (chat.Result, error)
}

func (delegated) subject() string { return "" }

func (d delegated) run(ctx context.Context, _ *Set) (chat.Result, error) {
	return d.invoke(ctx, d.callID)
}
