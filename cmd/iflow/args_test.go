package main

import (
	"cmp"
	"strings"
	"testing"
)

func TestOnlyIflowsOwnArgumentsAreRespelled(t *testing.T) {
	for args, want := range map[string]string{ // nothing stands for no change
		"-s docker -r 2":                           "--sandbox=docker --resume=2",
		"-s dokcer":                                "--sandbox=dokcer",
		"-p x -s other -r name":                    "-p x --sandbox=other --resume=name",
		"-s other sandbox run ls":                  "--sandbox=other sandbox run ls",
		"sandbox run -m x -s native truncate -s 0": "sandbox run -m x --sandbox=native truncate -s 0",
		"sandbox run -s other -- ls":               "sandbox run --sandbox=other -- ls",
		"mcp remove -s user name":                  "mcp remove --scope user name",
		"-d mcp add-json name {} -s user":          "-d mcp add-json name {} --scope user",
		"-s explain":                               "",
		"-r explain":                               "",
		"-p -s docker":                             "",
		"sandbox run truncate -s 0 f":              "",
		"sandbox run -- truncate -s 0 f":           "",
		"sandbox run -s tree":                      "",
		"-s sandbox run mkdir -p a":                "",
		"mcp add name server -s 1 -r 2":            "",
	} {
		if got := strings.Join(respell(newRootCommand(&app{}), strings.Fields(args)), " "); got != cmp.Or(want, args) {
			t.Errorf("%s: got %s", args, got)
		}
	}
}

func TestWordsThatAreNoWrapCommandStayAPrompt(t *testing.T) {
	t.Setenv("IFLOW_CLI_HOME", t.TempDir())
	for args, isCommand := range map[string]bool{
		"wrap the errors": false, "wrap errors": false, "--yolo wrap it in -o json": false, "wrap codex calls": false, "wrap -- the errors": false,
		"wrap": true, "wrap claude": true, "-s docker --max-cost 1 wrap claude -- -p go": true, "wrap -s claude -- -p go": true, "wrap cluade -- -p go": true,
		"wrap --allow-vendor-fetch codex --allow-host a.test": true,
	} {
		a := &app{}
		root := newRootCommand(a)
		if a.keepWrapPrompt(root, strings.Fields(args)); (subcommand(root, "wrap") != nil) != isCommand {
			t.Errorf("%s: want %t", args, isCommand)
		}
	}
}
