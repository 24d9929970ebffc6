package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
)

// settle makes the sandbox a place to work in. It changes the guest's own
// environment, so that programs are looked up on the PATH that commands get.
func settle(setup link.Setup) error {
	if err := errors.Join(settleProcess(setup), setenv(setup.Env...)); err != nil {
		return err
	}
	path := slices.Concat(setup.PathFirst, filepath.SplitList(os.Getenv("PATH")), setup.Path)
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
		if err := install(file); err != nil {
			return err
		}
	}
	return nil
}

func setenv(entries ...string) error {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("variable %q: %w", name, err)
		}
	}
	return nil
}

func install(file link.File) error {
	home := os.Getenv("HOME")
	if !filepath.IsAbs(home) { // the file would land in the workspace
		return hint.Errorf("HOME in the sandbox is %q, not an absolute path", home).Try("do not set it in SANDBOX_ENV or an env file")
	}
	path := filepath.Join(home, file.Name)
	if err := write(path, file); err != nil {
		return hint.Errorf("the sandbox's home folder cannot be set up: %w", err).Try("iflow sandbox prune --all empties it")
	}
	for _, name := range file.Variables {
		if err := setenv(name + "=" + path); err != nil {
			return err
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
func write(path string, file link.File) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if _, err = draft.Write(file.Content); err == nil && file.Executable {
		err = draft.Chmod(0o700)
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
