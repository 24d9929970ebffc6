package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/host/task/roster"
	"iflow/internal/host/workspace"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

type applyOptions struct {
	branch         string
	force, markers bool
	// paths chooses among the changes that are held.
	paths []string
}

// apply is a task of its own, so that it can be undone.
func (a *app) apply(ctx context.Context, cfg *config.Config, w waiting, options applyOptions) error {
	isCopy, chosen := w.copy != nil || w.work.Copy, len(options.paths) > 0
	switch {
	case options.branch != "" && (!isCopy || chosen):
		return hint.Errorf("%w: --branch applies all of the work in a copy, so it cannot take paths or held changes", task.ErrInput).Try("leave out --branch")
	case options.markers && (w.copy != nil || !isCopy || chosen):
		return hint.Errorf("%w: --markers cannot be used with paths, held changes or a copy that an earlier release made", task.ErrInput).Try("leave out --markers")
	case w.copy != nil:
		if err := w.copy.Claim(); err != nil {
			return err
		}
	}
	endTurn, err := task.TurnToApply(ctx, cfg)
	if err != nil {
		return err
	}
	defer endTurn()
	lands := w.work != nil && w.work.Dir != "" && !chosen
	t, err := task.New(ctx, task.Options{Config: cfg, Frontend: a, Staged: lands})
	if err != nil {
		return err
	}
	subject := "iflow changes apply " + w.name()
	if lands {
		err = t.Bring(ctx, subject, w.work, func(s *stage.Stage, under stage.Landing) error {
			if options.branch != "" {
				return a.branchCopy(ctx, s, options.branch, under)
			} else if isCopy {
				return a.applyCopy(ctx, s, w.name(), options, under)
			}
			s.AnyBranch = options.force
			return s.Sync(ctx, stage.Last, under)
		})
	} else {
		err = t.Apply(ctx, subject, func() error {
			if w.copy == nil {
				return a.accept(ctx, cfg, w.work.Held, options)
			} else if options.branch != "" {
				return w.copy.Branch(ctx, options.branch)
			}
			return w.copy.Apply(ctx, a.approveCopy(w.id, options.force))
		})
	}
	switch outcome := t.Close(); {
	case err != nil:
	case options.branch != "" && w.copy != nil:
		a.say("The branch %s has the copy's commits. What was not committed there is not in it.", options.branch)
	case lands && !isCopy:
		return a.finished(w.id, outcome.Changes)
	case w.elsewhere != "":
		a.say("This task works on %q. To take it back, run iflow undo there.", w.elsewhere)
	}
	return err
}

// checkPaths fails if what follows the name of some work is not a path at which a change is held.
func checkPaths(cfg *config.Config, w waiting, named []string) error {
	for _, name := range named {
		if w.work != nil && slices.ContainsFunc(w.work.Held.Items(), heldAt(cfg, name)) {
			continue
		}
		all, _ := listWaiting(cfg) // then no ID is known
		_, err := roster.Of(cfg.Project).Get(name)
		if err == nil || slices.ContainsFunc(all, func(other waiting) bool { return other.id == name }) {
			return hint.Errorf("%w: changes apply takes one task or ID at a time", task.ErrInput).
				Try("run iflow changes apply %s, and then iflow changes apply %s", w.name(), name)
		} else if w.work == nil || len(w.work.Held.Items()) == 0 {
			return hint.Errorf("%w: paths can only choose among held changes, and %s has none", task.ErrInput, w.name()).Try("leave out the paths to apply all of it")
		}
		return hint.Errorf("%w: no change is held at %q", task.ErrInput, name).Try("iflow changes diff %s shows those that are", w.name())
	}
	return nil
}

func heldAt(cfg *config.Config, names ...string) func(stage.Item) bool {
	return func(item stage.Item) bool {
		return slices.ContainsFunc(names, func(name string) bool { return paths.Within(item.Path(), paths.From(cfg.Dir, name)) })
	}
}

