//go:build unix

package tools_test

import (
	"testing"

	"iflow/internal/shared/chat"
)

func TestTuning(t *testing.T) {
	dir := plant(t, files{".gitignore": "git.txt", ".iflowignore": "agent.txt", "git.txt": "x", "agent.txt": "x", "plain.txt": "x"})
	tuned := func(tuning chat.Tuning) project { return openProject(t, chat.Setting{Dir: dir, Tuning: tuning}) }
	search := args{"pattern": "^x$", "names_only": true}
	tuned(chat.Tuning{}).gives("grep_search", search, "plain.txt\n")
	tuned(chat.Tuning{NoGitIgnore: true}).gives("grep_search", search, "git.txt\nplain.txt\n")
	tuned(chat.Tuning{NoAgentIgnore: true}).gives("grep_search", search, "agent.txt\nplain.txt\n")

	p := tuned(chat.Tuning{ShellTimeout: 1})
	p.fails("run_shell_command", args{"command": "sleep 600"}, "timed out", "above 1,")
	p.ok("run_shell_command", args{"command": "sleep 0.05", "timeout_ms": 600_000})
}
