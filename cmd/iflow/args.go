package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"

	"iflow/internal/shared/lazy"
	"iflow/runner"
)

var sessionName = lazy.Regexp(`^(latest|\d+|[0-9a-f]{8}[0-9a-f-]*)$`)

// respell puts iflow's own flags in the form that the parser needs. The values of
// -s and -r are optional, so the parser takes one only after "=". It stops where
// the arguments become another program's.
func respell(cmd *cobra.Command, args []string) (spelled []string) {
	for len(args) > 0 && args[0] != "--" && !cmd.DisableFlagParsing {
		arg, rest := args[0], args[1:]
		isFlag, hasNext := strings.HasPrefix(arg, "-"), len(rest) > 0 && !strings.HasPrefix(rest[0], "-")
		switch sub := subcommand(cmd, arg); {
		case sub != nil:
			cmd = sub
		case !isFlag && runsProgram(cmd):
			return append(spelled, args...)
		case arg == "-s" && slices.Contains([]string{"iflow mcp add-json", "iflow mcp remove"}, cmd.CommandPath()):
			arg = "--scope" // as servers' manuals mean it
		case hasNext && (arg == "-s" || arg == "--sandbox") && namesProvider(cmd, rest, spelled):
			arg, rest = "--sandbox="+rest[0], rest[1:]
		case hasNext && (arg == "-r" || arg == "--resume") && (sessionName().MatchString(rest[0]) || hasPrompt(rest, spelled)):
			arg, rest = "--resume="+rest[0], rest[1:]
		case isFlag && len(rest) > 0 && needsValue(cmd, arg):
			spelled, arg, rest = append(spelled, arg), rest[0], rest[1:]
		}
		spelled, args = append(spelled, arg), rest
	}
	return append(spelled, args...)
}

// operands returns the words of respelled arguments that are neither a flag nor its value, up
// to "--", and whether there is one.
func operands(cmd *cobra.Command, args []string) (words []string, dashes bool) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			return words, true
		case !strings.HasPrefix(arg, "-"):
			words = append(words, arg)
		case needsValue(cmd, arg):
			i++
		}
	}
	return words, false
}

func runsProgram(cmd *cobra.Command) bool { return cmd.CommandPath() == "iflow sandbox run" }

func subcommand(cmd *cobra.Command, name string) *cobra.Command {
	for _, sub := range cmd.Commands() {
		if sub.Name() == name || sub.HasAlias(name) {
			return sub
		}
	}
	return nil
}

func needsValue(cmd *cobra.Command, arg string) bool {
	flag := cmd.Flag(strings.TrimPrefix(arg, "--"))
	if len(arg) == 2 {
		flag = cmp.Or(cmd.Flags().ShorthandLookup(arg[1:]), cmd.Root().PersistentFlags().ShorthandLookup(arg[1:]))
	}
	return flag != nil && flag.NoOptDefVal == ""
}

func hasPrompt(rest, before []string) bool {
	if end := slices.Index(rest, "--"); end >= 0 {
		rest = rest[:end]
	}
	return slices.ContainsFunc(slices.Concat(before, rest), func(arg string) bool { return arg == "-p" || strings.HasPrefix(arg, "--prompt") })
}

// namesProvider reports whether the first of the rest is the value of -s: it is or
// resembles a provider, or it can be neither the prompt nor a command.
func namesProvider(cmd *cobra.Command, rest, before []string) bool {
	names := []string{"true", "false", "1", "0", "windows-native"}
	for _, provider := range runner.Providers() {
		names = append(names, provider.Name)
	}
	word, following := strings.ToLower(rest[0]), ""
	if len(rest) > 1 {
		following = rest[1]
	}
	if runsProgram(cmd) {
		return slices.Contains(names, word) || following == "--"
	}
	resembles := func(name string) bool { return levenshtein.Distance(name, word, nil) <= len(name)/3 }
	return subcommand(cmd, word) == nil && (slices.ContainsFunc(names, resembles) || following == "sandbox" || hasPrompt(rest, before))
}
