package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"iflow/internal/shared/paths"
)

// The files of a machine.
const (
	userFile    = "home/.iflow/settings.json"
	projectFile = "project/.iflow/settings.json"
	systemFile  = "system/settings.json"
	trusting    = "GEMINI_CLI_TRUST_WORKSPACE=true"
)

// machine is a folder with a home folder, a project and the system's settings.
type machine struct {
	testing.TB
	root string
}

// newMachine takes names and contents in turn.
func newMachine(t testing.TB, files ...string) machine {
	m := machine{t, paths.Real(t.TempDir())}
	m.write(append(files, "project/README", "")...)
	return m
}

func (m machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

func (m machine) write(files ...string) {
	for i := 0; i < len(files); i += 2 {
		m.must(os.MkdirAll(filepath.Dir(m.path(files[i])), 0o755))
		m.must(os.WriteFile(m.path(files[i]), []byte(files[i+1]), 0o600))
	}
}

// options takes variables and flags, as on a command line.
func (m machine) options(words ...string) Options {
	opts := Options{Dir: m.path("project"), Headless: true, Flags: pflag.NewFlagSet("", pflag.ContinueOnError), Environ: []string{
		"HOME=" + m.path("home"), "IFLOW_CLI_SYSTEM_SETTINGS_PATH=" + m.path(systemFile), "GEMINI_CLI_SYSTEM_SETTINGS_PATH=" + m.path("none/settings.json"),
	}}
	AddFlags(opts.Flags)
	m.must(opts.Flags.Parse(words))
	opts.Environ = append(opts.Environ, opts.Flags.Args()...)
	return opts
}

func (m machine) load(words ...string) *Config {
	m.Helper()
	c, err := Load(m.options(words...))
	m.must(err)
	return c
}

func (m machine) has(c *Config, key, want string) {
	m.Helper()
	got, err := c.Get(key)
	if err != nil || got.Text != want {
		m.Errorf("%s is %q from %s (%v), want %q", key, got.Text, got.Origin, err, want)
	}
}

func (m machine) mentions(text string, parts ...string) {
	m.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			m.Errorf("%q is not in %q", part, text)
		}
	}
}

func (m machine) warns(c *Config, parts ...string) {
	m.Helper()
	m.mentions(strings.Join(c.Warnings, "\n"), parts...)
}
