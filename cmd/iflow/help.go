package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
)

// flagGroup is a heading of --help. Each flag is its name, and then what its value is called.
type flagGroup struct {
	title string
	flags []string
}

// The flags that every command accepts, and some of the root's own.
var (
	promptFlags = flagGroup{"The prompt and the answer", []string{"prompt TEXT", "prompt-interactive TEXT", "output-format FORMAT", "output-schema FILE"}}
	resumeFlags = flagGroup{"Conversations", []string{"continue", "resume [WHICH]", "list-sessions", "delete-session WHICH"}}
	modelFlags  = flagGroup{"The model", []string{"model NAME", "reasoning-effort LEVEL", "max-turns N", "max-cost DOLLARS", "append-system-prompt TEXT", "all-files"}}
	toolFlags   = flagGroup{"Tools and approvals", []string{"approval-mode MODE", "yolo", "allowed-tools TOOL", "policy PATH", "extensions NAME", "list-extensions",
		"allowed-mcp-server-names NAME"}}
	sandboxFlags = flagGroup{"The sandbox", []string{"sandbox [PROVIDER]", "no-sandbox", "sandbox-image IMAGE", "env NAME[=VALUE]", "debug"}}
	fileFlags    = flagGroup{"Files", []string{"workspace KIND", "include-directories DIR", "add-dir DIR", "mount FOLDER", "reveal PATTERN", "send PATTERN",
		"confine", "host-caches", "allow-home", "skip-trust", "checkpointing"}}
	networkFlags = flagGroup{"The network and logins", []string{"allow-host HOST", "forward-port PORT", "publish PORT", "proxy URL", "login NAME",
		"allow-push BRANCH", "allow-force-push BRANCH", "accept-remote URL"}}
	screenFlags    = flagGroup{"The terminal", []string{"screen-reader", "show-memory-usage"}}
	telemetryFlags = flagGroup{"Telemetry", []string{"telemetry", "telemetry-target TARGET", "telemetry-otlp-endpoint URL", "telemetry-otlp-protocol NAME",
		"telemetry-outfile FILE", "telemetry-log-prompts"}}

	flagGroups = []flagGroup{promptFlags, resumeFlags, modelFlags, toolFlags, sandboxFlags, fileFlags, networkFlags, screenFlags, telemetryFlags}
)

func flagNames(groups ...flagGroup) (names []string) {
	for _, group := range groups {
		for _, flag := range group.flags {
			name, _, _ := strings.Cut(flag, " ")
			names = append(names, name)
		}
	}
	return names
}

// sharedFlagsOf returns those of the root's flags that a command's help lists.
// [heededFlagsOf] has all that have an effect on it.
func sharedFlagsOf(cmd *cobra.Command) []string {
	ofSandbox := flagNames(sandboxFlags, fileFlags, networkFlags)
	switch commandName(cmd) {
	case "iflow":
		return flagNames(flagGroups...)
	case "task start", "task resume":
		return slices.DeleteFunc(flagNames(flagGroups...), func(name string) bool { return name == "workspace" })
	case "wrap":
		return append(ofSandbox, "max-cost")
	case "sandbox run", "sandbox explain", "sandbox verify":
		return ofSandbox
	case "sandbox status", "sandbox build", "sandbox prune":
		return []string{"sandbox", "sandbox-image", "debug"}
	case "sandbox remember":
		return []string{"login", "mount", "reveal", "forward-port", "publish", "env"}
	case "doctor":
		return []string{"model", "proxy", "sandbox", "no-sandbox", "sandbox-image", "debug"}
	case "mcp list":
		return []string{"extensions", "allowed-mcp-server-names", "sandbox", "no-sandbox", "sandbox-image", "allow-host", "proxy", "skip-trust", "debug"}
	case "mcp auth":
		return []string{"proxy"}
	case "policy list", "policy check":
		return []string{"approval-mode", "yolo", "allowed-tools", "policy", "extensions", "no-sandbox"}
	}
	return nil
}

// printUsage is the part of --help that follows a command's description.
func printUsage(cmd *cobra.Command) error {
	var b strings.Builder
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&b, "\n%s:\n%s\n", title, strings.TrimRight(body, "\n"))
		}
	}
	b.WriteString("Usage:\n")
	if !cmd.HasParent() || !cmd.HasSubCommands() {
		fmt.Fprintf(&b, "  %s\n", cmd.UseLine())
	}
	var commands strings.Builder
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(&commands, "  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
		}
	}
	if commands.Len() > 0 {
		fmt.Fprintf(&b, "  %s COMMAND\n", cmd.CommandPath())
	}
	section("Also called", strings.Join(cmd.Aliases, ", "))
	section("Examples", cmd.Example)
	section("Commands", commands.String())

	width := helpWidth(cmd.OutOrStderr())
	own, shared := pflag.NewFlagSet("", pflag.ContinueOnError), sharedFlagsOf(cmd)
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if cmd.HasParent() || !slices.Contains(shared, flag.Name) {
			own.AddFlag(flag)
		}
	})
	section("Flags", own.FlagUsagesWrapped(width))
	for _, group := range flagGroups {
		listed := pflag.NewFlagSet("", pflag.ContinueOnError)
		listed.SortFlags = false
		for _, entry := range group.flags {
			name, value, _ := strings.Cut(entry, " ")
			if flag := cmd.Flag(name); flag != nil && own.Lookup(name) == nil && slices.Contains(shared, name) {
				listed.AddFlag(&pflag.Flag{Name: name, Shorthand: flag.Shorthand, Usage: flag.Usage, Value: placeholder(value)})
			}
		}
		section(group.title, listed.FlagUsagesWrapped(width))
	}
	if commands.Len() > 0 {
		fmt.Fprintf(&b, "\nRun \"%s COMMAND --help\" for more about a command.\n", cmd.CommandPath())
	}
	_, err := io.WriteString(cmd.OutOrStderr(), b.String())
	return err
}

// helpWidth is 0, which wraps nothing, unless the help goes to a terminal.
func helpWidth(out io.Writer) (width int) {
	if file, isFile := out.(interface{ Fd() uintptr }); isFile {
		width, _, _ = term.GetSize(int(file.Fd()))
	}
	return width
}

// placeholder is a flag's value that is only shown, by its name.
type placeholder string

func (placeholder) String() string   { return "" }
func (placeholder) Set(string) error { return nil }
func (p placeholder) Type() string   { return cmp.Or(string(p), "bool") }
