package runner

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"iflow/internal/host/program"
	"iflow/internal/host/project/lease"
	"iflow/internal/host/project/state"
)

// A run notes how to undo itself before it starts anything.
const (
	undoFile    = "undo.json"
	undoVersion = 1
	undoTimeout = 2 * time.Minute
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

// runInTurn runs commands that change an engine's state.
func runInTurn(ctx context.Context, o *Options, commands [][]string) error {
	for _, command := range commands {
		run := func() (string, error) { return program.Program{Argv: command, Env: o.Env}.Output(ctx) }
		var err error
		if slices.Contains(command, "device") {
			err = changeDevices(ctx, command[0], run)
		} else {
			_, err = run()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
