package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"iflow/images"
	"iflow/internal/guest/native"
	"iflow/internal/host/disk"
	"iflow/internal/host/program"
	"iflow/internal/host/project/lease"
	"iflow/internal/host/project/state"
	"iflow/internal/host/remote"
	"iflow/internal/shared/hint"
)

// These are the limits in force, which tests shorten.
var answerLimit, undoLimit, sweepLimit = answerTimeout, undoTimeout, sweepTimeout

// Check says why a provider is not usable here, if so. It pulls and builds nothing.
func (p Provider) Check(ctx context.Context, options Options) error {
	if p.Name == remote.Docker { // as it would be if it were named
		options.Provider = p.Name
	}
	d, err := p.open(ctx, &options)
	if err != nil {
		return err
	}
	switch d := d.(type) {
	case *engine:
		if _, err := d.cli.Within(ctx, answerLimit, "info"); err != nil {
			return hint.Errorf("%w", err).Try("repair the engine until that command works")
		}
	case cluster:
		return d.kubectl.Check(ctx)
	case namespaces:
		return native.Try(ctx, d.self, answerLimit)
	}
	return nil
}

// Prune removes what killed runs have left, project images that have been
// replaced, and the copies of iflow that were made for containers. With all, it
// also removes every image that iflow built and every sandbox's home folder.
// It tells report of each thing that has gone.
func Prune(ctx context.Context, options Options, all bool, report func(string)) (err error) {
	cleared, live := sweep(ctx, &options)
	if cleared > 0 {
		report(fmt.Sprintf("what %d killed runs left", cleared))
	}
	for _, provider := range providers[:2] { // runsc shares Docker's images
		if d, unusable := provider.open(ctx, &options); unusable == nil {
			removed, failure := images.Prune(ctx, d.(*engine).images, all)
			for _, name := range removed {
				report(provider.Name + " image " + name)
			}
			err = errors.Join(err, failure)
		}
	}
	if options.Provider == remote.Kubernetes {
		err = errors.Join(err, prunePods(ctx, &options, report))
	}

	if live > 0 {
		options.warn("%d sandboxes are running, so the folders that they may use are kept", live)
		return err
	}
	folders := []string{options.state().Guests()}
	if all {
		folders = append(folders, options.state().Sandboxes())
	}
	for _, folder := range folders {
		if _, absent := os.Stat(folder); absent == nil {
			if failure := disk.RemoveAll(folder); failure != nil {
				err = errors.Join(err, failure)
			} else {
				report(folder)
			}
		}
	}
	return err
}

// prunePods is for those that a run on some other host has left, since a cluster keeps a pod that has ended.
func prunePods(ctx context.Context, o *Options, report func(string)) error {
	d, err := openKubernetes(ctx, o)
	if err != nil {
		return err
	}
	removed, err := d.(cluster).kubectl.Prune(ctx)
	for _, name := range removed {
		report(name)
	}
	return err
}

// A run notes how to undo itself before it starts anything.
const (
	undoFile    = "undo.json"
	undoVersion = 1
	undoTimeout = 2 * time.Minute
	// sweepTimeout is the time after which a sweep takes up no further run.
	sweepTimeout = 30 * time.Second
)

func recordUndo(dir string, commands [][]string) error {
	if commands == nil {
		return nil
	}
	return state.Save(filepath.Join(dir, undoFile), undoVersion, commands)
}

// undo outlives a cancelled ctx, since Ctrl-C is a usual reason to call it.
func undo(ctx context.Context, o *Options, commands [][]string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoLimit)
	defer cancel()
	for _, command := range commands {
		_ = runInTurn(ctx, o, [][]string{command}) // most often there is nothing to remove
	}
}

// sweep clears what killed runs have left, and counts them and the live ones. Those that it
// has no time for are left to the next sweep.
func sweep(ctx context.Context, o *Options) (cleared, live int) {
	abandoned, live := lease.Abandoned(o.state().Runs())
	began := time.Now()
	for i, run := range abandoned {
		if i > 0 && time.Since(began) > sweepLimit {
			for _, run := range abandoned[i:] {
				run.Leave()
			}
			o.warn("clearing what killed runs have left took more than %v, so the rest is left to the next start\nhint: see whether their engine still works, then run iflow sandbox prune", sweepLimit)
			break
		}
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
		run := func() (string, error) { return program.Program{Argv: command, Env: o.Env}.Within(ctx, undoLimit) }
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
