package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"iflow/hack/testproject"
	"iflow/internal/host/config"
	"iflow/internal/host/notice"
	"iflow/internal/host/workspace/store"
	"iflow/mounts"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// audited returns a workspace as it is when a sandbox has just started.
func audited(t *testing.T, cfg *config.Config, readOnly string) *Workspace {
	t.Helper()
	w := New(Options{Config: cfg, Notices: notice.New(cfg.Redact, func(string) {}), ReadOnly: readOnly})
	request, err := w.Mounts(t.Context(), cfg)
	must(t, err)
	request.Records = cfg.Project.Record("")
	view, err := mounts.Plan(request)
	must(t, err)
	must(t, w.BeforeSandbox(request, view, true))
	return w
}

func TestACallLiesBetweenCheckpointsAndIsAudited(t *testing.T) {
	cfg := testproject.Load(t, testproject.New(t, nil))
	w := audited(t, cfg, "")
	w.Begin(t.Context(), store.Note{Subject: "go"})
	must(t, w.BeforeCall(t.Context(), store.Note{Tool: "run_shell_command"}))
	testproject.Write(t, cfg.Dir, "made", "")
	testproject.Write(t, cfg.Dir, ".gemini/settings.json", "{}")
	w.AfterCall(t.Context())
	if _, err := os.Stat(filepath.Join(cfg.Dir, ".gemini")); err == nil || len(w.Notices.Notes()) != 1 {
		t.Error("the settings were not quarantined with a word to the model")
	}
	w.EndAtClose(store.Note{})
	w.AfterSandbox()
	if changes := w.Close(); !slices.Equal(changes.Files.Added, []string{"made"}) || len(changes.Quarantined) != 1 || changes.Checkpoint == "" {
		t.Errorf("got %+v", changes)
	}
}

func TestAReadOnlyWorkspaceTakesNoCheckpoint(t *testing.T) {
	w := audited(t, testproject.Load(t, testproject.New(t, nil)), "it only looks")
	w.Begin(t.Context(), store.Note{})
	w.End(t.Context(), store.Note{})
	w.AfterSandbox()
	if list, err := w.Store.List(); w.Close().Checkpoint != "" || len(list) != 0 || err != nil {
		t.Errorf("got %+v, %v", list, err)
	}
}

func TestTheHomeFolderIsUnfit(t *testing.T) {
	opts := testproject.New(t, nil)
	t.Setenv("HOME", opts.Dir)
	opts.Environ = append(opts.Environ, "HOME="+opts.Dir)
	cfg := testproject.Load(t, opts)
	if _, err := Folders(cfg); err == nil {
		t.Error("it was accepted")
	}
	if _, err := Folders(cfg.With(func(c *config.Config) { c.Flags.AllowHome = true })); err != nil {
		t.Error(err)
	}
}
