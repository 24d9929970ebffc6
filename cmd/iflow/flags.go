package main

// This file is about the root's flags, which the parser lets through to every command.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
)

// commandName is such as "sandbox run", or "iflow" for the root.
func commandName(cmd *cobra.Command) string { return strings.TrimPrefix(cmd.CommandPath(), "iflow ") }

// heededFlagsOf returns the flags that may have an effect on a command: those that its
// help lists, and those that bear on it less directly.
func heededFlagsOf(cmd *cobra.Command) []string {
	var more []string
	ofSandbox := append(flagNames(sandboxFlags, fileFlags, networkFlags), "extensions") // whose folders are mounted
	// These decide which folders make up the workspace.
	ofFolders := []string{"include-directories", "add-dir", "allow-home", "sandbox", "no-sandbox"}
	switch commandName(cmd) {
	case "task start", "task resume":
		more = []string{"workspace"} // they refuse any but a copy
	case "wrap":
		more = []string{"yolo"} // which asks for what it does anyway
	case "sandbox run", "sandbox explain", "sandbox verify", "sandbox build":
		more = ofSandbox
	case "sandbox status", "sandbox prune":
		more = ofFolders
	case "sandbox remember":
		more = slices.Concat(ofFolders, []string{"sandbox-image", "workspace", "debug"}) // it rehearses a sandbox
	case "doctor", "mcp list":
		more = slices.Concat(ofSandbox, flagNames(toolFlags))
	case "mcp get", "mcp place", "mcp auth", "extensions list":
		more = []string{"extensions", "allowed-mcp-server-names"}
	case "policy list", "policy check":
		more = ofFolders
	case "config get", "config list":
		more = config.SettingFlags()
	case "undo", "checkpoint create", "checkpoint diff", "checkpoint list", "checkpoint prune", "checkpoint restore", "checkpoint verify",
		"changes apply", "changes diff", "changes discard", "changes list":
		more = slices.Concat(ofFolders, []string{"checkpointing", "mount", "reveal"})
	}
	return append(more, sharedFlagsOf(cmd)...)
}

// Scripts for the first release may pass any of its flags to any of its commands.
var (
	releasedFlags = strings.Fields(`add-dir all-files allow-home allow-host allowed-mcp-server-names allowed-tools approval-mode checkpointing
		debug extensions forward-port include-directories model no-sandbox policy proxy reveal sandbox sandbox-image screen-reader
		show-memory-usage skip-trust telemetry telemetry-log-prompts telemetry-otlp-endpoint telemetry-otlp-protocol telemetry-outfile
		telemetry-target workspace yolo`)
	// releasedCommands has the subcommands of each.
	releasedCommands = map[string]string{
		"changes": "apply diff discard list", "checkpoint": "create diff list prune restore", "completion": "bash fish powershell zsh",
		"config": "get list schema set", "extensions": "disable enable install link list uninstall update",
		"mcp": "add add-json auth get list place remove", "policy": "check list", "sandbox": "build explain prune run status verify",
		"trust": "add list remove", "doctor": "", "help": "", "man": "", "undo": "",
	}
)

func wasReleased(command, flag string) bool {
	group, sub, nested := strings.Cut(command, " ")
	subs, known := releasedCommands[group]
	return known && (!nested || slices.Contains(strings.Fields(subs), sub)) && slices.Contains(releasedFlags, flag)
}

// checkFlags refuses a flag that the command would ignore, since the user would count on it.
// Where the first release accepted it, it only warns.
func (a *app) checkFlags(cmd *cobra.Command) error {
	var given []string
	cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			given = append(given, flag.Name)
		}
	})
	name, heeded := commandName(cmd), heededFlagsOf(cmd)
	for _, flag := range given {
		useless := fmt.Sprintf("--%s has no effect on %s", flag, cmd.CommandPath())
		switch {
		case slices.Contains(heeded, flag):
		case wasReleased(name, flag):
			a.warn(useless)
		case name == "wrap":
			return hint.Errorf("%w: --%s is for iflow's own agent", task.ErrInput, flag).Try(afterDashes)
		default:
			return hint.Errorf("%w: %s", task.ErrInput, useless).Try("leave it out")
		}
	}
	return nil
}
