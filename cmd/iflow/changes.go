package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/host/workspace"
	"iflow/internal/host/workspace/store"
	"iflow/internal/host/workspace/workcopy"
	"iflow/internal/shared/hint"
)

func newChangesCommand(a *app) *cobra.Command {
	list := a.configured("list", "Show the copies, newest first", cobra.NoArgs, func(cfg *config.Config, _ []string) error {
		copies, err := workspace.Copies(cfg).List()
		for _, c := range copies {
			a.say("%s  %s  %s", c.ID, task.Ago(c.Base.Time), c.Dir())
		}
		return err
	})
	onCopy := func(use, short string, work func(context.Context, *config.Config, *workcopy.Copy) error) (cmd *cobra.Command) {
		return a.configured(use, short, cobra.MaximumNArgs(1), func(cfg *config.Config, args []string) error {
			c, err := workspace.Copies(cfg).Find(strings.Join(args, ""))
			if err != nil {
				return err
			}
			defer c.Release()
			return work(cmd.Context(), cfg, c)
		})
	}
	diff := onCopy("diff [ID]", "Show what has changed in a copy", func(ctx context.Context, _ *config.Config, c *workcopy.Copy) error {
		return c.Diff(ctx, a.diffOutput())
	})
	discard := onCopy("discard [ID]", "Delete a copy", func(_ context.Context, _ *config.Config, c *workcopy.Copy) error { return c.Discard() })

	var options applyOptions
	apply := onCopy("apply [ID]", "Bring a copy's work into the project", func(ctx context.Context, cfg *config.Config, c *workcopy.Copy) error {
		return a.applyCopy(ctx, cfg, c, options)
	})
	apply.Flags().StringVar(&options.branch, "branch", "", "Bring the copy's commits as a new branch, and change no file.")
	apply.Flags().BoolVar(&options.force, "force", false, "Overwrite files that you have changed too.")
	return newGroup("changes", "Review the work of runs with --workspace=copy", list, diff, apply, discard)
}

type applyOptions struct {
	branch string
	force  bool
}

// applyCopy is a task of its own, so that it can be undone.
func (a *app) applyCopy(ctx context.Context, cfg *config.Config, c *workcopy.Copy, options applyOptions) error {
	if err := c.Claim(); err != nil {
		return err
	}
	t, err := task.New(task.Options{Config: cfg, Frontend: a})
	if err != nil {
		return err
	}
	defer t.Close()
	return t.Apply(ctx, "iflow changes apply "+c.ID, func() error { return a.bringWork(ctx, c, options) })
}

func (a *app) bringWork(ctx context.Context, c *workcopy.Copy, options applyOptions) error {
	if options.branch != "" {
		err := c.Branch(ctx, options.branch)
		if err == nil {
			a.say("The branch %s has the copy's commits. What was not committed there is not in it.", options.branch)
		}
		return err
	}
	return c.Apply(ctx, func(plan *store.Plan) error {
		a.say("Changes from copy %s:\n%s", c.ID, strings.TrimSuffix(plan.String(), "\n"))
		if !options.force && slices.ContainsFunc(plan.Changes, func(c store.Change) bool { return c.Conflict }) {
			return hint.Errorf("nothing was applied: the marked files conflict with your own changes").
				Try("pass --branch NAME and merge with git, or --force to overwrite them")
		}
		return nil
	})
}
