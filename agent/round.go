package agent

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"iflow/agent/tools"
	"iflow/internal/shared/chat"
)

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
