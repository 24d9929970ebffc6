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

// checkFlags warns of a flag that the command would ignore. It is no error, since scripts and
// aliases pass the same flags to every command. Only wrap refuses one, as it is meant for the agent.
func (a *app) checkFlags(cmd *cobra.Command) error {
	var idle []string
	heeded := heededFlagsOf(cmd)
	cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains(heeded, flag.Name) {
			idle = append(idle, flag.Name)
		}
	})
	for _, flag := range idle {
		if commandName(cmd) == "wrap" {
			return hint.Errorf("%w: --%s is for iflow's own agent", task.ErrInput, flag).Try(afterDashes)
		}
		a.warn(fmt.Sprintf("--%s has no effect on %s", flag, cmd.CommandPath()))
	}
	return nil
}
