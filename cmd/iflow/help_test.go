package main

import (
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
