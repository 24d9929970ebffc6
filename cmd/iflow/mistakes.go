package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"iflow/internal/host/task"
	"iflow/internal/host/wrap"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
)

// refuseMistyped returns an error if the words of a prompt are a command but for a slip of the hand.
func refuseMistyped(typed []string) error {
	if len(typed) == 0 {
		return nil
	}
	meant := intendedCommand(typed)
	if meant == nil {
		return nil
	}
	return hint.Errorf("%w: %q is not a command", task.ErrInput, strings.Join(typed, " ")).
		Try("did you mean iflow %s? To send these words to the model, write them in quotes after -i", words.Join(meant))
}

// intendedCommand returns the words with their slips mended, or nil if that makes no whole command.
func intendedCommand(typed []string) []string {
	cmd, rest := newRootCommand(&app{}), typed // the running tree may have lost a command to the prompt
	var meant []string
	for len(rest) > 0 && cmd.HasSubCommands() {
		name := words.Meant(rest[0], commandNames(cmd))
		if name == "" {
			return nil
		}
		cmd, meant, rest = subcommand(cmd, name), append(meant, name), rest[1:]
	}
	if cmd.Name() == "wrap" && len(rest) > 0 {
		agent := words.Meant(rest[0], wrap.Names(ownState()))
		if agent == "" || len(rest) > 1 {
			return nil
		}
		rest = []string{agent}
	}
	if meant = append(meant, rest...); cmd.ValidateArgs(rest) != nil || slices.Equal(meant, typed) {
		return nil
	}
	return meant
}

func commandNames(cmd *cobra.Command) (names []string) {
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return names
}

// explainArguments has each command beneath cmd answer the wrong number of arguments with its right form.
func explainArguments(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		explainArguments(sub)
		if check := sub.Args; check != nil {
			sub.Args = func(cmd *cobra.Command, args []string) error {
				if err := check(cmd, args); err == nil || errors.Is(err, task.ErrInput) { // which has words and an exit code of its own
					return err
				}
				return wrongArguments(cmd, args, check)
			}
		}
	}
}

func wrongArguments(cmd *cobra.Command, args []string, check cobra.PositionalArgs) error {
	name := strings.TrimPrefix(cmd.CommandPath(), "iflow ")
	if names := commandNames(cmd); len(names) > 0 && len(args) > 0 && check(cmd, args[:1]) != nil {
		unknown := hint.Errorf("%s has no command %q", name, args[0])
		if meant := words.Meant(args[0], names); meant != "" {
			return unknown.Try("did you mean %s %s?", cmd.CommandPath(), meant)
		}
		return unknown.Try("its commands are %s", strings.Join(names, ", "))
	}
	cause := hint.Errorf("%s needs more arguments", name)
	for taken := range args {
		if check(cmd, args[:taken]) == nil {
			cause = hint.Errorf("%s cannot take %q", name, strings.Join(args[taken:], " "))
		}
	}
	return cause.Try("write it as: %s %s", cmd.Parent().CommandPath(), cmd.Use)
}
