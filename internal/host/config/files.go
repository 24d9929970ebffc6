package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"iflow/internal/host/config/jsonc"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

// files is what the user's, the system's or a project's files say, weakest first.
type files struct {
	settings []*layer
	env      []*envFile
	// mentioned are the variables that the settings refer to.
	mentioned []string
	// problem is the first file that cannot be used.
	problem error
}

func (f *files) has(l *layer) bool {
	return slices.Contains(f.settings, l) || slices.ContainsFunc(f.env, func(e *envFile) bool { return e.layer == l })
}

// readOwn reads a file of the user or the system. It may be a link to anywhere.
func readOwn(path string) ([]byte, error) {
	path = paths.Real(path)
	return untrusted.ReadFile(filepath.Dir(path), filepath.Base(path), trust.MaxFileBytes)
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func (f *files) addSettings(scope scope, path string, read func(path string) ([]byte, error)) {
	data, err := read(path)
	if absent(err) {
		return
	}
	var l *layer
	if err == nil {
		l, err = parseSettings(scope, path, data)
	}
	if err != nil {
		f.problem = cmp.Or(f.problem, err)
		return
	}
	f.settings = append(f.settings, l)
	f.mentioned = append(f.mentioned, rules.Mentioned(string(jsonc.Text(data)))...)
}

func (f *files) addEnv(path string, read func(path string) ([]byte, error)) {
	data, err := read(path)
	var file *envFile
	if err == nil {
		file, err = parseEnvFile(path, data)
	}
	switch {
	case err == nil:
		f.env = append(f.env, file)
	case absent(err):
	case dedicated(path) || ourVariable.Match(jsonc.Text(data)):
		// A plain .env may be another program's, in any syntax, or a virtualenv.
		f.problem = cmp.Or(f.problem, err)
	}
}

// readFolder reads the settings and env files of the home folder or a project.
func readFolder(scope scope, dir string, read func(path string) ([]byte, error)) *files {
	f := &files{}
	for _, name := range rules.InSettings("settings.json") {
		f.addSettings(scope, filepath.Join(dir, name), read)
	}
	for _, name := range append([]string{rules.EnvFile}, rules.InSettings(rules.EnvFile)...) {
		f.addEnv(filepath.Join(dir, name), read)
	}
	return f
}

// systemPaths returns the system's settings files, Gemini's and then iflow's.
func systemPaths(env variables) []string {
	gemini, iflow := "/etc/gemini-cli", "/etc/iflow-cli"
	switch runtime.GOOS {
	case "darwin":
		gemini, iflow = "/Library/Application Support/GeminiCli", "/Library/Application Support/iFlowCli"
	case "windows":
		gemini, iflow = `C:\ProgramData\gemini-cli`, `C:\ProgramData\iflow-cli`
	}
	return []string{
		cmp.Or(env["GEMINI_CLI_SYSTEM_SETTINGS_PATH"], filepath.Join(gemini, "settings.json")),
		cmp.Or(env["IFLOW_CLI_SYSTEM_SETTINGS_PATH"], filepath.Join(iflow, "settings.json")),
	}
}

// readSystem reads the system's defaults, which the user may override, and its settings.
func readSystem(env variables) (defaults, settings *files) {
	defaults, settings = &files{}, &files{}
	for _, path := range systemPaths(env) {
		defaults.addSettings(ofUser, filepath.Join(filepath.Dir(path), "system-defaults.json"), readOwn)
		settings.addSettings(ofSystem, path, readOwn)
	}
	if path := env.either("CLI_SYSTEM_DEFAULTS_PATH"); path != "" {
		defaults.addSettings(ofUser, path, readOwn)
	}
	return defaults, settings
}

func (f *files) check() error {
	if f.problem != nil {
		return hint.Or(f.problem, fmt.Sprintf("make it a readable, regular file of at most %d bytes; a project's must lie within the project", trust.MaxFileBytes))
	}
	return nil
}
