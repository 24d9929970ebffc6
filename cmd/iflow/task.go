package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/host/task/roster"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/batch"
)

// newTaskCommand has the commands that look at tasks. task_start.go has those that work on them.
func newTaskCommand(a *app) *cobra.Command {
	var asJSON, follow bool
	list := a.configured("list", "Show each task's state, changes, cost, age and prompt", cobra.NoArgs, func(cfg *config.Config, _ []string) error {
		entries, err := roster.Of(cfg.Project).List()
		if len(entries) == 0 && formerCopies(cfg) != nil {
			a.warn("an earlier folder at this path has left work in a copy\nhint: see iflow changes list")
		}
		return errors.Join(a.showTasks(entries, asJSON), err)
	})
	list.Flags().BoolVar(&asJSON, "json", false, "Print JSON in place of a table.")

	logs := a.onRoster("logs NAME", "Show what a task has printed", cobra.ExactArgs(1), func(cmd *cobra.Command, tasks roster.Roster, args []string) error {
		return outputError(batch.WriteLog(cmd.Context(), filtered(a.out), tasks, args[0], follow))
	})
	logs.Flags().BoolVarP(&follow, "follow", "f", false, "Go on until the task has ended.")

	wait := a.onRoster("wait [NAME...]", "Wait until some tasks have ended, or all", cobra.ArbitraryArgs, func(cmd *cobra.Command, tasks roster.Roster, names []string) error {
		entries, err := named(tasks, names)
		for i := 0; err == nil && i < len(entries); i++ {
			entries[i], err = tasks.Await(cmd.Context(), entries[i].Name, nil)
		}
		if err != nil {
			return err
		}
		return a.concludeTasks(entries, asJSON)
	})
	wait.Flags().BoolVar(&asJSON, "json", false, "Print JSON in place of a table.")

	return newGroup("task", "Run tasks in the background, each on a copy of the project", newStartCommand(a), list, logs, wait, newResumeCommand(a),
		a.onSome("stop", "End tasks, and keep their work", a.stopTasks), a.onSome("remove", "Delete tasks, with their logs and copies", a.removeTasks))
}

func (a *app) onRoster(use, short string, valid cobra.PositionalArgs, run func(*cobra.Command, roster.Roster, []string) error) (cmd *cobra.Command) {
	cmd = a.configured(use, short, valid, func(cfg *config.Config, args []string) error { return run(cmd, roster.Of(cfg.Project), args) })
	return cmd
}

// onSome returns a command that does nothing to all tasks unless it is told to.
func (a *app) onSome(verb, short string, run func(*cobra.Command, roster.Roster, []roster.Entry) error) *cobra.Command {
	var all bool
	cmd := a.onRoster(verb+" NAME...", short, cobra.ArbitraryArgs, func(cmd *cobra.Command, tasks roster.Roster, names []string) error {
		if all == (len(names) > 0) {
			return hint.Errorf("%w: this command needs either the names of tasks or --all", task.ErrInput).Try("iflow task list shows the names")
		}
		entries, err := named(tasks, names)
		if err != nil {
			return err
		}
		return run(cmd, tasks, entries)
	})
	cmd.Flags().BoolVar(&all, "all", false, "Take all the tasks of this project.")
	return cmd
}

// named returns some tasks, or with no name all of them.
func named(tasks roster.Roster, names []string) (entries []roster.Entry, err error) {
	if len(names) == 0 {
		return tasks.List()
	}
	for _, name := range names {
		e, err := tasks.Get(name)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (a *app) showTasks(entries []roster.Entry, asJSON bool) error {
	if asJSON {
		return batch.WriteJSON(a.out, entries)
	} else if len(entries) == 0 {
		a.say("This project has no tasks.")
		return nil
	}
	return batch.WriteTable(a.out, entries)
}

// concludeTasks shows some that have ended, and fails unless each has succeeded.
func (a *app) concludeTasks(entries []roster.Entry, asJSON bool) error {
	if err := a.showTasks(entries, asJSON); err != nil || len(entries) == 0 {
		return err
	}
	fmt.Fprintln(a.err, "iflow:", batch.Summary(entries))
	if i := slices.IndexFunc(entries, func(e roster.Entry) bool { return !e.State.Succeeded() }); i >= 0 {
		e := entries[i]
		return hint.Errorf("task %s: %s", e.Name, cmp.Or(e.Error, string(e.State))).Try("see iflow task logs %s, and go on with iflow task resume %[1]s", e.Name)
	}
	return nil
}

// stopPatience is how long task stop waits for the tasks to end.
const stopPatience = 2 * time.Minute

func (a *app) stopTasks(cmd *cobra.Command, tasks roster.Roster, entries []roster.Entry) error {
	// The queued ones come first, or a batch would start them in the place of those that end.
	for _, state := range []roster.State{roster.Queued, roster.Running} {
		for _, e := range entries {
			if e.State == state {
				if err := tasks.Stop(e); err != nil {
					return err
				}
			}
		}
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), stopPatience)
	defer cancel()
	for _, e := range entries {
		e, err := tasks.Await(ctx, e.Name, tasks.Stop)
		if errors.Is(err, context.DeadlineExceeded) {
			return hint.Errorf("task %s has not stopped within %s", e.Name, stopPatience).Try("its process is %d, which may have other tasks too; after a kill they can all be resumed", e.PID)
		} else if err != nil {
			return err
		}
		a.say("%s: %s", e.Name, e.State)
	}
	return nil
}

func (a *app) removeTasks(cmd *cobra.Command, tasks roster.Roster, entries []roster.Entry) (err error) {
	here, err := read(cmd, true, a.warn)
	if err != nil {
		return err
	}
	remove := func(name string) error {
		claim, err := tasks.Claim(name)
		if err != nil {
			return err
		}
		defer claim.Release()
		cfg, err := a.configOf(cmd, here, claim.Dir)
		if err == nil {
			err = task.DiscardCopy(cfg, claim.Copy)
		}
		if err != nil {
			return err
		}
		return claim.Remove()
	}
	for _, e := range entries {
		err = errors.Join(err, remove(e.Name))
	}
	return err
}

// configOf returns the settings for a task's folder, which is empty for the working directory.
func (a *app) configOf(cmd *cobra.Command, here *config.Config, dir string) (*config.Config, error) {
	if dir == "" {
		return here, nil
	}
	return readIn(cmd, dir, true, a.warn)
}
