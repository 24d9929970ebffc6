// Package batch is the front end of named tasks, which nobody watches. Each works on a copy, prints
// to a log, and keeps its record in the roster up to date.
//
// run.go is one run of one task, batch.go runs many in one process, and table.go shows them.
package batch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"iflow/internal/host/config"
	"iflow/internal/host/project/transcript"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/host/task/roster"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/headless"
)

// interrupted is the prompt for a conversation that was cut off where it cannot simply go on.
const interrupted = "Your work was interrupted. Check how far it had come, and carry the task to its end."

// Runner is what the runs of one command have in common.
type Runner struct {
	Version string
	// Format is that of the logs.
	Format headless.Format
	// Classify gives an error its exit code, and returns nil for none.
	Classify func(error) *headless.Failure

	shared task.Shared
}

// Run is one stretch of work on a task. It begins where the last one ended.
type Run struct {
	// Echo, if set, prints all that the log gets.
	Echo *headless.Printer

	runner *Runner
	claim  *roster.Claim
	// before is the entry without this run.
	before  roster.Entry
	options task.Options
	log     *os.File
	printer *headless.Printer
	task    *task.Task
}

// Begin records a task as running. The caller must end the run, which releases the claim; after an error that has been done.
func (r *Runner) Begin(cfg *config.Config, claim *roster.Claim) (run *Run, err error) {
	run = &Run{runner: r, claim: claim, before: claim.Entry}
	cfg = cfg.With(func(c *config.Config) { c.Sandbox.Workspace = "copy" })
	run.options = task.Options{Config: cfg, Version: r.Version, Model: true, Name: claim.Name, Shared: &r.shared}
	if task.HasCopy(cfg, claim.Copy) {
		run.options.Copy = claim.Copy
		if said, _ := cfg.Project.Conversations().Read(claim.Conversation, transcript.End); len(said) > 0 { // or it begins again
			run.options.Resume = claim.Conversation
		}
	} else {
		claim.Copy, claim.Conversation, claim.Answered = "", "", false
		claim.Changes, claim.Ignored, claim.Committed = []string{}, false, false
	}
	claim.State, claim.PID, claim.Queue, claim.Error, claim.ExitCode, claim.Ended = roster.Running, os.Getpid(), "", "", 0, time.Time{}
	if err = claim.Save(); err == nil {
		run.log, err = claim.OpenLog()
	}
	if err != nil {
		claim.Release()
		return nil, err
	}
	notes := io.Writer(run.log)
	if r.Format != headless.Text { // the JSON has the warnings and the report
		notes = io.Discard
	}
	run.printer = headless.New(r.Format, run.log, notes)
	return run, nil
}

// Log returns the file that the run prints to.
func (run *Run) Log() *os.File { return run.log }

// Options returns those for a front end that opens the task itself.
func (run *Run) Options() task.Options { return run.options }

// Watch returns a context that ends when the task is asked to stop.
func (run *Run) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ctx.Err() == nil && !run.claim.StopWanted() {
			time.Sleep(2 * roster.Poll)
		}
	}()
	return ctx, cancel
}

// Open makes the copy, or takes it up again.
func (run *Run) Open(ctx context.Context) (err error) {
	options := run.options
	options.Frontend, options.Once = frontend{run}, run.claim.Check == ""
	if run.task, err = task.Open(ctx, options); err != nil {
		return err
	}
	run.claim.Copy, run.claim.Conversation = run.task.Copy(), run.task.Session.ID()
	return run.claim.Save()
}

// Work follows [Run.Open]. With no prompt it goes on with what is unfinished, or begins with the task's own.
func (run *Run) Work(ctx context.Context, prompt string) error {
	said := run.task.Session.Messages()
	switch {
	case len(said) == 0 && prompt != "" && !run.claim.New: // the model has yet to hear what this follows
		prompt = run.claim.Prompt + "\n\n" + prompt
	case len(said) == 0:
		prompt = cmp.Or(prompt, run.claim.Prompt)
	case prompt == "" && !run.claim.Answered && (said[len(said)-1].Role == chat.Assistant || len(run.task.Proposed()) > 0):
		prompt = interrupted // a call may have half run, so it is not run again unasked
	}
	if prompt != "" || !run.claim.Answered {
		run.claim.Answered = false
		if err := run.claim.Save(); err != nil {
			return err
		}
		if _, err := run.task.Prompt(ctx, prompt); err != nil {
			return err
		}
		run.claim.Answered = true
	}
	if run.claim.Check == "" {
		return nil
	}
	if err := run.claim.Save(); err != nil {
		return err
	}
	frontend{run}.Show(session.Progress{Text: "\niflow: running the check\n"})
	return run.task.Check(ctx, run.claim.Check)
}

