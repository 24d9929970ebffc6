package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"iflow/internal/host/config"
	"iflow/internal/host/task/roster"
	"iflow/internal/shared/plain"
)

// Item is one task of a batch.
type Item struct {
	Name, Prompt, Dir string
	// Config is for the folder that it works on.
	Config *config.Config
}

// Batch runs many tasks in this process. Other processes may run the same ones: each task is
// worked on by one of them, and one that has finished is never run again.
type Batch struct {
	*Runner
	Roster roster.Roster
	Items  []Item
	// Check and Flags are recorded with each task.
	Check string
	Flags []string
	// Parallel is how many run at once.
	Parallel int
	// MaxCost, if it is positive, is the US dollars after which no task begins.
	MaxCost float64
	// Progress gets a line whenever a task begins or ends.
	Progress io.Writer

	began time.Time
	mu    sync.Mutex // guards the rest, and Progress
	ended int
}

// Run does what is unfinished, and returns every task as it then is. It waits for those that
// another process has. An error means that the roster could not be kept.
func (b *Batch) Run(ctx context.Context) (entries []roster.Entry, err error) {
	b.began = time.Now()
	queue, err := b.Roster.OpenQueue()
	if err != nil {
		return nil, err
	}
	items, err := b.enqueue(ctx, queue)
	if b.ended = len(b.Items) - len(items); err == nil && b.ended > 0 {
		b.report("%d had finished already", b.ended)
	}
	for err == nil && len(items) > 0 && ctx.Err() == nil {
		if items, err = b.pass(ctx, items); len(items) > 0 {
			time.Sleep(roster.Poll)
		}
	}
	queue.Close()
	for _, item := range b.Items {
		if e, err := b.Roster.Get(item.Name); err == nil { // or it was removed, or never queued
			entries = append(entries, e)
		}
	}
	return entries, err
}

// Spent reports whether the batch has reached its limit on the cost.
func (b *Batch) Spent() bool { return b.MaxCost > 0 && b.shared.Budget.Spent() >= b.MaxCost }

// enqueue records the tasks that have not finished, so that they can be listed, awaited and stopped before their turn.
func (b *Batch) enqueue(ctx context.Context, queue *roster.Queue) (unfinished []Item, err error) {
	for _, item := range b.Items {
		claim, err := b.claim(item)
		switch {
		case errors.Is(err, roster.ErrRunning):
		case err != nil:
			return nil, err
		case claim.State.Finished():
			claim.Release()
			continue
		default:
			claim.Queue = queue.ID
			err = claim.Save()
			if claim.Release(); err != nil {
				return nil, err
			}
		}
		if unfinished = append(unfinished, item); ctx.Err() != nil {
			break
		}
	}
	return unfinished, nil
}

func (b *Batch) claim(item Item) (*roster.Claim, error) {
	claim, err := b.Roster.Claim(item.Name)
	if err == nil && claim.New {
		claim.Prompt, claim.Dir = item.Prompt, item.Dir
	}
	if err == nil {
		claim.Check, claim.Flags = b.Check, b.Flags
	}
	return claim, err
}

// pass gives each task its turn, and returns those that another process had.
func (b *Batch) pass(ctx context.Context, items []Item) (taken []Item, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(b.Parallel)
	for _, item := range items {
		group.Go(func() error {
			if ctx.Err() != nil || b.Spent() {
				return nil
			}
			err := b.turn(ctx, item)
			if errors.Is(err, roster.ErrRunning) {
				b.mu.Lock()
				defer b.mu.Unlock()
				taken, err = append(taken, item), nil
			}
			return err
		})
	}
	err = group.Wait()
	return taken, err
}

func (b *Batch) turn(ctx context.Context, item Item) error {
	claim, err := b.claim(item)
	if err != nil {
		return err
	}
	// Since the batch began, another may have run it, or the user may have stopped or removed it.
	if claim.New || claim.State.Finished() || claim.Ended.After(b.began) {
		claim.Release()
		b.reportEnd(claim.Entry)
		return nil
	}
	if claim.Copy == "" {
		b.report("%s has started", item.Name)
	} else {
		b.report("%s goes on", item.Name)
	}
	run, err := b.Begin(item.Config, claim)
	if err != nil {
		return err
	}
	ctx, cancel := run.Watch(ctx)
	defer cancel()
	if err = run.Open(ctx); err == nil {
		err = run.Work(ctx, "")
	}
	entry, err := run.End(err)
	b.reportEnd(entry)
	return err
}

func (b *Batch) reportEnd(e roster.Entry) {
	b.mu.Lock()
	b.ended++
	b.mu.Unlock()
	if e.State == roster.Error {
		b.report("%s: %s: %s", e.Name, e.State, plain.Line(e.Error, 200))
	} else {
		b.report("%s: %s", e.Name, e.State)
	}
}

func (b *Batch) report(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	fmt.Fprintf(b.Progress, "[%d/%d] %s\n", b.ended, len(b.Items), fmt.Sprintf(format, args...))
}
