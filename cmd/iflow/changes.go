package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/host/task/roster"
	"iflow/internal/host/workspace"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/store"
	"iflow/internal/host/workspace/workcopy"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/plain"
)

// waiting is work that waits for the user: in a stage, held from one, or in a copy of the first release.
type waiting struct {
	id, where string
	time      time.Time
	copy      *workcopy.Copy
	work      *stage.Work
	// task is the name of the one that it belongs to, if any. elsewhere is that one's folder, if it is not the working directory.
	task, elsewhere string
}

func listWaiting(cfg *config.Config) (all []waiting, err error) {
	copies, err := workspace.Copies(cfg).List()
	if err != nil {
		return nil, err
	}
	for _, c := range copies {
		all = append(all, waiting{id: c.ID, where: c.Dir(), time: c.Base.Time, copy: c})
	}
	works, err := workspace.Shelf(cfg).List()
	for _, w := range works {
		where := w.Dir
		if held := w.Held.Items(); len(held) > 0 {
			where += fmt.Sprintf("  held: %q", held[0].Name)
			if len(held) > 1 {
				where += fmt.Sprintf(" and %d more", len(held)-1)
			}
		}
		if w.Task != "" {
			where += "  task " + w.Task
		}
		if w.Prompt != "" {
			where += fmt.Sprintf("  %q", plain.Line(w.Prompt, 60))
		}
		all = append(all, waiting{id: w.ID, where: strings.TrimSpace(where), time: w.Time, work: w, task: w.Task})
	}
	slices.SortFunc(all, func(a, b waiting) int { return b.time.Compare(a.time) })
	return all, err
}

// findNamed takes the name of a task too, and returns the settings of the folder that the work is for.
func (a *app) findNamed(cmd *cobra.Command, cfg *config.Config, name string) (*config.Config, waiting, error) {
	entry, err := roster.Of(cfg.Project).Get(name)
	if errors.Is(err, roster.ErrUnknown) {
		w, err := findWaiting(cfg, name)
		return cfg, w, err
	} else if err == nil {
		cfg, err = a.configOf(cmd, cfg, entry.Dir)
	}
	if err != nil {
		return nil, waiting{}, err
	} else if !task.HasCopy(cfg, entry.Copy) {
		return nil, waiting{}, hint.Errorf("the task %s has no copy: it has not started, or that has been discarded", name).Try("see iflow task list")
	}
	w, err := findWaiting(cfg, entry.Copy)
	w.elsewhere = entry.Dir
	return cfg, w, err
}

// findWaiting takes a task's name, or the start of an ID, which may be empty if there is only one.
func findWaiting(cfg *config.Config, id string) (waiting, error) {
	all, err := listWaiting(cfg)
	if err == nil && len(all) == 0 {
		return waiting{}, errors.New("no work is waiting in this project")
	}
	fits := func(w waiting) bool { return strings.HasPrefix(w.id, id) }
	if named := func(w waiting) bool { return id != "" && w.task == id }; slices.ContainsFunc(all, named) {
		fits = named
	}
	switch all = slices.DeleteFunc(all, func(w waiting) bool { return !fits(w) }); {
	case err != nil:
		return waiting{}, err
	case len(all) == 1:
		return all[0], nil
	case len(all) == 0:
		err = fmt.Errorf("no task or waiting work is called %q", id)
	case id == "":
		err = fmt.Errorf("the work of %d runs is waiting", len(all))
	default:
		err = fmt.Errorf("%d IDs begin with %q", len(all), id)
	}
	return waiting{}, hint.Or(err, "name one from iflow changes list")
}

