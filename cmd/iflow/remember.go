package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"iflow/internal/host/sandbox"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
)

func newRememberCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "remember",
		Short:   "Keep --login, --mount, --reveal, --forward-port, --publish and --env for this project",
		Example: "  iflow sandbox remember --reveal .env --forward-port 5432",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := a.sandboxOptions(cmd)
			if err != nil {
				return err
			}
			grants := options.Config.FlagGrants()
			if grants == nil {
				return hint.Errorf("%w: there is nothing to remember", task.ErrInput).Try("add --login, --mount, --reveal, --forward-port, --publish or --env")
			}
			// One that no sandbox can start with would stop every later run.
			if err := sandbox.Rehearse(cmd.Context(), options); err != nil {
				return err
			}
			if err := options.Config.Project.Remember(grants...); err != nil {
				return err
			}
			for _, grant := range grants {
				fmt.Fprintln(a.out, "remembered:", grant.Kind, plain.Text(grant.Name()))
			}
			return nil
		},
	}
}

func newForgetCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "forget [NAME...]",
		Short: "Forget what is remembered for this project: all of it, or what is named",
		RunE: func(cmd *cobra.Command, names []string) error {
			cfg, err := a.load(cmd)
			if err != nil {
				return err
			}
			forgotten, err := cfg.Project.Forget(names...)
			for _, name := range forgotten {
				fmt.Fprintln(a.out, "forgotten:", plain.Text(name))
			}
			for _, name := range names {
				if err == nil && !slices.Contains(forgotten, name) {
					err = hint.Errorf("%w: %q is not remembered", task.ErrInput, name).Try("iflow sandbox explain shows what is")
				}
			}
			return err
		},
	}
}
