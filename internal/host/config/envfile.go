package config

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"iflow/internal/host/config/jsonc"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/hint"
)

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