func newChangesCommand(a *app) *cobra.Command {
	list := a.configured("list", "Show the work that waits, newest first", cobra.NoArgs, func(cfg *config.Config, _ []string) error {
		all, err := listWaiting(cfg)
		for _, w := range all {
			a.say("%s  %s  %s", w.id, task.Ago(w.time), w.where)
		}
		return err
	})
	onWaiting := func(use, short string, valid cobra.PositionalArgs, do func(context.Context, *config.Config, waiting, []string) error) (cmd *cobra.Command) {
		return a.configured(use, short, valid, func(cfg *config.Config, args []string) error {
			if len(args) == 0 {
				args = []string{""}
			}
			cfg, w, err := a.findNamed(cmd, cfg, args[0])
			if err != nil {
				return err
			} else if w.copy != nil {
				defer w.copy.Release()
			}
			return do(cmd.Context(), cfg, w, args[1:])
		})
	}
	diff := onWaiting("diff [ID|TASK]", "Show what it would change", cobra.MaximumNArgs(1), func(ctx context.Context, cfg *config.Config, w waiting, _ []string) error {
		if w.copy != nil {
			return w.copy.Diff(ctx, a.diffOutput())
		}
		return workspace.New(workspace.Options{Config: cfg, Notices: task.NewNotices(cfg, a)}).Review(ctx, w.work, a.diffOutput())
	})
	discard := onWaiting("discard [ID|TASK]", "Delete it", cobra.MaximumNArgs(1), func(_ context.Context, _ *config.Config, w waiting, _ []string) error {
		if w.copy != nil {
			return w.copy.Discard()
		}
		return w.work.Discard()
	})

	var options applyOptions
	apply := onWaiting("apply [ID|TASK [PATH...]]", "Bring it into the project", cobra.ArbitraryArgs, func(ctx context.Context, cfg *config.Config, w waiting, named []string) error {
		options.paths = named
		return a.apply(ctx, cfg, w, options)
	})
	apply.Flags().StringVar(&options.branch, "branch", "", "Bring a copy's work as a new branch, and change no file.")
	apply.Flags().BoolVar(&options.markers, "markers", false, "Where you have changed the same lines, write both versions into the file.")
	apply.Flags().BoolVar(&options.force, "force", false, "Overwrite your own changes where they conflict.")
	apply.MarkFlagsMutuallyExclusive("markers", "branch")
	return newGroup("changes", "Review work that has not reached the project", list, diff, apply, discard)
}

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
	case w.copy != nil && chosen:
		return hint.Errorf("%w: paths can only choose among held changes, and %s has none", task.ErrInput, w.id).Try("leave out the paths to apply all of it")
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
	subject := "iflow changes apply " + cmp.Or(w.task, w.id)
	if lands {
		err = t.Bring(ctx, subject, w.work, func(s *stage.Stage, under stage.Landing) error {
			if options.branch != "" {
				return a.branchCopy(ctx, s, options.branch, under)
			} else if isCopy {
				return a.applyCopy(ctx, s, cmp.Or(w.task, w.id), options, under)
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
		return hint.Errorf("nothing was applied: %w", err).
			Try("pass --markers to have both versions of the lines written, --branch NAME to merge with git, or --force to overwrite yours")
	} else if err != nil {
		return err
	}
	for _, path := range done.Merged {
		a.say("Merged %q with your own changes.", path)
	}
	for _, path := range done.Marked {
		a.say("%q has conflict markers, which are yours to resolve.", path)
	}
	switch {
	case done.Commits == 1:
		a.say("Added 1 commit to %s.", done.Branch)
	case done.Commits > 1:
		a.say("Added %d commits to %s.", done.Commits, done.Branch)
	case done.Files == 0 && done.Before:
		a.say("%s has been applied already, and has nothing new. To apply all of it again, pass --force.", name)
	case done.Files == 0:
		a.say("%s has no change to a file that the folder lacks.", name)
	}
	return nil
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
	items := slices.DeleteFunc(held.Items(), func(item stage.Item) bool {
		return len(options.paths) > 0 && !slices.ContainsFunc(options.paths, func(name string) bool { return paths.Within(item.Path(), paths.From(cfg.Dir, name)) })
	})
	if len(items) == 0 {
		return hint.Errorf("%w: no change is held at %q", task.ErrInput, options.paths).Try("iflow changes diff shows those that are")
	}
	conflicts, err := held.Conflicts(ctx, items)
	if err == nil && len(conflicts) > 0 && !options.force {
		err = hint.Errorf("nothing was applied: %q would replace your own version", conflicts[0].Name).Try("name the other paths after the ID, or pass --force")
	}
	if err == nil {
		err = held.Accept(ctx, items)
	}
	if err != nil {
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
