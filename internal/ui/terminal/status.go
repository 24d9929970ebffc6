package terminal

import (
	"path/filepath"
	"runtime"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/host/egress"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
	"iflow/runner"
)

func lookOf(cfg *config.Config) screen.Look {
	return screen.Look{Theme: cfg.UI.Theme, Vim: cfg.UI.VimMode, Spoken: cfg.UI.ScreenReader}
}

// refresh brings all that follows from the settings and the run up to date.
func (a *app) refresh() {
	cfg := a.cfg
	endpoint, _ := cfg.Endpoint() // before the first run's questions there is none
	status := screen.Status{Folder: a.tilde(cfg.Dir), Branch: branch(cfg.Dir), Model: endpoint.Model,
		Untrusted: cfg.Trust.Level != trust.Trusted, Unsandboxed: cfg.Sandbox.Choice.Off}
	if cfg.Dir != a.project {
		status.Folder = "a copy of " + a.tilde(a.project)
	}
	var box *sandbox.Box
	if r := a.run.Load(); r != nil {
		box, status.ContextFiles = r.Box(), len(r.Memory().Files)
		a.screen.SetContextLeft(r.Session.ContextLeft())
	}
	if box != nil && box.Gate() != nil {
		status.Provider = box.Plan().Provider.Name
		status.Network, status.Exposed = network(box)
	}
	if cfg.UI.ShowMemoryUsage {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		status.MemoryBytes = memory.Sys - memory.HeapReleased
	}
	a.files.Store(newFileIndex(cfg))
	a.editor.Store(newEditor(cfg, box))
	a.screen.SetLook(lookOf(cfg))
	a.screen.SetStatus(status)
}

func network(box *sandbox.Box) (state string, open bool) {
	hosts := 0
	open = box.Plan().Network == runner.Open
	for _, passage := range box.Gate().Explain() {
		open = open || passage.Target == "*"
		if passage.Kind != egress.Published && passage.Kind != egress.Upstream {
			hosts++
		}
	}
	switch {
	case box.Plan().Network == runner.Closed, hosts == 0 && !open:
		return "network closed", false
	case open:
		return "network open", true
	}
	return render.Count(hosts, "host") + " allowed", false
}

// branch runs no git, since the workspace could configure that.
func branch(dir string) string {
	_, repo, found := gitdir.Enclosing(filepath.Join(dir, ".git"))
	if !found {
		return ""
	}
	head, _ := untrusted.ReadFile(repo.Dir, "HEAD", 1<<10) // then there is none to show
	name, onBranch := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
	if !onBranch {
		return name[:min(len(name), 7)]
	}
	return name
}

func (a *app) tilde(path string) string {
	if rel, err := filepath.Rel(a.cfg.Home, path); err == nil && paths.Within(path, a.cfg.Home) {
		return filepath.Join("~", rel)
	}
	return path
}
