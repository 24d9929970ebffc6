package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEachSharedFlagHasOneGroup(t *testing.T) {
	root, grouped := newRootCommand(&app{}), flagNames(flagGroups...)
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(grouped, flag.Name) {
			t.Errorf("--%s is in no group of help.go", flag.Name)
		}
	})
	for _, group := range flagGroups {
		for _, entry := range group.flags {
			name, _, takesValue := strings.Cut(entry, " ")
			if flag := root.Flag(name); flag == nil || takesValue == (flag.Value.Type() == "bool") {
				t.Errorf("%q does not describe a flag", entry)
			}
		}
	}
	if len(slices.Compact(slices.Sorted(slices.Values(grouped)))) != len(grouped) {
		t.Error("a flag is in two groups")
	}
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		for _, name := range heededFlagsOf(cmd) {
			if !slices.Contains(grouped, name) {
				t.Errorf("%s lists --%s, which is in no group", cmd.CommandPath(), name)
			}
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(root)
}

func TestNoReleasedCommandRefusesAReleasedFlag(t *testing.T) {
	released, err := os.ReadFile("testdata/released.txt")
	if err != nil {
		t.Fatal(err)
	}
	var commands, flags []string
	for line := range strings.SplitSeq(string(released), "\n") {
		if name, found := strings.CutPrefix(line, "command iflow "); found {
			commands = append(commands, name)
		} else if rest, found := strings.CutPrefix(line, "flag beneath iflow --"); found {
			flags = append(flags, strings.Fields(rest)[0])
		}
	}
	if len(commands) == 0 || len(flags) == 0 {
		t.Fatalf("the release has the commands %q and the flags %q", commands, flags)
	}
	for _, command := range commands {
		for _, flag := range flags {
			if !wasReleased(command, flag) {
				t.Errorf("iflow %s may refuse --%s", command, flag)
			}
		}
	}
}
