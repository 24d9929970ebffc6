package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"iflow/internal/host/diagnose"
	"iflow/internal/shared/plain"
)

func newDoctorCommand(a *app) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "doctor", Short: "Check the settings, the model, the sandbox and the checkpoints of this project", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			var findings []diagnose.Finding
			options, err := a.sandboxOptions(cmd)
			diagnose.Examine(ctx, options, err, func(f diagnose.Finding) {
				if findings = append(findings, f); !asJSON && ctx.Err() == nil {
					a.showFinding(f)
				}
			})
			if err = ctx.Err(); err == nil && asJSON {
				err = json.NewEncoder(a.out).Encode(findings)
			}
			if err == nil && slices.ContainsFunc(findings, func(f diagnose.Finding) bool { return f.Status == diagnose.Failed }) {
				return exitStatus(1)
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "Print JSON in place of a table.")
	return command
}

func (a *app) showFinding(f diagnose.Finding) {
	lead, text := fmt.Sprintf("%-9s%-14s", f.Status, f.Check), f.Detail
	if f.Remedy != "" {
		text += "\nhint: " + f.Remedy
	}
	fmt.Fprintln(a.out, lead+strings.ReplaceAll(plain.Text(text), "\n", "\n"+strings.Repeat(" ", len(lead))))
}