func (a *app) branchCopy(ctx context.Context, s *stage.Stage, branch string, under stage.Landing) error {
	uncommitted, err := s.Branch(ctx, branch, under)
	if err == nil && uncommitted > 0 {
		a.say("The branch %s has the copy's commits, and one more for what was not committed there.", branch)
	} else if err == nil {
		a.say("The branch %s has the copy's commits. Nothing was left uncommitted there.", branch)
	}
	return err
}

func (a *app) applyCopy(ctx context.Context, s *stage.Stage, name string, options applyOptions, under stage.Landing) error {
	show := func(plan *store.Plan) { a.showPlan(name, plan) }
	done, err := s.Apply(ctx, stage.Applying{Markers: options.markers, Force: options.force, Show: show}, under)
	if errors.Is(err, stage.ErrConflict) {
		return hint.Errorf("nothing was applied: %w", err).Try("%s", waysPastConflict(options.markers, done.Before))
	} else if err != nil {
		return err
	}
	for _, path := range done.Merged {
		a.say("Merged %q with your own changes.", path)
	}
	for _, path := range done.Marked {
		a.say("%q has conflict markers, which are yours to resolve.", path)
	}
	for _, ref := range done.Refs {
		a.say("Added %q.", ref)
	}
	switch {
	case done.Commits == 1:
		a.say("Added 1 commit to %s.", done.Branch)
	case done.Commits > 1:
		a.say("Added %d commits to %s.", done.Commits, done.Branch)
	case len(done.Refs) > 0 || done.Aside:
	case done.Files == 0 && done.Before:
		a.say("%s has been applied already, and has nothing new. To apply all of it again, pass --force.", name)
	case done.Files == 0:
		a.say("%s has no change to a file that the folder lacks.", name)
	}
	return nil
}

// waysPastConflict leaves out the one that has been tried. After an earlier apply, --force reaches beyond the marked files.
func waysPastConflict(triedMarkers, appliedBefore bool) string {
	ways := "pass --markers to have both versions of the lines written, --branch NAME to merge with git, or --force to overwrite yours"
	if triedMarkers {
		ways = "markers cannot show each of these conflicts; pass --branch NAME to merge with git, or --force to overwrite yours"
	}
	if appliedBefore {
		ways += ", also in the files that were applied before"
	}
	return ways
}

func (a *app) showPlan(name string, plan *store.Plan) {
	a.say("Changes from copy %s:\n%s", name, strings.TrimSuffix(plan.String(), "\n"))
}

// finished leaves what was held for a second command, so that nobody accepts it unawares.
func (a *app) finished(id string, changes workspace.Changes) error {
	if len(changes.Unlanded) > 0 {
		return hint.Errorf("%q is still in the stage", changes.Unlanded[0]).Try("mend what is named above, and run this again")
	} else if changes.Work != "" {
		a.say("The work has landed, but for what is held. See iflow changes diff %s.", id)
		return nil
	}
	a.say("The work has landed.")
	return nil
}

func (a *app) accept(ctx context.Context, cfg *config.Config, held *stage.Held, options applyOptions) error {
	items := slices.DeleteFunc(held.Items(), func(item stage.Item) bool { return len(options.paths) > 0 && !heldAt(cfg, options.paths...)(item) })
	if err := held.Accept(ctx, items, options.force); err != nil {
		return err
	}
	for _, item := range items {
		a.say("Applied %q, which was held since %s.", item.Name, item.Why)
	}
	if slices.ContainsFunc(items, func(item stage.Item) bool { return !item.Replaces }) {
		a.say("An undo does not take back settings or hooks.")
	}
	return nil
}

// approveCopy is for a copy of the first release, which cannot be merged.
func (a *app) approveCopy(id string, force bool) func(*store.Plan) error {
	return func(plan *store.Plan) error {
		a.showPlan(id, plan)
		if !force && slices.ContainsFunc(plan.Changes, func(c store.Change) bool { return c.Conflict }) {
			return hint.Errorf("nothing was applied: the marked files conflict with your own changes").
				Try("pass --branch NAME and merge with git, or --force to overwrite them")
		}
		return nil
	}
}
