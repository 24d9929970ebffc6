package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"iflow/checkpoint"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// restoreOptions are the flags of a restore.
type restoreOptions struct {
	yes, keepGit bool
	only         string
}

func (o *restoreOptions) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&o.yes, "yes", false, "Do not ask first.")
	cmd.Flags().BoolVar(&o.keepGit, "keep-git", false, "Leave the project's branches and index as they are.")
	return cmd
}

func newUndoCommand(a *app) *cobra.Command {
	var options restoreOptions
	return options.addFlags(a.onStore("undo", "Take back all that the last run did", cobra.NoArgs, func(s stored, ctx context.Context, _ []string) error {
		plan, err := s.store.PlanUndo(ctx, checkpoint.LastRun)
		if errors.Is(err, checkpoint.ErrNothingToUndo) {
			return hint.Errorf("%w: no run on record has changed this folder", err).Try("see iflow checkpoint list")
		}
		if err == nil && options.keepGit {
			plan, err = s.store.Plan(ctx, plan.Target, checkpoint.Scope{Since: plan.Scope.Since, KeepGit: true})
		}
		if err != nil {
			return err
		}
		return s.restoreFiles(ctx, plan, options.yes)
	}))
}

func newRestoreCommand(a *app) *cobra.Command {
	var options restoreOptions
	cmd := a.onStore("restore NAME|NUMBER [-- PATH...]", "Bring back a checkpoint's files and conversation", cobra.MinimumNArgs(1),
		func(s stored, ctx context.Context, args []string) error {
			return s.restore(ctx, args[0], args[1:], options)
		})
	cmd.Flags().StringVar(&options.only, "only", "", "Restore only the files, or only the conversation.")
	return options.addFlags(cmd)
}

func (s stored) restore(ctx context.Context, name string, named []string, options restoreOptions) error {
	if options.only != "" && options.only != "files" && options.only != "conversation" {
		return hint.Errorf("%w: --only=%s", task.ErrInput, options.only).Try("use files or conversation")
	}
	target, err := s.store.Find(name)
	if err != nil {
		return err
	}
	if options.only == "conversation" {
		return s.restoreConversation(target)
	}
	scope := checkpoint.Scope{KeepGit: options.keepGit}
	for _, path := range named {
		scope.Paths = append(scope.Paths, paths.From(s.cfg.Dir, path))
	}
	plan, err := s.store.Plan(ctx, target, scope)
	if err == nil {
		err = s.restoreFiles(ctx, plan, options.yes)
	}
	if err != nil || options.only == "files" || len(named) > 0 || target.Position == 0 {
		return err
	}
	if err := s.restoreConversation(target); err != nil {
		s.warn("the conversation was not restored: " + err.Error())
	}
	return nil
}

func (s stored) restoreFiles(ctx context.Context, plan *checkpoint.Plan, yes bool) error {
	if plan.Empty() {
		s.say("%sThere is nothing to restore from %s.", plan, plan.Target.Name)
		return nil
	}
	s.say("Restoring %s will:\n%s", plan.Target.Name, plan)
	if !yes {
		if !isTerminal(s.in) {
			return hint.Errorf("%w: nothing was restored, since there is nobody to ask", task.ErrInput).Try("pass --yes")
		}
		if !s.confirm() {
			return errors.New("nothing was restored")
		}
	}
	saved, err := s.store.Restore(ctx, plan, checkpoint.Note{})
	if err == nil {
		s.say("Restored. What it replaced is in %s, and iflow undo brings that back.", saved.Name)
	}
	return err
}

// restoreConversation saves it as a new one, so that the later part is not lost.
func (s stored) restoreConversation(target checkpoint.Checkpoint) error {
	saved := s.cfg.Project.Conversations()
	messages, err := task.MessagesAt(saved, target)
	if err != nil {
		return err
	}
	if len(messages) == 0 {
		return hint.Errorf("checkpoint %s: nothing had been said yet", target.Name).Try("start a new conversation")
	}
	log := saved.New()
	if err := errors.Join(log.Save(messages), log.Close()); err != nil {
		return err
	}
	s.say("iflow --continue takes the conversation up from there.")
	return nil
}
