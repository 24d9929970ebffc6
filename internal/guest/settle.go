package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"iflow/internal/link"
)

// settle makes the sandbox a place to work in. It changes the guest's own
// environment, so that programs are looked up on the PATH that commands get.
func settle(setup link.Setup) error {
	for _, entry := range setup.Env {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("variable %q: %w", name, err)
		}
	}
	path := append(filepath.SplitList(os.Getenv("PATH")), setup.Path...)
	if err := os.Setenv("PATH", strings.Join(path, string(filepath.ListSeparator))); err != nil {
		return err
	}
	if setup.Setting.Sandboxed && lacksLocale(os.Getenv("LANG")) {
		// Otherwise programs fall back to ASCII, and some complain at every start.
		if err := os.Setenv("LC_ALL", "C.UTF-8"); err != nil {
			return err
		}
	}
	for _, file := range setup.Files {
		if err := write(filepath.Join(os.Getenv("HOME"), file.Name), file.Content); err != nil {
			return fmt.Errorf("the sandbox's home folder cannot be set up: %w\nhint: iflow sandbox prune --all empties it", err)
		}
	}
	return nil
}

// lacksLocale reports whether the C library certainly has no data for a locale.
func lacksLocale(name string) bool {
	language, _, _ := strings.Cut(name, ".")
	if runtime.GOOS != "linux" || !strings.Contains(language, "_") {
		return false
	}
	own, _ := filepath.Glob("/usr/lib/locale/" + language + "*")
	_, err := os.Stat("/usr/lib/locale/locale-archive")
	return len(own) == 0 && err != nil
}

// write replaces a file in one step, since other runs share the home folder.
func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
