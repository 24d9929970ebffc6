package main

import (
	"fmt"
	"runtime/debug"
	"strings"

	mango "github.com/muesli/mango-cobra"
	"github.com/muesli/roff"
	"github.com/spf13/cobra"
)

// version is what the Go command has made of the checkout's tags.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}

// commit is unknown in a build outside a git checkout.
func commit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%.12s", setting.Value)
			}
		}
	}
	return "unknown"
}

func newManCommand(a *app) *cobra.Command {
	return &cobra.Command{Use: "man", Short: "Print the manual page", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			page, err := mango.NewManPage(1, cmd.Root())
			if err == nil {
				page.WithLongDescription(strings.ReplaceAll(cmd.Root().Long, "\n", " ")) // each line would be a paragraph
				_, err = fmt.Fprintln(a.out, page.Build(roff.NewDocument()))
			}
			return err
		}}
}
