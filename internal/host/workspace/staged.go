package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"iflow/internal/host/config"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/secrets"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/store"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/mounts"
)

// This file is the life of a workspace's stage. The sandbox cannot write to the folders, so all
// that changes there is the user's, except during a landing.

// syncInterval is how often changes cross while something runs in the sandbox.
const syncInterval = 200 * time.Millisecond

// Shelf returns the stages of a project.
func Shelf(cfg *config.Config) stage.Shelf { return stage.Shelf{Dir: cfg.Project.Stages()} }

// Kind returns the workspace's. It changes if there can be no stage.
func (w *Workspace) Kind() Kind { return *w.kind.Load() }

// Place returns where the stage is, or the zero value.
func (w *Workspace) Place() stage.Place {
	if s := w.stage.Load(); s != nil {
		return s.Place
	}
	return stage.Place{}
}

// Prepare returns the settings under which the task is to work. They differ if its stage
// cannot be shown at the project's path. Such a stage is made at once, and so is a copy.
func (w *Workspace) Prepare(ctx context.Context) (*config.Config, error) {
	if w.Kind() != Copy && (w.Kind() == Direct || !moves(w.Config.Sandbox.Choice) || w.Unfit != nil) {
		return w.Config, nil
	} else if w.Unfit != nil {
		return nil, w.Unfit
	}
	if _, err := w.Mounts(ctx, w.Config); err != nil || w.Kind() == Direct {
		return w.Config, err
	}
	place := w.Place()
	if w.Kind() == Copy { // its checkpoints are its own, and go with it
		options := storeOptions(moved(w.Config, w.Folders, place.Copy), nil)
		options.History, options.Records = filepath.Join(place.Dir, "history"), filepath.Join(place.Dir, "checkpoints")
		// A linked worktree's .git names the real repository, so the store would not find the copy of that.
		if repo, ok := gitdir.OwnedBy(w.Folders[0]); ok && repo.Linked() && place.Copy(repo.Common) != repo.Common {
			options.Gits = []string{place.Copy(repo.Dir), place.Copy(repo.Common)}
		}
		w.Store = store.New(options)
	}
	if !place.Moved {
		return w.Config, nil
	}
	return moved(w.Config, w.Folders, place.Shown), nil
}

// Original is the reverse of [Workspace.Prepare], for settings that were made from its result.
func (w *Workspace) Original(cfg *config.Config) *config.Config {
	if place := w.Place(); place.Moved {
		return moved(cfg, cfg.Workspace(), place.Original)
	}
	return cfg
}

func moved(cfg *config.Config, folders []string, to func(string) string) *config.Config {
	return cfg.InCopy(to(folders[0])).With(func(cfg *config.Config) {
		cfg.Sandbox.IncludeDirs, cfg.Behind = nil, folders
		for _, folder := range folders[1:] {
			cfg.Sandbox.IncludeDirs = append(cfg.Sandbox.IncludeDirs, to(folder))
		}
	})
}

// useStage makes the stage, or brings it up to date for another sandbox.
func (w *Workspace) useStage(ctx context.Context, request mounts.Request) error {
	revealsMore := !slices.Equal(w.revealed, request.Revealed)
	w.revealed = request.Revealed
	if s := w.stage.Load(); s != nil {
		w.owner.Lock()
		defer w.owner.Unlock()
		if revealsMore && w.Kind() == Copy {
			w.Notices.Tell("a copy takes nothing more from the folder, so a file that was hidden stays blank in it\nhint: pass --reveal when the copy is made")
		} else if revealsMore {
			care, err := w.care(request)
			if err != nil {
				return err
			}
			s.Reveal(care)
		}
		return w.sync(ctx, w.quietMoment())
	}
	care, err := w.care(request)
	if err != nil {
		return err
	}
	if w.Resume != nil {
		s, err := w.Resume.Resume(care)
		w.stage.Store(s)
		return err
	}
	s, err := w.Shelf.Claim(w.order())
	if err != nil {
		return err
	}
	var progress stage.Progress
	done := w.Notices.Waiting(progress.String)
	err = s.Reset(ctx, care, &progress)
	if done(); err != nil {
		s.Abandon()
		return w.doWithout(ctx, err)
	}
	if w.stage.Store(s); w.Kind() != Copy {
		go w.keepInStep()
	}
	return nil
}

