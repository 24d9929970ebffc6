// Package workspace is where one task works: which folders those are, what the
// sandbox sees of them, and what is done before and after a change, so that it can
// be reported and taken back. [New] is the place to begin.
//
// Its subpackages are the parts: rules says what a name means, survey lists a
// folder, secrets and gitdir find what to hide and protect, audit finds what was
// planted, stage keeps a sandbox out of the folders, and store has the checkpoints.
package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"iflow/internal/host/config"
	"iflow/internal/host/notice"
	"iflow/internal/host/project"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/audit"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/secrets"
	"iflow/internal/host/workspace/stage"
	"iflow/internal/host/workspace/store"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/hint"
	"iflow/mounts"
)

// TrustHint lifts what an untrusted folder is denied.
const TrustHint = `run "iflow trust add" there, or set GEMINI_CLI_TRUST_WORKSPACE=true`

// Options describe a workspace.
type Options struct {
	Config  *config.Config
	Notices *notice.Board
	// Wanted, if empty, is [Direct].
	Wanted Kind
	// ReadOnly, if set, makes the workspace so, and says what would lift that. Unchanging
	// says the same of one that is thrown away.
	ReadOnly, Unchanging string
	// Attended is set if a person gives the prompts, and can be told that a project cannot be staged.
	Attended bool
	// Resume, if set, is the copy to go on with.
	Resume *stage.Work
	// Rehearse has [Workspace.Mounts] say where a stage would be, and make none.
	Rehearse bool
	// Shelf, if set, has the stage in the place of the project's own.
	Shelf stage.Shelf
	// Busy reports whether any process but the guest may be alive in the sandbox.
	Busy func(context.Context) bool
}

// Workspace is the folders of one task. Its methods are for one goroutine at a time,
// except where they say otherwise.
type Workspace struct {
	Options
	// Folders are real paths, the working directory first. If Unfit is set, no
	// sandbox may have them.
	Folders []string
	Unfit   error
	// Far says that its sandboxes are on another machine.
	Far bool
	// Store has the checkpoints, also if this workspace takes none.
	Store *store.Store

	kind  atomic.Pointer[Kind]
	stage atomic.Pointer[stage.Stage] // nil until a sandbox needs one
	// far is for a sandbox on another machine, and unmirrored is why nothing crosses to that
	// any more. The owner's lock guards both.
	far        []*farFolder
	unmirrored error

	run   string
	first atomic.Pointer[store.Checkpoint]
	step  step
	owner owner

	// before is the folders when the first sandbox started, and after when the last one stopped.
	before, after []*survey.Folder
	audit         atomic.Pointer[audit.Audit] // nil unless a sandbox is running
	sandboxed     atomic.Bool                 // whether one is, also on a stage
	watches       func() []*secrets.Watch
	rootWatch     func() *secrets.Watch // nil without a root
	revealed      []string              // what the stage was last told of
	newSecret     string                // found by the watches, and not yet told

	mu          sync.Mutex
	quarantined []audit.Finding
}

// New touches nothing. The caller must close the workspace.
func New(opts Options) *Workspace {
	w := &Workspace{Options: opts, Store: OpenStore(opts.Config), run: rand.Text(), owner: owner{is: store.ByUser}}
	w.kind.Store(new(cmp.Or(opts.Wanted, Direct)))
	w.Shelf = cmp.Or(opts.Shelf, Shelf(opts.Config))
	w.Folders, w.Unfit = Folders(opts.Config)
	w.Far = isFar(opts.Config)
	return w
}

// Folders returns the real paths of the folders that a configuration names, or
// with an error, its working directory.
func Folders(cfg *config.Config) ([]string, error) {
	// Unsandboxed, the home folder is in reach wherever iflow starts.
	folders, err := mounts.Folders(cfg.Dir, cfg.Sandbox.IncludeDirs, cfg.UserHome, cfg.Flags.AllowHome || cfg.Sandbox.Choice.Off)
	if err != nil {
		return []string{cfg.Dir}, err
	}
	return folders, nil
}

// Mounts looks at the folders as they now are, and says what a sandbox with some
// settings is to see. It makes the stage, if there is to be one.
func (w *Workspace) Mounts(ctx context.Context, cfg *config.Config) (mounts.Request, error) {
	if w.Far && cfg.Sandbox.Workspace == string(Direct) {
		return mounts.Request{}, hint.Errorf("a sandbox on another machine cannot work in your folder directly").Try("pass --workspace=staged, or name a provider on this machine with -s")
	}
	request, err := w.request(ctx, cfg)
	if w.Kind() != Direct && w.Rehearse {
		request.Stage = w.Shelf.Example(w.order())
	} else if w.Kind() != Direct && err == nil {
		err = w.useStage(ctx, request)
		request.Stage = w.Place()
	}
	if request.ReadOnly = w.ReadOnly; cfg.Trust.Level != trust.Trusted && w.Kind() == Direct {
		request.ReadOnlyGit = "the folder is not trusted; pass --workspace=staged, or " + TrustHint
	}
	return request, err
}

