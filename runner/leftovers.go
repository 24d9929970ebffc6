package runner

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/gofrs/flock"

	"iflow/internal/lease"
	"iflow/internal/program"
	"iflow/internal/state"
)

// A run notes how to undo itself before it starts anything.
const (
	undoFile    = "undo.json"
	undoVersion = 1
	undoTimeout = 30 * time.Second
)

func recordUndo(dir string, commands [][]string) error {
	if commands == nil {
		return nil
	}
	return state.Save(filepath.Join(dir, undoFile), undoVersion, commands)
}

// undo outlives a cancelled ctx, since Ctrl-C is a usual reason to call it.
func undo(ctx context.Context, o *Options, commands [][]string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	for _, command := range commands {
		_ = runInTurn(ctx, o, [][]string{command}) // most often there is nothing to remove
	}
}

// sweep clears what killed runs have left, and counts them and the live ones.
func sweep(ctx context.Context, o *Options) (cleared, live int) {
	abandoned, live := lease.Abandoned(o.state().Runs())
	for _, run := range abandoned {
		commands, err := state.Load[[][]string](filepath.Join(run.Dir, undoFile), undoVersion)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			o.Warn(err.Error())
			run.Leave()
			continue
		}
		undo(ctx, o, commands)
		if run.Release() == nil {
			cleared++
		}
	}
	return cleared, live
}

// runInTurn runs commands that change an engine's configuration. LXD reads and
// writes that whole, so of two changes at once, one is refused or lost.
func runInTurn(ctx context.Context, o *Options, commands [][]string) error {
	if commands == nil {
		return nil
	}
	turn := flock.New(filepath.Join(o.State, "engine.lock"))
	if _, err := turn.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer turn.Close()
	for _, command := range commands {
		_, err := backoff.Retry(ctx, func() (string, error) {
			out, err := program.Program{Argv: command, Env: o.Env}.Output(ctx)
			if err != nil && !strings.Contains(err.Error(), "ETag") && !strings.Contains(err.Error(), "busy") {
				err = backoff.Permanent(err)
			}
			return out, err
		}, backoff.WithMaxElapsedTime(undoTimeout))
		if err != nil {
			return err
		}
	}
	return nil
}
