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
	"slices"

	"golang.org/x/sync/errgroup"

	"iflow/agent/tools"
	"iflow/internal/shared/chat"
)

// Agent works on prompts. It works on several at once only for sub-agents, which share its tools.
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

const maxParallelReads = 8

// step is one call of a reply, and what became of it. The steps of one reply
// make a round.
type step struct {
	call   chat.Call
	job    *tools.Job // nil if the call was not understood
	result chat.Result
}

// changes reports whether the step may alter what another one sees.
func (s *step) changes() bool {
	return s.job != nil && s.job.Action.Effect != chat.Reads
}

func (a *Agent) prepare(calls []chat.Call) []*step {
	round := make([]*step, len(calls))
	for i, call := range calls {
		job, result := a.understand(call)
		round[i] = &step{call, job, result}
	}
	return round
}

func (a *Agent) understand(call chat.Call) (*tools.Job, chat.Result) {
	if call.Addon {
		return tools.Delegate(call, a.host.Invoke)
	}
	return a.tools.Prepare(call)
}

// carryOut has the effect of taking the steps in order, but runs neighbouring
// reads at once.
func (a *Agent) carryOut(ctx context.Context, round []*step) error {
	for len(round) > 0 {
		n := slices.IndexFunc(round, (*step).changes)
		if n < 0 {
			n = len(round)
		}
		n = max(n, 1)
		if err := a.together(ctx, round[:n]); err != nil {
			return err
		}
		round = round[n:]
	}
	return ctx.Err()
}

func (a *Agent) together(ctx context.Context, steps []*step) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelReads)
	for _, s := range steps {
		group.Go(func() error { return a.take(ctx, s) })
	}
	return group.Wait()
}

func (a *Agent) take(ctx context.Context, s *step) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.job != nil {
		verdict, err := a.host.Approve(ctx, s.job.Action)
		if err != nil {
			return err
		}
		s.result = a.obey(ctx, s, verdict)
	}
	// What a cancelled command did and printed still belongs in the conversation.
	return a.host.Report(context.WithoutCancel(ctx), s.result)
}

func (a *Agent) obey(ctx context.Context, s *step, verdict chat.Verdict) chat.Result {
	switch {
	case !verdict.Allowed:
		return chat.Result{CallID: s.call.ID, Failure: chat.Denied,
			Text: "The call was denied: " + verdict.Reason + ". Do not repeat it, or seek the same effect in another way."}
	case verdict.Done:
		return chat.Result{CallID: s.call.ID}
	case verdict.Args == "":
		return a.run(ctx, s.job)
	}
	job, refusal := a.understand(chat.Call{ID: s.call.ID, Name: s.call.Name, Args: verdict.Args, Addon: s.call.Addon})
	if job == nil {
		return refusal
	}
	return a.run(ctx, job)
}

func (a *Agent) run(ctx context.Context, job *tools.Job) chat.Result {
	job.Show = func(tail string) {
		_ = a.host.Show(ctx, chat.Progress{CallID: job.Action.CallID, Tail: tail}) // the report meets the same error
	}
	return job.Run(ctx)
}
