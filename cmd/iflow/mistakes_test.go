package main

import (
	"strings"
	"testing"
)

func TestOnlyASlipIsTakenForACommand(t *testing.T) {
	t.Setenv("IFLOW_CLI_HOME", t.TempDir())
	for typed, want := range map[string]string{
		"chekpoint list": "checkpoint list", "checkpoints lsit": "checkpoint list", "udno": "undo", "tasks": "task", "confg get modelName": "config get modelName",
		"sandbx run npm test": "sandbox run npm test", "warp claude": "wrap claude", "wrap cluade": "wrap claude",
		"test": "", "hello": "", "docker": "", "change the title": "", "changes list of users": "", "wrap errors": "", "ask me": "", "fix it": "",
	} {
		if got := strings.Join(intendedCommand(strings.Fields(typed)), " "); got != want {
			t.Errorf("iflow %s: got %q, want %q", typed, got, want)
		}
	}
}
