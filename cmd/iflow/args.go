package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"

	"iflow/internal/host/wrap"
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

// keepPrompt takes a command away if its name is only the first word of a prompt, as in
// "iflow wrap the errors" or "iflow task list the endpoints": the command cannot take the rest.
func (a *app) keepPrompt(root *cobra.Command, args []string) {
	line := readCommandLine(root, respell(root, args))
	if line.first == nil || slices.ContainsFunc(line.flags, func(flag string) bool { return slices.Contains(noPromptBeside, flag) }) {
		return
	}
	var isPrompt bool
	switch words := line.words; line.first.Name() {
	case "task":
		// A sentence in quotes is meant for the command. As a prompt it would run in the folder itself.
		quoted := line.last != line.first && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, " ") })
		mistyped := line.last == line.first && len(words) == 1 && !strings.Contains(words[0], " ")
		words = append(words, line.passed...)
		isPrompt = len(words) > 0 && !quoted && !mistyped && line.last.ValidateArgs(words) != nil
	case "wrap":
		named := len(words) > 0 && slices.Contains(wrap.Names(ownState()), words[0])
		dashes := line.passed != nil
		if isPrompt = len(words) > 1 || len(words) == 0 && dashes || len(words) == 1 && !named && !dashes; isPrompt && named {
			a.warn(fmt.Sprintf("this is a prompt for iflow's own agent\nhint: to give %s arguments, write them after --", words[0]))
		}
	}
	if isPrompt {
		root.RemoveCommand(line.first)
	}
}

// noPromptBeside are the flags with which other words are no prompt.
var noPromptBeside = []string{"-p", "--prompt", "--from", "-h", "--help"}

// commandLine is respelled arguments, sorted before they are parsed.
type commandLine struct {
	// first and last are the outermost and the innermost command that it names, if any.
	first, last *cobra.Command
	// flags lack their values. words follow the commands, and passed, which is otherwise nil, follows "--".
	flags, words, passed []string
}

func readCommandLine(root *cobra.Command, args []string) commandLine {
	line := commandLine{last: root}
	for i := 0; i < len(args); i++ {
		switch arg, sub := args[i], subcommand(line.last, args[i]); {
		case arg == "--":
			line.passed = args[i+1:]
			return line
		case strings.HasPrefix(arg, "-"):
			name, _, _ := strings.Cut(arg, "=")
			if line.flags = append(line.flags, name); needsValue(line.last, arg) || needsValue(root, arg) {
				i++
			}
		case sub != nil && line.words == nil:
			line.first, line.last = cmp.Or(line.first, sub), sub
		default:
			line.words = append(line.words, arg)
		}
	}
	return line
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
