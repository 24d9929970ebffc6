package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/joho/godotenv"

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
	case dedicated(path) || ourVariable().Match(jsonc.Text(data)):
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

// maxEnvBytes bounds an env file.
const maxEnvBytes = 64 << 10

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// envFile is a file of variables.
type envFile struct {
	path      string
	variables variables
	// refused are the variables in it that only the real environment may set.
	refused []string
	layer   *layer
}

// dedicated reports whether the file is in iflow's or Gemini's folder. Any other
// belongs to the project's own programs, and stays out of the sandbox.
func dedicated(path string) bool {
	return slices.Contains(rules.SettingsFolders, filepath.Base(filepath.Dir(path)))
}

func parseEnvFile(path string, data []byte) (*envFile, error) {
	if len(data) > maxEnvBytes {
		return nil, hint.Errorf("%s is larger than the limit of %d bytes", path, maxEnvBytes).Try("shorten it")
	}
	text := []byte(newlines.Replace(string(jsonc.Text(data))) + "\n")
	parsed, err := godotenv.UnmarshalBytes(text)
	if err != nil {
		// The library's message has no line, and quotes the rest of the file, keys and all.
		return nil, hint.Errorf("%s: line %d, column 1: not NAME=value, or a quote is left open", path, brokenLine(text)).Try("correct or remove the line")
	}
	f := &envFile{path: path, variables: parsed}
	for _, name := range f.variables.names() {
		if hostOnly(name) {
			f.refused = append(f.refused, name)
			delete(f.variables, name)
		}
	}
	f.layer = f.variables.layer(path)
	return f, nil
}

// brokenLine returns the line that begins the first statement that does not parse.
func brokenLine(text []byte) int {
	const longestStatement = 200
	lines := bytes.SplitAfter(text, []byte("\n"))
	start := 0
	for end := 1; end <= min(len(lines), start+longestStatement); end++ {
		if _, err := godotenv.UnmarshalBytes(bytes.Join(lines[start:end], nil)); err == nil {
			start = end
		}
	}
	return start + 1
}