func (w *Workspace) order() stage.Order {
	order := stage.Order{Folders: w.Folders, Moved: moves(w.Config.Sandbox.Choice)}
	if w.Kind() == ThrowAway {
		order.Use, order.Kept = stage.ThrowAway, w.Config.State.Sandbox(w.Folders[0])
	} else if w.Kind() == Copy {
		order.Use = stage.Copy
	}
	return order
}

// doWithout follows the failure to make a stage.
func (w *Workspace) doWithout(ctx context.Context, cause error) error {
	switch {
	case !errors.Is(cause, stage.ErrUnfit):
		return cause
	case w.Far:
		return hint.Errorf("%w", cause).Try("start in a subfolder, or name what is large in tools.sandboxHiddenPaths")
	case w.Kind() == ThrowAway:
		w.ReadOnly = w.Unchanging
		w.Notices.Warn(cause.Error() + ", so it is read-only")
	case w.Attended || w.Config.Sandbox.Workspace != config.AutoWorkspace:
		return hint.Errorf("%w", cause).Try("start in a subfolder, name what is large in tools.sandboxHiddenPaths, or pass --workspace=direct")
	default:
		w.Notices.Warn(cause.Error() + ", so the sandbox writes to it directly\nhint: pass --workspace=direct to say so, or --workspace=staged to stop instead")
	}
	w.owner.Lock()
	defer w.owner.Unlock()
	w.kind.Store(new(Direct))
	return w.handTo(ctx, w.idle(ctx))
}

func (w *Workspace) care(request mounts.Request) (care stage.Care, err error) {
	request.Records = w.Config.State.Project(w.Folders[0])
	patterns := patternsOf(request)
	patterns.Keys = request.Keys
	care = stage.Care{Surveyed: request.Folders[0].Taken, UserGit: request.UserGit, Variables: w.Config.ObeyedVariables(),
		Unsaved: w.Store.Unsaved, Restored: w.Store.RestoredAfter, Tell: w.Notices.Tell}
	care.Secrets = func(written *survey.Folder) (names []string) {
		for _, secret := range secrets.Find(written, patterns, nil).Secrets {
			names = append(names, secret.Name)
		}
		return names
	}
	for _, dir := range request.Private { // the stage itself may lie in the workspace
		care.Unseen = append(care.Unseen, paths.Real(dir))
	}
	if wanted := w.Config.Sandbox.Volumes; wanted != nil && *wanted || wanted == nil && runtime.GOOS != "linux" && hasMounts(w.Config.Sandbox.Choice.Provider) && !w.Far {
		for name := range rules.PerSystemFolders {
			care.Unseen = append(care.Unseen, filepath.Join(w.Folders[0], name))
		}
	}
	care.Hidden, err = mounts.Secrets(request)
	return care, err
}

// keepInStep has changes cross while something runs, until the workspace is closed.
func (w *Workspace) keepInStep() {
	const idleShare = 4 // of the time, where every file must be looked at
	for wait := syncInterval; ; {
		time.Sleep(wait)
		w.owner.Lock()
		began, closed := time.Now(), w.owner.closed
		if !closed && w.sandboxed.Load() && (w.owner.running() || w.owner.busy) {
			w.syncOrWarn(context.Background(), stage.Meanwhile)
		}
		w.owner.Unlock()
		if wait = max(syncInterval, min(idleShare*time.Since(began), 5*time.Second)); closed {
			return
		}
	}
}

func (w *Workspace) quietMoment() stage.Moment {
	if w.owner.inStep {
		return stage.Call
	}
	return stage.Resting
}

// sync has changes cross, if there is a stage. The caller holds w.owner.
func (w *Workspace) sync(ctx context.Context, when stage.Moment) error {
	s := w.stage.Load()
	if s == nil {
		return nil
	}
	if when == stage.Meanwhile && !w.owner.inStep {
		when = stage.Resting
	}
	var under stage.Landing
	if w.Kind() != ThrowAway && (!w.saves() || w.first.Load() != nil) {
		under = w.landing(ctx, s, when)
	}
	pulled := w.pull(when)
	return cmp.Or(pulled, s.Sync(ctx, when, under), w.push())
}