func (w *Workspace) request(ctx context.Context, cfg *config.Config) (mounts.Request, error) {
	request := mounts.Request{
		Folders: make([]*survey.Folder, len(w.Folders)), Home: cfg.UserHome,
		Shared: cfg.SandboxVariables.Mounts, Granted: cfg.Granted(project.Mount), Allowed: cfg.Sandbox.AllowedPaths, Addons: cfg.AddonFolders(),
		Hidden: cfg.Sandbox.HiddenPaths, Revealed: cfg.Revealed(), Keys: cfg.KeyFiles, Private: cfg.UserDirs(),
	}
	defer w.Notices.Doing("looking for secrets to hide")()
	var looking errgroup.Group
	looking.Go(func() error {
		request.UserGit = gitdir.UserConfig(ctx, w.Folders)
		return nil
	})
	looking.Go(func() error { return w.addRoot(&request) })
	for i, folder := range w.Folders {
		looking.Go(func() (err error) {
			if request.Folders[i], err = survey.Join(folder); err == nil {
				w.checkIgnoreFiles(ctx, request.Folders[i])
			}
			return err
		})
	}
	err := looking.Wait()
	return request, err
}

// BeforeSandbox notes how things stand before anything runs in a sandbox with the mounts that it has asked for.
// The view is nil if the sandbox is off.
func (w *Workspace) BeforeSandbox(request mounts.Request, view *mounts.View, byMounts bool) error {
	if w.before == nil && view != nil && w.Kind() == Copy {
		w.before = w.surveyAll()
	} else if w.before == nil && view != nil {
		w.before = request.Folders
	}
	w.rootWatch = watchRoot(request, view)
	if w.sandboxed.Store(true); w.Kind() != Direct || view == nil {
		return nil
	}
	w.watches, w.newSecret = watchSecrets(request, view), ""
	options := audit.Options{UserGit: request.UserGit, Variables: w.Config.ObeyedVariables(), ByMounts: byMounts}
	begun, err := audit.Begin(w.Config.State.Project(w.Folders[0]), request.Folders, view.Mounts, options)
	w.audit.Store(begun)
	return err
}

// Audit quarantines what the sandbox has planted in the places that are known.
// It may be called from any goroutine while a sandbox runs.
func (w *Workspace) Audit() {
	if running := w.audit.Load(); running != nil {
		w.found(running.Check())
	}
}

// Accept tells the audit that the host itself has written a path.
func (w *Workspace) Accept(path string) error {
	if running := w.audit.Load(); running != nil {
		return running.Accept(path)
	}
	return nil
}

// AfterSandbox lands what is left in the stage, or searches all of the folders for what was planted.
func (w *Workspace) AfterSandbox() {
	if w.sandboxed.Swap(false) && w.Kind() != Direct && w.Kind() != Copy {
		w.owner.Lock()
		defer w.owner.Unlock()
		w.owner.busy = false
		w.syncOrWarn(context.Background(), stage.Last)
		return
	}
	running := w.audit.Load()
	if running == nil {
		return
	}
	defer w.beforeLastAudit()()
	done := w.Notices.Doing("checking what the sandbox has left")
	findings, after, err := running.Finish()
	done()
	if err != nil {
		w.Notices.Warn("the workspace could not be audited: " + err.Error())
	}
	w.found(findings)
	w.after = after
	w.audit.Store(nil)
}

// FinishKilledRuns does the last duties of the runs that were killed in a project,
// or in a folder above it, and returns what they had planted.
func FinishKilledRuns(p project.Project, warn func(string)) (all []audit.Finding) {
	unlanded, err := stage.Shelf{Dir: p.Stages()}.Recover(context.Background())
	if err != nil {
		warn("an earlier run was killed, and its stage cannot be read: " + err.Error())
	}
	for _, id := range unlanded {
		warn("a run was killed before all of its work had landed\nhint: see iflow changes diff " + id + ", then apply or discard it")
	}
	for dir, below := p.Dir, ""; dir != below; dir, below = filepath.Dir(dir), dir {
		findings, err := audit.Resume(p.State.Project(dir))
		if err != nil {
			warn("an earlier run was killed, and its audit cannot be finished: " + err.Error())
		}
		for _, finding := range findings {
			warn("left by a run that was killed: " + finding.String())
		}
		all = append(all, findings...)
	}
	return all
}

func (w *Workspace) found(findings []audit.Finding) {
	for _, finding := range findings {
		w.Notices.Tell(finding.String())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.quarantined = append(w.quarantined, findings...)
}

// Close takes the last checkpoint and says what has changed. The sandbox must have stopped.
func (w *Workspace) Close() Changes {
	ctx := context.Background()
	w.Store.Closing()
	w.finishStep(ctx)
	w.owner.Lock()
	defer w.owner.Unlock()
	w.owner.closed = true
	defer w.Notices.Doing("comparing and packing the checkpoints")()
	changes := w.changes(ctx)
	w.closeFar()
	w.closeStage(ctx, &changes)
	if err := w.Store.Close(); err != nil {
		w.Notices.Warn("the checkpoints could not be pruned: " + err.Error())
	}
	return changes
}