// End closes the task, and records how the run has gone.
func (run *Run) End(cause error) (roster.Entry, error) {
	var outcome task.Outcome
	if run.task != nil {
		outcome = run.task.Close()
	}
	return run.record(outcome, cause)
}

// EndAttended is [Run.End] for a task that a person has worked on, and that is closed. It has had no check.
func (run *Run) EndAttended(outcome task.Outcome, cause error) (roster.Entry, error) {
	c := run.claim
	c.Copy, c.Conversation, c.Answered = cmp.Or(outcome.Changes.Copy, c.Copy), cmp.Or(outcome.Conversation, c.Conversation), cause == nil
	if cause == nil && outcome.Stats.Requests == 0 && outcome.Changes.Files.Count() == 0 { // they have only looked
		c.State, c.Answered, c.Error, c.ExitCode, c.Ended, c.PID = run.before.State, run.before.Answered, run.before.Error, run.before.ExitCode, run.before.Ended, 0
		return run.release()
	}
	return run.record(outcome, cause)
}

// Withdraw takes the place of [Run.End] for a new task that could not be opened, and leaves nothing of it.
func (run *Run) Withdraw() error {
	defer run.claim.Release()
	var err error
	if run.task != nil {
		err = task.DiscardCopy(run.options.Config, run.task.Close().Changes.Copy)
	}
	return errors.Join(err, run.log.Close(), run.claim.Remove())
}

func (run *Run) record(outcome task.Outcome, cause error) (roster.Entry, error) {
	c := run.claim
	if errors.Is(cause, session.ErrCostLimit) {
		cause = hint.Errorf("%w", session.ErrCostLimit).Try("the work so far is kept; run the batch again, or iflow task resume %s", c.Name)
	}
	if outcome.Changes.Copy != "" {
		outcome.Changes.Copy = c.Name // the name does for the ID
	}
	failure := run.runner.Classify(cause)
	if err := run.printer.Finish(outcome, failure); err != nil && failure == nil {
		c.Error = "the log is incomplete: " + err.Error()
	}
	if run.Echo != nil {
		_ = run.Echo.Finish(outcome, failure) // the log has it
	}
	switch {
	case cause == nil && (c.Check == "" || run.task == nil):
		c.State = roster.Done
	case cause == nil:
		c.State = roster.Passed
	case errors.Is(cause, task.ErrCheck):
		c.State = roster.Failed
	case errors.Is(cause, context.Canceled):
		c.State = roster.Stopped
	default:
		c.State = roster.Error
	}
	if failure != nil {
		c.Error, c.ExitCode = run.options.Config.Redact(failure.Message), failure.Code
	}
	run.noteChanges(outcome)
	c.Ended, c.PID = time.Now(), 0
	run.count(outcome.Stats)
	return run.release()
}

// noteChanges looks at the copy itself if earlier runs have worked on it, since one that was killed has left no report.
func (run *Run) noteChanges(outcome task.Outcome) {
	tally := outcome.Tally()
	if run.options.Copy != "" {
		var err error
		if tally, err = task.ChangesIn(context.Background(), run.options.Config, run.options.Copy); err != nil {
			return // "changes diff" says what is wrong with the copy
		}
	}
	slices.Sort(tally.Files)
	run.claim.Changes, run.claim.Ignored, run.claim.Committed = append([]string{}, tally.Files...), tally.Ignored, tally.Committed
}

func (run *Run) count(stats session.Stats) {
	run.claim.Cost, run.claim.Unpriced = run.before.Cost+stats.Cost, run.before.Unpriced+stats.Unpriced
}

func (run *Run) release() (roster.Entry, error) {
	defer run.claim.Release()
	return run.claim.Entry, errors.Join(run.log.Close(), run.claim.Save())
}

// frontend is a run as its task sees it.
type frontend struct{ *Run }

func (frontend) Person() task.Person { return nil }

// Show keeps the cost up to date, which a kill would otherwise lose. The work waits for it, and replies come one at a time.
func (f frontend) Show(event session.Event) {
	if f.printer.Show(event); f.Echo != nil {
		f.Echo.Show(event)
	}
	if _, replied := event.(session.Replied); replied {
		was := f.claim.Entry
		if f.count(f.task.Session.Stats()); f.claim.Cost != was.Cost || was.Unpriced == 0 && f.claim.Unpriced > 0 {
			_ = f.claim.Save() // the run's end meets the same error
		}
	}
}
