package task

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"iflow/internal/host/config"
	"iflow/internal/host/model"
	"iflow/internal/host/notice"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/session"
	"iflow/internal/host/workspace"
	"iflow/internal/host/workspace/stage"
)

// This file is what a task on a copy needs besides.

// Shared is what the tasks of one batch have in common. Its zero value is ready for use.
type Shared struct {
	// Budget is what their limit on the cost is measured against.
	Budget   session.Budget
	throttle model.Throttle
}

// Vet finds what is wrong with the settings of a task that nobody will watch, before a copy
// is made for it. It reports whether they let the task change anything.
func Vet(ctx context.Context, cfg *config.Config, version string) (changes bool, err error) {
	_, unfit := workspace.Folders(cfg)
	rules, _, broken := cfg.Policy()
	client, err := Connect(cfg, version)
	if err = cmp.Or(cfg.CheckTrust(), unfit, broken, err); err != nil {
		return false, err
	}
	quiet := notice.New(cfg.Redact, func(string) {}) // the task's own run gives the warnings
	if err := sandbox.CheckGate(ctx, sandbox.Options{Config: cfg, Notices: quiet}); err != nil {
		return false, err
	}
	if cfg.Model.MaxCost != nil {
		facts, err := client.Describe(ctx)
		if err = cmp.Or(err, ctx.Err(), checkPrice(cfg, client.Name(), facts)); err != nil {
			return false, err
		}
	}
	return !rules.ReadOnlyWorkspace(), nil
}

// HasCopy reports whether a project still has the copy with some ID.
func HasCopy(cfg *config.Config, id string) bool { return id != "" && workspace.Shelf(cfg).HasCopy(id) }

// DiscardCopy deletes it, if it has.
func DiscardCopy(cfg *config.Config, id string) error {
	if !HasCopy(cfg, id) {
		return nil
	}
	work, err := workspace.Shelf(cfg).Find(id)
	if err != nil {
		return err
	}
	return work.Discard()
}

// TurnToApply waits until no other process is applying work to the project, since each would
// find the files changing under it. The caller must end the turn.
func TurnToApply(ctx context.Context, cfg *config.Config) (end func(), err error) {
	lock := flock.New(cfg.Project.Record("apply.lock"))
	if err = os.MkdirAll(filepath.Dir(lock.Path()), 0o700); err == nil {
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	return func() { lock.Close() }, err
}

// ChangesIn is [stage.Work.Changed] for the copy with some ID.
func ChangesIn(ctx context.Context, cfg *config.Config, id string) (stage.Tally, error) {
	work, err := workspace.Shelf(cfg).Find(id)
	if err != nil {
		return stage.Tally{}, err
	}
	return work.Changed(ctx)
}

// Copy returns the ID of the one that the task works on, if it does.
func (t *Task) Copy() string { return t.workspace.CopyID() }

// findCopy returns the copy to go on with, if any: the one that is named, or else the one in
// which a resumed conversation was held, since its work is there.
func (opts Options) findCopy() (*stage.Work, error) {
	cfg := opts.Config
	if opts.Copy != "" {
		return workspace.Shelf(cfg).Find(opts.Copy)
	}
	if named := cfg.Sandbox.Workspace; opts.Resume == "" || named != config.AutoWorkspace && named != string(workspace.Copy) {
		return nil, nil
	}
	conversation, err := cfg.Project.Conversations().Find(opts.Resume)
	if err != nil {
		return nil, err
	}
	all, err := workspace.Shelf(cfg).List()
	if i := slices.IndexFunc(all, func(w *stage.Work) bool { return w.Copy && w.Conversation == conversation.ID }); i >= 0 {
		return all[i], nil
	}
	return nil, err
}

// introduceCopy tells the model where it is, and the user if they have not asked for that.
func (t *Task) introduceCopy() {
	if t.Copy() == "" {
		return
	}
	t.workspace.LabelCopy(stage.Label{Task: t.opts.Name})
	switch {
	case t.Session == nil:
	case t.opts.copy == nil:
		t.Session.Inform("You are in a private copy of the project, with its dependencies. Nothing that you do here, commits included, " +
			"reaches the user's folder until they apply it, and nothing that they do reaches you.")
	case t.opts.Copy == "" && t.Config().Sandbox.Workspace == config.AutoWorkspace:
		t.notices.Say("this conversation goes on in its copy, " + t.Copy() + "\nhint: pass --workspace=direct or staged to go on in the folder")
	}
}

// abandon closes a task that could not be opened, and deletes the copy that was made for it.
func (t *Task) abandon(cause error) error {
	if id := t.workspace.Close().Copy; t.opts.copy == nil {
		return errors.Join(cause, DiscardCopy(t.opts.Config, id))
	}
	return cause
}
