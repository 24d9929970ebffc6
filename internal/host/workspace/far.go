package workspace

// This file is about a sandbox on another machine, which has a mirror of the stage. Its changes
// are pulled into the stage before that is synced with the folders, and the user's are pushed after.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/outbound"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/mirror"
	"iflow/mounts"
)

// errLost is [link.ErrClosed], in words for the user and the model.
var errLost = fmt.Errorf("what the sandbox has changed since its last landing is lost, since %w", link.ErrClosed)

// farFolder is one of the stage's. It outlasts a sandbox, so that what has once stayed here still does.
type farFolder struct {
	*mirror.Folder
	filter *outbound.Filter
	mirror *mirror.Mirror // nil without a sandbox
}

// Mirror fills the folders of a sandbox on another machine, and keeps them in step until
// [Workspace.Unmirror]. Excludes is the user's own ignore file.
func (w *Workspace) Mirror(ctx context.Context, connect func(ctx context.Context, dir string) (io.ReadWriter, error), excludes []byte) error {
	s := w.stage.Load()
	if s == nil { // it is only being tried
		return nil
	}
	if err := s.Ready(); err != nil {
		return err
	}
	w.owner.Lock()
	defer w.owner.Unlock()
	for i, folder := range s.Folders {
		if i == len(w.far) {
			f, err := w.openFar(s, folder, excludes)
			if err != nil {
				return err
			}
			w.far = append(w.far, f)
		}
		conn, err := connect(ctx, mounts.Inside(folder))
		if err != nil {
			return err
		}
		w.far[i].mirror = mirror.New(conn, w.far[i].Folder)
	}
	defer w.Notices.Doing("sending the workspace")()
	return w.push()
}

func (w *Workspace) openFar(s *stage.Stage, folder string, excludes []byte) (*farFolder, error) {
	filter, err := outbound.Open(folder, string(excludes), w.Config.Sent())
	if err != nil {
		return nil, err
	}
	end, err := mirror.Open(s.Copy(folder))
	if err != nil {
		filter.Close()
		return nil, err
	}
	end.Stays = filter.Stays
	return &farFolder{Folder: end, filter: filter}, nil
}

// Unsent returns the paths that have stayed on this machine.
func (w *Workspace) Unsent() (names []string) {
	w.owner.Lock()
	defer w.owner.Unlock()
	for i, f := range w.far {
		for _, name := range f.Left() {
			names = append(names, w.stage.Load().Short(filepath.Join(w.Place().Folders[i], name)))
		}
	}
	return names
}

// Unmirror brings the last changes of a sandbox that is about to be stopped.
func (w *Workspace) Unmirror() {
	w.owner.Lock()
	defer w.owner.Unlock()
	if err := w.pull(stage.Last); err != nil && !errors.Is(err, errLost) { // what a call has done was pulled at its end
		w.Notices.Warn(err.Error())
	}
	w.unmirrored = nil
	for _, f := range w.far {
		f.mirror = nil
	}
}

func (w *Workspace) closeFar() {
	for _, f := range w.far {
		f.Close()
		f.filter.Close()
	}
}

// batchDivisor gives a batch its part of the free disk. It is there three times: as it came,
// in the stage and in the folder.
const batchDivisor = 4

// pull and push need w.owner held.
func (w *Workspace) pull(when stage.Moment) error {
	return w.eachMirror(func(f *farFolder) ([]string, error) {
		if w.ReadOnly != "" {
			return nil, nil
		}
		spool := w.Place().Dir
		pulled, err := f.mirror.Pull(mirror.Terms{Unwanted: f.filter.Unwanted, EveryFile: when >= stage.StepEnd, Spool: spool, Room: disk.Free(spool) / batchDivisor})
		for _, name := range pulled.Clashes[:min(len(pulled.Clashes), 20)] {
			w.Notices.Tell(fmt.Sprintf("git ignores %q, so yours was not sent, and the one that the sandbox has made stays there\nhint: to have it cross, pass --send PATH", name))
		}
		return pulled.Problems, err
	})
}

func (w *Workspace) push() error {
	return w.eachMirror(func(f *farFolder) ([]string, error) {
		defer f.filter.Forget()
		return f.mirror.Push()
	})
}

// eachMirror goes on failing after a failure, so that no call runs whose work could not land.
func (w *Workspace) eachMirror(exchange func(*farFolder) (problems []string, err error)) error {
	for _, f := range w.far {
		if f.mirror == nil || w.unmirrored != nil {
			continue
		}
		problems, err := exchange(f)
		for _, problem := range problems[:min(len(problems), 20)] {
			w.Notices.Tell("a change could not cross between the machines: " + problem)
		}
		if errors.Is(err, mirror.ErrLost) {
			w.unmirrored = errLost
		} else if err != nil {
			w.unmirrored = hint.Errorf("%w: %w", stage.ErrStopped, err).Try("make room on the disk, or have the agent keep what is large in /tmp")
		}
	}
	return w.unmirrored
}
