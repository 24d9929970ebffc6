package main

import (
	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/editor"
)

// orEditor adds --acp, which serves an editor in place of the root command's work.
func (a *app) orEditor(root *cobra.Command) {
	var wanted, wantedByOldName bool
	root.Flags().BoolVar(&wanted, "acp", false, "Serve an editor, by the Agent Client Protocol on standard input and output.")
	root.Flags().BoolVar(&wantedByOldName, "experimental-acp", false, "The same as --acp.")
	_ = root.Flags().MarkHidden("experimental-acp") // it exists
	work := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !wanted && !wantedByOldName {
			return work(cmd, args)
		}
		return a.serveEditor(cmd, args)
	}
}

func (a *app) serveEditor(cmd *cobra.Command, args []string) error {
	for _, name := range []string{"prompt", interactiveFlag, "output-format", schemaFlag, "continue", "resume", "list-sessions", "delete-session"} {
		if cmd.Flags().Changed(name) {
			args = append(args, "--"+name)
		}
	}
	if len(args) > 0 {
		return hint.Errorf("%w: --acp cannot go with %q, since the editor chooses the conversation and sends the prompts", task.ErrInput, args[0]).Try("leave it out")
	}
	if a.atTerminal() {
		a.warn("--acp waits for an editor to speak\nhint: press Ctrl+D, and name this command in your editor's settings")
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	return editor.Run(ctx, editor.Options{In: a.in, Out: a.out, Log: a.err, Version: version(),
		Load: func(dir string, warn func(string)) (*config.Config, error) { return readIn(cmd, dir, false, warn) }})
}
