package tools

import (
	"context"
	"fmt"
	"strings"

	"iflow/internal/shared/chat"
)

// writeTodos keeps no state: the list lives in the conversation, which outlasts the guest.
type writeTodos struct {
	Todos []todo `name:"todos" required:"true" doc:"The whole list, in order. An empty list clears it."`
}

type todo struct {
	Description string `name:"description,content" required:"true" doc:"What is to be done."`
	Status      string `name:"status" required:"true" enum:"pending in_progress completed cancelled blocked" doc:"Where it stands."`
}

func (r writeTodos) subject() string { return count(len(r.Todos), "task") }

func (r writeTodos) run(context.Context, *Set) (chat.Result, error) {
	if len(r.Todos) == 0 {
		return chat.Result{Text: "The list is now empty."}, nil
	}
	var out strings.Builder
	for i, t := range r.Todos {
		fmt.Fprintf(&out, "%d. [%s] %s\n", i+1, t.Status, t.Description)
	}
	return chat.Result{Text: out.String()}, nil
}
