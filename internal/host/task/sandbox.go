package task

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/host/egress"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/workspace"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/mounts"
	"iflow/runner"
)

// SandboxStatus is what a sandbox can do at present.
type SandboxStatus struct {
	Provider, Image string
	// Its paths are relative if they lie in the working directory.
	Writable, ReadOnly, Hidden []string
	// WritableOnHost are the host's paths for Writable.
	WritableOnHost              []string
	Hosts, Forwarded, Published []string
	Logins                      []string
	// Open and Closed say that it can reach any host, or none whatever is allowed.
	Open, Closed bool
}

// Sandbox returns the status of the task's, or nil if that is off or has not started.
func (t *Task) Sandbox() *SandboxStatus {
	box := t.box.Load()
	if box == nil || box.Gate() == nil {
		return nil
	}
	return statusOf(box)
}

func statusOf(box *sandbox.Sandbox) *SandboxStatus {
	plan := box.Plan()
	s := &SandboxStatus{Provider: plan.Provider.Name, Image: plan.Image, Open: plan.Network == runner.Open, Closed: plan.Network == runner.Closed}
	for _, m := range plan.View.Mounts {
		switch name := strings.TrimPrefix(m.Destination, plan.Process.Cwd+"/"); {
		case m.Role == mounts.Hidden:
			s.Hidden = append(s.Hidden, name)
		case m.Writable():
			if s.Writable = append(s.Writable, name); filepath.IsAbs(m.Source) {
				s.WritableOnHost = append(s.WritableOnHost, m.Source)
			}
		default:
			s.ReadOnly = append(s.ReadOnly, name)
		}
	}
	lists := map[egress.Kind]*[]string{egress.Public: &s.Hosts, egress.Named: &s.Hosts, egress.Forwarded: &s.Forwarded, egress.Published: &s.Published}
	for _, passage := range box.Gate().Explain() {
		if list := lists[passage.Kind]; list != nil {
			*list = append(*list, passage.Target)
		}
	}
	for _, l := range box.Gate().Logins() {
		s.Logins = append(s.Logins, l.Name)
	}
	s.Open = s.Open || slices.Contains(s.Hosts, "*")
	return s
}

// AllowHost lets a running sandbox reach a host or a preset. Source says who wanted that.
func (t *Task) AllowHost(ctx context.Context, pattern, source string) error {
	return t.box.Load().Gate().Allow(ctx, egress.Entry{Value: pattern, Source: source})
}

// Restart replaces the guest.
func (t *Task) Restart(ctx context.Context) error {
	t.working.Lock()
	defer t.working.Unlock()
	t.restart = true
	return t.start(ctx)
}

// WithFolders returns the task's settings with more workspace folders, for [Task.Reopen].
func (t *Task) WithFolders(dirs []string) (*config.Config, error) {
	if t.workspace.Kind() == workspace.Copy {
		return nil, hint.Errorf("a copy has the folders that it was made with").Try("start again with --add-dir")
	}
	cfg := t.Config().With(func(c *config.Config) {
		for _, dir := range dirs {
			c.Sandbox.IncludeDirs = append(slices.Clip(c.Sandbox.IncludeDirs), paths.From(c.Dir, paths.ExpandHome(strings.TrimSpace(dir), c.UserHome)))
		}
	})
	_, err := workspace.Folders(cfg)
	return cfg, err
}
