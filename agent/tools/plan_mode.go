package tools

import (
	"context"
	"errors"

	"iflow/internal/shared/chat"
)

type enterPlanMode struct {
	byHost
	Reason string `name:"reason" doc:"Why the task needs a plan."`
}

func (r enterPlanMode) subject() string { return r.Reason }

type exitPlanMode struct {
	byHost
	File string `name:"plan_filename,plan_path" required:"true" doc:"The plan's file in the plans folder."`
}

func (r exitPlanMode) subject() string { return r.File }

// byHost marks a tool that the host carries out when it gives its verdict.
type byHost struct{}

func (byHost) run(context.Context, *Set) (chat.Result, error) {
	return chat.Result{}, errors.New("this host does not offer the tool")
}
