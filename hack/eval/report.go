package main

import (
	"context"
	"fmt"
	"io"
)

// iflow's exit codes.
const (
	exitNoSandbox = 44
	exitLimit     = 53
	exitCancelled = 130
)

// score is the figures of one task, or their sum.
type score struct {
	tasks, solved, turns, calls, failedCalls int
	in, cached, out                          int
	// cost is in US dollars, and means nothing if a task is unpriced.
	cost     float64
	unpriced bool
	// end says how the run of one task ended.
	end string
}

func tally(doc document) score {
	s := score{tasks: 1, calls: doc.Stats.Tools.TotalCalls, failedCalls: doc.Stats.Tools.TotalFail, unpriced: doc.Stats.Cost == nil}
	for _, m := range doc.Stats.Models {
		s.turns += m.API.TotalRequests - m.API.TotalErrors
		s.in += m.Tokens.Prompt
		s.cached += m.Tokens.Cached
		s.out += m.Tokens.Candidates + m.Tokens.Thoughts
	}
	if !s.unpriced {
		s.cost = *doc.Stats.Cost
	}
	switch doc.Error.Code {
	case 0:
		s.end = "answer"
	case exitLimit:
		s.end = "limit"
	case exitCancelled:
		s.end = "time-out"
	default:
		s.end = fmt.Sprint("exit ", doc.Error.Code)
	}
	return s
}

func (s *score) add(other score) {
	s.tasks += other.tasks
	s.solved += other.solved
	s.turns += other.turns
	s.calls += other.calls
	s.failedCalls += other.failedCalls
	s.in += other.in
	s.cached += other.cached
	s.out += other.out
	s.cost += other.cost
	s.unpriced = s.unpriced || other.unpriced
}

func (s score) print(w io.Writer, name string) {
	cost := fmt.Sprintf("$%.4f", s.cost)
	if s.unpriced {
		cost = "unknown"
	}
	fmt.Fprintf(w, "| %s | %d of %d | %d | %d of %d | %d | %d | %d | %s | %s |\n",
		name, s.solved, s.tasks, s.turns, s.failedCalls, s.calls, s.in, s.cached, s.out, cost, s.end)
}

// report does the tasks, and prints a row of a Markdown table as each one ends.
func (e evaluation) report(ctx context.Context, w io.Writer, tasks []task) error {
	fmt.Fprintln(w, "| Task | Solved | Turns | Failed calls | Tokens in | Of them cached | Tokens out | Cost | Ended by |\n|---|---|---|---|---|---|---|---|---|")
	var total score
	for _, t := range tasks {
		s, err := e.attempt(ctx, t)
		if err != nil {
			return fmt.Errorf("task %s: %w", t.name, err)
		}
		s.print(w, t.name)
		total.add(s)
	}
	total.print(w, "Total")
	return nil
}
