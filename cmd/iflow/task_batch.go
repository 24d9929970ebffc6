package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/host/task/roster"
	"iflow/internal/host/task/taskfile"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/batch"
	"iflow/internal/ui/headless"
)

// runBatch is "task start --from".
func (a *app) runBatch(ctx context.Context, cmd *cobra.Command, o taskOptions) error {
	runner, err := o.runner(cmd)
	shard, badShard := taskfile.ParseShard(o.shard)
	if err = cmp.Or(err, badShard); err != nil {
		return err
	} else if o.parallel < 1 {
		return hint.Errorf("%w: --parallel %d would run nothing", task.ErrInput, o.parallel).Try("pass 1 or more")
	}
	here, err := a.load(cmd)
	if err != nil {
		return err
	}
	items, err := a.readItems(ctx, cmd, here, o.from, shard)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		a.warn(fmt.Sprintf("the shard %s has no task, since the file has fewer tasks than there are shards", o.shard))
		if runner.Format == headless.Text {
			return nil
		}
	}
	b := &batch.Batch{Runner: runner, Roster: roster.Of(here.Project), Items: items, Check: o.check, Flags: lastingFlags(cmd, here),
		Parallel: o.parallel, MaxCost: *cmp.Or(here.Model.MaxCost, new(0.0)), Progress: a.err}
	entries, err := b.Run(ctx)
	conclusion := a.concludeTasks(entries, runner.Format != headless.Text)
	switch {
	case err != nil || ctx.Err() != nil:
		return cmp.Or(err, ctx.Err())
	case b.Spent() && slices.ContainsFunc(entries, func(e roster.Entry) bool { return !e.State.Finished() }):
		return hint.Errorf("%w before all tasks had finished", session.ErrCostLimit).Try("their work so far is kept; the same command goes on with it, and may spend as much again")
	}
	return conclusion
}

// readItems checks every line, and the settings of each folder that the shard's lines name.
func (a *app) readItems(ctx context.Context, cmd *cobra.Command, here *config.Config, from string, shard taskfile.Shard) (items []batch.Item, err error) {
	in := a.in
	if from != "-" {
		if in, err = os.Open(from); err != nil {
			return nil, fmt.Errorf("%w: %w", taskfile.ErrInvalid, err)
		}
		defer in.Close()
	}
	tasks := roster.Of(here.Project)
	file := taskfile.File{Name: from, Base: here.Dir, Home: here.UserHome, Vet: func(t taskfile.Task) error {
		switch e, err := tasks.Get(t.Name); {
		case errors.Is(err, roster.ErrUnknown):
			return nil
		case err == nil && (e.Prompt != here.Redact(t.Prompt) || e.Dir != t.Dir):
			return hint.Errorf("there is a task called %s already, with another prompt or folder", e.Name).Try("rename this one, or run iflow task remove %s", e.Name)
		default:
			return err
		}
	}}
	lines, err := file.Read(in)
	if err != nil {
		return nil, err
	}
	configs := map[string]*config.Config{}
	for _, t := range shard.Of(lines) {
		cfg := configs[t.Dir]
		if cfg == nil {
			if cfg, err = a.configOf(cmd, here, t.Dir); err == nil {
				err = a.vet(ctx, cfg)
			}
			if err != nil && t.Dir != "" {
				return nil, fmt.Errorf("%s, line %d: %w", from, t.Line, err)
			} else if err != nil {
				return nil, err
			}
			configs[t.Dir] = cfg
		}
		items = append(items, batch.Item{Name: t.Name, Prompt: here.Redact(t.Prompt), Dir: t.Dir, Config: cfg})
	}
	return items, nil
}
