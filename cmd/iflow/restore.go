package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"iflow/internal/host/task"
	"iflow/internal/host/workspace/store"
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
	var undo store.Undo
	var cmd *cobra.Command
	cmd = a.onStore("undo", "Take back all that the last run did", cobra.NoArgs, func(s stored, ctx context.Context, _ []string) error {
		if undo.KeepGit = options.keepGit; undo.Back < 1 && cmd.Flags().Changed("run") {
			return hint.Errorf("%w: --run=%d names no run", task.ErrInput, undo.Back).Try("count from 1, which is the last run that changed anything")
		}
		return s.undo(ctx, undo, options.yes)
	})
	cmd.Flags().BoolVar(&undo.Force, "force", false, "Also take back your own later work where it overlaps.")
	cmd.Flags().IntVar(&undo.Back, "run", 0, "Take back the `N`th last run that changed anything.")
	return options.addFlags(cmd)
}

func (s stored) undo(ctx context.Context, undo store.Undo, yes bool) error {
	done := s.waiting("reading the workspace")
	plan, err := s.store.PlanUndo(ctx, undo)
	done()
	if errors.Is(err, store.ErrNothingToUndo) && undo.Back <= 1 {
		return hint.Errorf("%w: no run on record has changed this folder", err).
			Try("go to the folder where the run was started, or see iflow checkpoint list")
	} else if err != nil {
		return err
	}
	for _, note := range plan.Notes() {
		s.say("%s", note)
	}
	if plan.Empty() && !plan.Run.Unfinished {
		s.say("%s would change nothing.\n%s", plan.Title(), plan)
		if len(plan.Lost) > 0 {
			return hint.Errorf("nothing was undone: what that run changed cannot be brought back").Try("iflow undo --run %d takes the run before it", max(undo.Back, 1)+1)
		}
		return cmp.Or(plan.Blocked(), plan.Damage())
	}
	s.say("%s will:\n%s", plan.Title(), plan)
	if err := plan.Blocked(); err != nil {
		return err
	}
	return s.carryOut(ctx, plan, yes)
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
		return hint.Errorf("%w: --only cannot be %q", task.ErrInput, options.only).Try("use files or conversation")
	}
	target, err := s.store.Find(name)
	if err != nil {
		return err
	}
	if options.only == "conversation" {
		return s.restoreConversation(target)
	}
	scope := store.Scope{KeepGit: options.keepGit}
	for _, path := range named {
		scope.Paths = append(scope.Paths, paths.From(s.cfg.Dir, path))
	}
	done := s.waiting("reading the workspace")
	plan, err := s.store.Plan(ctx, target, scope)
	done()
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

func (s stored) restoreFiles(ctx context.Context, plan *store.Plan, yes bool) error {
	if plan.Empty() {
		s.say("%sThere is nothing to restore from %s.", plan, plan.Target.Name)
		return plan.Damage()
	}
	s.say("Restoring %s will:\n%s", plan.Target.Name, plan)
	return s.carryOut(ctx, plan, yes)
}

func (s stored) carryOut(ctx context.Context, plan *store.Plan, yes bool) error {
	if !yes {
		if !isTerminal(s.in) {
			return hint.Errorf("%w: nothing was restored, since there is nobody to ask", task.ErrInput).Try("pass --yes")
		}
		if !s.confirm() {
			return errors.New("nothing was restored")
		}
	}
	done := s.waiting("restoring")
	saved, err := s.store.Restore(ctx, plan, store.Note{})
	done()
	if err == nil {
		s.say("Restored. What it replaced is in %s, and iflow undo brings that back.", saved.Name)
	}
	return err
}

// restoreConversation saves it as a new one, so that the later part is not lost.
func (s stored) restoreConversation(target store.Checkpoint) error {
	saved := s.cfg.Project.Conversations()
	messages, err := task.MessagesAt(saved, target)
	if err != nil {
		return err
	}
	if len(messages) == 0 {
		return hint.Errorf("checkpoint %s has no conversation to restore, since it was taken before the first prompt", target.Name).Try("start a new conversation")
	}
	log := saved.New()
	if err := errors.Join(log.Save(messages), log.Close()); err != nil {
		return err
	}
	s.say("iflow --continue takes the conversation up from there.")
	return nil
}
