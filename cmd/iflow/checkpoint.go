package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"iflow/checkpoint"
	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/host/workspace"
	"iflow/internal/shared/plain"
)

// stored is what a command on checkpoints works with.
type stored struct {
	*app
	cfg   *config.Config
	store *checkpoint.Store
}

// onStore returns a command that needs the project's checkpoints.
func (a *app) onStore(use, short string, check cobra.PositionalArgs, work func(s stored, ctx context.Context, args []string) error) (cmd *cobra.Command) {
	return a.configured(use, short, check, func(cfg *config.Config, args []string) error {
		store := workspace.OpenStore(cfg)
		if warning := store.Unfinished(); warning != "" {
			a.warn(warning)
		}
		return errors.Join(work(stored{a, cfg, store}, cmd.Context(), args), store.Close())
	})
}

func newCheckpointCommand(a *app) *cobra.Command {
	var asJSON bool
	list := a.onStore("list", "Show the checkpoints, newest first", cobra.NoArgs, func(s stored, _ context.Context, _ []string) error {
		list, err := s.store.List()
		switch {
		case err != nil:
		case asJSON:
			err = json.NewEncoder(a.out).Encode(list)
		default:
			_, err = io.WriteString(a.out, task.Listing(s.cfg, list))
		}
		return err
	})
	list.Flags().BoolVar(&asJSON, "json", false, "Print an array of records.")
	return newGroup("checkpoint", "Save, compare and restore the workspace", list, newRestoreCommand(a),
		a.onStore("create [LABEL]", "Save the workspace, and print the checkpoint's name", cobra.ArbitraryArgs, stored.create),
		a.onStore("diff NAME [NAME]", "Show the changes from a checkpoint to another, or to the present", cobra.RangeArgs(1, 2), stored.diff),
		a.onStore("prune", "Drop the checkpoints beyond the limits of age and size", cobra.NoArgs, stored.prune))
}

func (s stored) create(ctx context.Context, label []string) error {
	if err := s.cfg.Project.Claim(); err != nil {
		return err
	}
	c, err := s.store.Create(ctx, checkpoint.Note{Tool: checkpoint.Manual, Subject: strings.Join(label, " ")})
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
	var ends [2]*checkpoint.Checkpoint
	for i, name := range names {
		c, err := s.store.Find(name)
		if err != nil {
			return err
		}
		ends[i] = &c
	}
	return s.store.Diff(ctx, s.diffOutput(), *ends[0], ends[1])
}

func (s stored) prune(ctx context.Context, _ []string) error {
	pruned, err := s.store.Prune(ctx)
	if err == nil {
		s.say("Checkpoints removed: %d. Kept: %d. The store went from %s to %s.", pruned.Removed, pruned.Kept,
			units.HumanSize(float64(pruned.BytesBefore)), units.HumanSize(float64(pruned.BytesAfter)))
	}
	return err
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
