package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/host/workspace"
	"iflow/internal/host/workspace/store"
	"iflow/internal/shared/plain"
)

// stored is what a command on checkpoints works with.
type stored struct {
	*app
	cfg   *config.Config
	store *store.Store
}

// onStore returns a command that needs the project's checkpoints.
func (a *app) onStore(use, short string, check cobra.PositionalArgs, work func(s stored, ctx context.Context, args []string) error) (cmd *cobra.Command) {
	return a.configured(use, short, check, func(cfg *config.Config, args []string) error {
		opened := workspace.OpenStore(cfg)
		if warning := opened.Unfinished(); warning != "" && cmd.Name() != "undo" { // which finishes it
			a.warn(warning)
		}
		return errors.Join(work(stored{a, cfg, opened}, cmd.Context(), args), opened.Close())
	})
}

// waiting shows how far the store is, if it takes a while.
func (s stored) waiting(doing string) (done func()) {
	return task.NewNotices(s.cfg, s.app).Waiting(s.store.Progress(doing))
}

// listingKey follows a list of checkpoints, whose labels could be read as what each has already saved.
// It goes to stderr, since scripts read the list.
const listingKey = `
The newest is first. One that names a tool has the files as they were just before that call.
iflow checkpoint diff NUMBER shows what has changed since, and iflow checkpoint restore NUMBER goes back.
`

func newCheckpointCommand(a *app) *cobra.Command {
	var asJSON bool
	list := a.onStore("list", "Show the checkpoints, newest first", cobra.NoArgs, func(s stored, _ context.Context, _ []string) error {
		list, err := s.store.List()
		switch {
		case err != nil:
		case asJSON:
			err = json.NewEncoder(a.out).Encode(list)
		case len(list) == 0:
			_, err = io.WriteString(a.out, task.Listing(s.cfg, list))
		default:
			_, err = io.WriteString(a.out, task.Listing(s.cfg, list))
			fmt.Fprint(a.err, listingKey)
		}
		return err
	})
	list.Flags().BoolVar(&asJSON, "json", false, "Print an array of records.")
	return newGroup("checkpoint", "Save, compare and restore the workspace", list, newRestoreCommand(a),
		a.onStore("create [LABEL]", "Save the workspace, and print the checkpoint's name", cobra.ArbitraryArgs, stored.create),
		a.onStore("diff NAME [NAME]", "Show the changes from a checkpoint to another, or to the present", cobra.RangeArgs(1, 2), stored.diff),
		a.onStore("verify", "Check the saved data, and mend it from the workspace where possible", cobra.NoArgs, stored.verify),
		a.onStore("prune", "Drop the checkpoints beyond the limits of age and size", cobra.NoArgs, stored.prune))
}

func (s stored) create(ctx context.Context, label []string) error {
	if err := s.cfg.Project.Claim(); err != nil {
		return err
	}
	done := s.waiting("saving a checkpoint")
	c, err := s.store.Create(ctx, store.Note{Tool: store.Manual, Subject: strings.Join(label, " ")})
	done()
	if err != nil {
		return err
	}
	for _, skipped := range c.Skipped {
		s.warn("the checkpoint leaves out " + skipped.String())
	}
	s.say("%s", c.Name)
	return nil
}

func (s stored) diff(ctx context.Context, names []string) error {
	var ends [2]*store.Checkpoint
	for i, name := range names {
		c, err := s.store.Find(name)
		if err != nil {
			return err
		}
		ends[i] = &c
	}
	// The wait ends with the first line, since a pager may take its time over the rest.
	done := sync.OnceFunc(s.waiting("comparing"))
	defer done()
	return s.store.Diff(ctx, announced{s.diffOutput(), done}, *ends[0], ends[1])
}

// announced calls a function before each write.
type announced struct {
	to     io.Writer
	before func()
}

func (w announced) Write(p []byte) (int, error) {
	w.before()
	return w.to.Write(p)
}

func (s stored) prune(ctx context.Context, _ []string) error {
	done := s.waiting("pruning the checkpoints")
	pruned, err := s.store.Prune(ctx)
	done()
	if err == nil {
		s.say("Checkpoints removed: %d. Kept: %d. The store went from %s to %s.", pruned.Removed, pruned.Kept,
			units.HumanSize(float64(pruned.BytesBefore)), units.HumanSize(float64(pruned.BytesAfter)))
	}
	return err
}

func (s stored) verify(ctx context.Context, _ []string) error {
	done := s.waiting("checking the checkpoints")
	verified, err := s.store.Verify(ctx)
	done()
	if err != nil {
		return err
	}
	s.say("Checkpoints checked: %d. Damaged packs: %d. Paths healed from the workspace: %d.", verified.Checkpoints, verified.Damaged, verified.Healed)
	return verified.Err()
}

// diffOutput is exact for a file, and harmless for anything that may end on a terminal.
func (a *app) diffOutput() io.Writer {
	if info, err := a.out.Stat(); err == nil && info.Mode().IsRegular() {
		return a.out
	}
	return plainWriter{a.out}
}

type plainWriter struct{ to io.Writer }

func (w plainWriter) Write(p []byte) (int, error) {
	_, err := fmt.Fprint(w.to, plain.Text(string(p)))
	return len(p), err
}