// landing puts one between two marks in the checkpoints. Its user holds w.owner.
func (w *Workspace) landing(ctx context.Context, s *stage.Stage, when stage.Moment) stage.Landing {
	return func(land func() error, rebuildable bool) error {
		w.owner.landing = true
		err := w.handTo(ctx, store.ByRun)
		if w.owner.landing = false; err != nil {
			return err
		}
		if when != stage.Meanwhile {
			defer w.Notices.Doing("landing the sandbox's work")()
		}
		err = land()
		if w.owner.is = store.ByUser; w.saves() {
			ctx := context.WithoutCancel(ctx)
			w.owner.unsaved = w.Store.MarkLanding(ctx, rebuildable, func() []string { return s.Landed() })
		}
		return errors.Join(err, w.owner.unsaved)
	}
}

// syncOrWarn is for where nothing can be stopped. The next call meets the same error.
func (w *Workspace) syncOrWarn(ctx context.Context, when stage.Moment) {
	if w.owner.unlanded = w.sync(ctx, when); w.owner.unlanded != nil {
		w.Notices.Tell(w.owner.unlanded.Error())
	}
}

// Refresh gives the sandbox what the user has changed, before a call that only reads.
func (w *Workspace) Refresh(ctx context.Context) error {
	if w.stage.Load() == nil {
		return nil
	}
	w.owner.Lock()
	defer w.owner.Unlock()
	return w.sync(ctx, stage.Call)
}

// Bring has work that a run has left in its stage land, as part of a step. The workspace
// must be a staged one that has no sandbox.
func (w *Workspace) Bring(ctx context.Context, work *stage.Work, bring func(*stage.Stage, stage.Landing) error) error {
	care, err := w.careNow(ctx)
	if err != nil {
		return err
	}
	s, err := work.Resume(care)
	if err != nil {
		return err
	}
	w.owner.Lock()
	defer w.owner.Unlock()
	w.stage.Store(s)
	return bring(s, w.landing(ctx, s, stage.Last))
}

// Review writes how some work differs from the folders, and shows no secret.
func (w *Workspace) Review(ctx context.Context, work *stage.Work, out io.Writer) error {
	care, err := w.careNow(ctx)
	if err != nil {
		return err
	}
	return work.Diff(ctx, care, out)
}

func (w *Workspace) careNow(ctx context.Context) (stage.Care, error) {
	request, err := w.request(ctx, w.Config)
	if err != nil {
		return stage.Care{}, err
	}
	return w.care(request)
}

// closeStage says what has not landed, and leaves the stage for the next run.
func (w *Workspace) closeStage(ctx context.Context, c *Changes) {
	s := w.stage.Load()
	if s == nil {
		return
	}
	var left, unlanded []string
	if w.Kind() != Copy {
		unlanded = s.Unlanded()
	} else {
		c.Copy = s.ID()
	}
	for _, path := range unlanded {
		_, inFolderThatIsNamed := slices.BinarySearch(unlanded, filepath.Dir(path))
		if !inFolderThatIsNamed && paths.WithinAny(path, s.Folders) {
			left = append(left, s.Short(path))
		}
	}
	if w.Kind() == ThrowAway {
		c.Discarded = append(c.Discarded, left...)
	} else {
		c.Refused, c.Unlanded = s.Refused(), append(c.Unlanded, left...)
		c.CannotBeUndone = append(c.CannotBeUndone, s.Settings()...)
	}
	if len(c.Unlanded) > 0 || slices.ContainsFunc(c.Refused, func(r stage.Refused) bool { return r.Held }) {
		c.Work = s.ID()
	}
	err := s.Close(ctx)
	if w.Kind() != Copy { // of which there may be thousands, each ending in turn
		err = errors.Join(err, PruneStages(w.Config, false))
	}
	if err != nil {
		w.Notices.Warn("the stage could not be put away: " + err.Error())
	}
}

// PruneStages is [stage.Shelf.Prune] for every project, since one that is never opened again cannot prune its own.
func PruneStages(cfg *config.Config, all bool) (err error) {
	parent := filepath.Dir(cfg.Project.Stages())
	projects, _ := os.ReadDir(parent) // no folder, no stages
	for _, project := range projects {
		err = errors.Join(err, stage.Shelf{Dir: filepath.Join(parent, project.Name())}.Prune(all))
	}
	return err
}
