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

func TestWordsThatAreNoCommandStayAPrompt(t *testing.T) {
	t.Setenv("IFLOW_CLI_HOME", t.TempDir())
	for line, isPrompt := range map[string]bool{ // _ stands for a space within an argument
		"wrap the errors": true, "wrap errors": true, "--yolo wrap it in -o json": true, "wrap codex calls": true, "wrap -- the errors": true,
		"wrap": false, "wrap claude": false, "-s docker --max-cost 1 wrap claude -- -p go": false, "wrap -s claude -- -p go": false, "wrap cluade -- -p go": false,
		"wrap --allow-vendor-fetch codex --allow-host a.test": false, "wrap claude --": false,

		"task the thing": true, "--yolo -o json task the thing": true, "task list the endpoints": true, "task start the server": true, "-s docker task a b": true, "task the_thing": true,
		"task": false, "task list --json": false, "task list -o json": false, "task logs": false, "task wait a b": false, "task start -p fix it": false, "help task": false, "-p task": false,
		"task lsit": false, "task start --name a --check make": false, "task start --from=file extra": false, "task start --yolo fix_it": false, "task resume job go_on": false,
	} {
		args := strings.Fields(line)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "_", " ")
		}
		a := &app{}
		root := newRootCommand(a)
		commands := len(root.Commands())
		if a.keepPrompt(root, args); (len(root.Commands()) < commands) != isPrompt {
			t.Errorf("iflow %s: want a prompt: %t", line, isPrompt)
		}
	}
}
