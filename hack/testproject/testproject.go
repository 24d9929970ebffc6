// Package testproject gives the tests of the host's packages a project to work in.
// The sandbox's guest is the test binary itself, whose TestMain must call roles.Play.
package testproject

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"iflow/internal/host/config"
	"iflow/internal/shared/paths"
)

// New returns the options for a trusted project in a fresh home folder, with files
// given as names and contents. Its sandbox needs no engine.
func New(t *testing.T, files map[string]string, environ ...string) config.Options {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("this needs the native sandbox")
	}
	root := paths.Real(t.TempDir())
	dir, absent := filepath.Join(root, "project"), filepath.Join(root, "system.json")
	Write(t, dir, "README.md", "A project.\n")
	for name, content := range files {
		Write(t, dir, name, content)
	}
	return config.Options{Dir: dir, Headless: true, Environ: append([]string{"HOME=" + filepath.Join(root, "home"), "PATH=" + os.Getenv("PATH"),
		"GEMINI_SANDBOX=native", "GEMINI_CLI_TRUST_WORKSPACE=true", "IFLOW_CLI_SYSTEM_SETTINGS_PATH=" + absent, "GEMINI_CLI_SYSTEM_SETTINGS_PATH=" + absent}, environ...)}
}

// Load is [config.Load], which must succeed.
func Load(t *testing.T, opts config.Options) *config.Config {
	t.Helper()
	cfg, err := config.Load(opts)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// Write makes a file, with its folders.
func Write(t *testing.T, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}
