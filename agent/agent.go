// Package agent is the loop that works on a prompt: ask the model, run the
// tools that it calls, report the results, and ask again.
//
// It runs inside the sandbox and holds neither the key nor the conversation.
// Both belong to its [Host]. [Agent.Run] is the place to begin.
//
// This package is for iflow alone: another module cannot name the internal types
// that [New] and [Host] need. To drive the agent, run iflow -p with JSON output.
package agent

import (
	"context"

	"iflow/agent/tools"
	"iflow/internal/shared/chat"
)

// Agent works on prompts, one at a time.
type Agent struct {
	host  Host
	tools *tools.Set
	brief chat.Brief
}

// New returns an agent that works in setting. Its commands get env as their
// environment. The caller must close it.
func New(host Host, setting chat.Setting, env []string) *Agent {
	set := tools.New(setting, env)
	declared := set.Declarations()
	if setting.Model.Small {
		declared = forSmallModel(declared, setting.Attended)
	}
	return &Agent{
		host:  host,
		tools: set,
		brief: chat.Brief{System: systemPrompt(setting), Tools: declared, Rules: sandboxRules(setting)},
	}
}

// Run works on prompt until the model replies without calling a tool. A call
// that fails goes back to the model; Run itself fails when the host does, when
// ctx ends, or when the model goes round in circles.
func (a *Agent) Run(ctx context.Context, prompt string) error {
	turn := chat.Turn{Brief: &a.brief, Text: prompt}
	progress := newProgress()
	for {
		reply, err := a.host.Complete(ctx, turn)
		if err != nil || len(reply.Calls) == 0 {
			return err
		}
		round := a.prepare(reply.Calls)
		if err := a.carryOut(ctx, round); err != nil {
			return err
		}
		warning, err := progress.check(round)
		if err != nil {
			return err
		}
		turn = chat.Turn{Text: warning}
	}
}

// Close ends whatever the agent's commands have left running. A second call is
// harmless.
func (a *Agent) Close() { a.tools.Close() }
