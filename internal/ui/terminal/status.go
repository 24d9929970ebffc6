package terminal

import (
	"path/filepath"
	"runtime"

	"iflow/internal/host/project/trust"
	"iflow/internal/host/task"
	"iflow/internal/shared/paths"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

func (a *app) look() screen.Look {
	return screen.Look{Theme: a.ui.Theme, Vim: a.ui.VimMode, Spoken: a.ui.ScreenReader}
}

// refresh brings all that follows from the settings and the run up to date.
func (a *app) refresh() {
	cfg := a.cfg()
	endpoint, _ := cfg.Endpoint() // before the first run's questions there is none
	status := screen.Status{Folder: a.tilde(cfg.Dir), Branch: task.Branch(cfg.Dir), Model: endpoint.Model,
		Untrusted: cfg.Trust.Level != trust.Trusted, Unsandboxed: cfg.Sandbox.Choice.Off}
	if cfg.Dir != cfg.Project.Dir {
		status.Folder = "a copy of " + a.tilde(cfg.Project.Dir)
	}
	var box *task.SandboxStatus
	if t := a.task.Load(); t != nil {
		box, status.ContextFiles = t.Sandbox(), len(t.Memory().Files)
		a.screen.SetContextLeft(t.Session.ContextLeft())
	}
	if box != nil {
		status.Provider, status.Network, status.Exposed = box.Provider, network(box), box.Open
	}
	if a.ui.ShowMemoryUsage {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		status.MemoryBytes = memory.Sys - memory.HeapReleased
	}
	a.files.Store(newFileIndex(cfg, a.ui.RecursiveSearch))
	a.editor.Store(newEditor(cfg, a.ui.Editor, box))
	a.screen.SetLook(a.look())
	a.screen.SetStatus(status)
}

func network(box *task.SandboxStatus) string {
	hosts := len(box.Hosts) + len(box.Forwarded)
	switch {
	case box.Closed, hosts == 0 && !box.Open:
		return "network closed"
	case box.Open:
		return "network open"
	}
	return render.Count(hosts, "host") + " allowed"
}

func (a *app) tilde(path string) string {
	if rel, err := filepath.Rel(a.cfg().Home, path); err == nil && paths.Within(path, a.cfg().Home) {
		return filepath.Join("~", rel)
	}
	return path
}
