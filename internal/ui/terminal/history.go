package terminal

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"iflow/internal/host/project/state"
)

const (
	promptsVersion = 1
	maxHistory     = 500
	maxLineBytes   = 16 << 10
)

func (a *app) historyFile(name string) string {
	return filepath.Join(a.cfg.State.Project(a.project), name)
}

func (a *app) prompts() []string {
	lines, _ := state.Load[[]string](a.historyFile("prompt_history.json"), promptsVersion) // then there is none
	return lines
}

// shellCommands reads shell_history, which is a shell's: a command to a line.
func (a *app) shellCommands() []string {
	text, _ := os.ReadFile(a.historyFile("shell_history")) // then there is none
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// record keeps a line for later runs, without model keys.
func (a *app) record(line string) {
	if len(line) > maxLineBytes || strings.HasPrefix(line, "/settings ") {
		return
	}
	latest := func(lines []string, line string) []string {
		return append(lines[max(0, len(lines)+1-maxHistory):], a.cfg.Redact(line))
	}
	var err error
	if command, isShell := strings.CutPrefix(line, "!"); !isShell {
		err = state.Save(a.historyFile("prompt_history.json"), promptsVersion, latest(a.prompts(), line))
	} else if err = os.MkdirAll(a.historyFile(""), 0o700); err == nil {
		err = maybe.WriteFile(a.historyFile("shell_history"), []byte(strings.Join(latest(a.shellCommands(), command), "\n")+"\n"), 0o600)
	}
	if err != nil {
		a.warn("the history is not being saved: " + err.Error())
	}
}
