package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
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

func (w waiting) name() string { return cmp.Or(w.task, w.id) }

func (w waiting) former() bool { return w.work != nil && w.work.Former }

// mark ends its line in the list. Restored returns when files were last undone or restored.
func (w waiting) mark(restored func() time.Time) string {
	switch {
	case w.former():
		return "  (from an earlier folder at this path)"
	case w.work == nil || w.work.Applied.IsZero():
		return ""
	case restored().After(w.work.Applied):
		return "  (applied, but an undo or a restore has followed)"
	}
	return "  (applied)"
}

// checkFolder fails if the work is for an earlier folder at the project's path, unless the user says that the project is the same.
func (w waiting) checkFolder(cfg *config.Config, sameProject bool) error {
	if w.work == nil {
		return nil
	}
	if sameProject {
		w.work.SameProject(cfg.Project.Dir)
	}
	return w.work.CheckFolder()
}

func (w waiting) discard() error {
	if w.copy != nil {
		return w.copy.Discard()
	}
	return w.work.Discard()
}

func lastRestore(cfg *config.Config) (at time.Time) {
	checkpoints := workspace.OpenStore(cfg)
	defer checkpoints.Close()
	list, _ := checkpoints.List() // then none is known
	if i := slices.IndexFunc(list, func(c store.Checkpoint) bool { return c.Tool == store.BeforeRestore }); i >= 0 {
		at = list[i].Time
	}
	return at
}

func formerCopies(cfg *config.Config) []*stage.Work {
	return workspace.Shelf(cfg).Former(cfg.Project.Dir)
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
	for _, w := range append(works, formerCopies(cfg)...) {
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
	} else if !task.HasCopy(cfg, entry.Copy) && !slices.ContainsFunc(formerCopies(cfg), func(w *stage.Work) bool { return w.ID == entry.Copy }) {
		return nil, waiting{}, hint.Errorf("the task %s has no copy: it has not started, or that has been discarded", name).Try("see iflow task list")
	}
	w, err := findWaiting(cfg, entry.Copy)
	w.elsewhere = entry.Dir
	return cfg, w, err
}

// findWaiting takes a task's name, or the start of an ID, which may be empty if there is only one.
// A copy from an earlier folder must be named, since it may be another project's.
func findWaiting(cfg *config.Config, id string) (waiting, error) {
	all, err := listWaiting(cfg)
	if err == nil && len(all) == 0 {
		return waiting{}, errors.New("no work is waiting in this project")
	}
	fits := func(w waiting) bool { return strings.HasPrefix(w.id, id) && (id != "" || !w.former()) }
	if named := func(w waiting) bool { return id != "" && w.task == id }; slices.ContainsFunc(all, named) {
		fits = named
	}
	switch all = slices.DeleteFunc(all, func(w waiting) bool { return !fits(w) }); {
	case err != nil:
		return waiting{}, err
	case len(all) == 1:
		return all[0], nil
	case len(all) == 0 && id == "":
		err = errors.New("only the work of an earlier folder at this path is waiting")
	case len(all) == 0:
		err = fmt.Errorf("no task or waiting work is called %q", id)
	case id == "":
		err = fmt.Errorf("the work of %d runs is waiting", len(all))
	default:
		err = fmt.Errorf("%q fits the work of %d runs", id, len(all))
	}
	return waiting{}, hint.Or(err, "name one from iflow changes list")
}

func newChangesCommand(a *app) *cobra.Command {
	list := a.configured("list", "Show the work that waits, newest first", cobra.NoArgs, func(cfg *config.Config, _ []string) error {
		all, err := listWaiting(cfg)
		restored := sync.OnceValue(func() time.Time { return lastRestore(cfg) })
		for _, w := range all {
			a.say("%s  %s  %s%s", w.id, task.Ago(w.time), w.where, w.mark(restored))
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
	var sameProject bool
	diff := onWaiting("diff [ID|TASK]", "Show what it would change", cobra.MaximumNArgs(1), func(ctx context.Context, cfg *config.Config, w waiting, _ []string) error {
		if err := w.checkFolder(cfg, sameProject); err != nil {
			return err
		} else if w.copy != nil {
			return w.copy.Diff(ctx, a.diffOutput())
		}
		return workspace.New(workspace.Options{Config: cfg, Notices: task.NewNotices(cfg, a)}).Review(ctx, w.work, a.diffOutput())
	})
	discard := onWaiting("discard [ID|TASK]", "Delete it", cobra.MaximumNArgs(1), func(_ context.Context, _ *config.Config, w waiting, _ []string) error {
		err := w.discard()
		if err == nil {
			a.say("Discarded %s.", w.name())
		}
		return err
	})

	var options applyOptions
	apply := onWaiting("apply [ID|TASK [PATH...]]", "Bring it into the project", cobra.ArbitraryArgs, func(ctx context.Context, cfg *config.Config, w waiting, named []string) error {
		if err := w.checkFolder(cfg, sameProject); err != nil {
			return err
		}
		if err := checkPaths(cfg, w, named); err != nil {
			return err
		}
		options.paths = named
		return a.apply(ctx, cfg, w, options)
	})
	apply.Flags().StringVar(&options.branch, "branch", "", "Bring a copy's work as a new branch, and change no file.")
	apply.Flags().BoolVar(&options.markers, "markers", false, "Where you have changed the same lines, write both versions into the file.")
	apply.Flags().BoolVar(&options.force, "force", false, "Overwrite your own changes where they conflict.")
	apply.MarkFlagsMutuallyExclusive("markers", "branch")
	for _, cmd := range []*cobra.Command{diff, apply} {
		cmd.Flags().BoolVar(&sameProject, stage.SameProjectFlag, false, "Take this folder for the one that a copy was made from, after a restore from a backup or a new clone.")
	}
	return newGroup("changes", "Review work that has not reached the project", list, diff, apply, discard)
}
