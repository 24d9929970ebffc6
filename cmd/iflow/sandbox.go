package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"iflow/internal/host/sandbox"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/plain"
	"iflow/internal/shared/words"
)

func newSandboxCommand(a *app) *cobra.Command {
	group := newGroup("sandbox", "Run commands in the sandbox, look at it and maintain it")
	add := func(use, short string, run func(context.Context, sandbox.Options) error) *cobra.Command {
		command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := a.sandboxOptions(cmd)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return run(ctx, options)
		}}
		group.AddCommand(command)
		return command
	}

	group.AddCommand(newRunCommand(a), newRememberCommand(a), newForgetCommand(a))
	add("status", "Say which providers can be used, and why not the others", a.showStatus)
	add("explain", "Show what the sandbox can read, write and reach, and why", func(ctx context.Context, options sandbox.Options) error {
		return sandbox.Explain(ctx, options, a.out)
	})
	add("build", "Build the project's image, or else the default one", func(ctx context.Context, options sandbox.Options) error {
		image, err := sandbox.Build(ctx, options)
		if err == nil {
			fmt.Fprintln(a.out, image)
		}
		return err
	})

	var asJSON bool
	add("verify", "Start the sandbox and try to break each of its promises", func(ctx context.Context, options sandbox.Options) error {
		return a.verify(ctx, options, asJSON)
	}).Flags().BoolVar(&asJSON, "json", false, "Print JSON in place of a table.")

	var all bool
	add("prune", "Remove replaced images, and what killed runs have left", func(ctx context.Context, options sandbox.Options) error {
		return sandbox.Prune(ctx, options, all, func(what string) { fmt.Fprintln(a.out, "removed", what) })
	}).Flags().BoolVar(&all, "all", false, "Also remove every image that iflow built, every sandbox's home folder, and idle stages.")
	return group
}

func (a *app) sandboxOptions(cmd *cobra.Command) (sandbox.Options, error) {
	cfg, err := a.load(cmd)
	if err != nil {
		return sandbox.Options{}, err
	}
	return sandbox.Options{Config: cfg, Progress: a.err, Notices: task.NewNotices(cfg, a)}, nil
}

func (a *app) showStatus(ctx context.Context, options sandbox.Options) error {
	const width = len("sandbox-exec  ")
	for _, status := range sandbox.Check(ctx, options) {
		text := "usable"
		if status.Problem != nil {
			text = "unusable: " + strings.ReplaceAll(plain.Text(status.Problem.Error()), "\n", "\n"+strings.Repeat(" ", width))
		}
		fmt.Fprintf(a.out, "%-*s%s\n", width, status.Provider, text)
	}
	return ctx.Err()
}

func (a *app) verify(ctx context.Context, options sandbox.Options, asJSON bool) error {
	verification, err := sandbox.Verify(ctx, options)
	if err != nil {
		return err
	}
	if asJSON {
		err = json.NewEncoder(a.out).Encode(verification)
	} else {
		err = verification.WriteTable(a.out)
	}
	if err == nil && !verification.OK {
		return exitStatus(1)
	}
	return err
}

func newRunCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command in the sandbox, with no model",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return hint.Errorf("%w: there is no command", task.ErrInput).Try("write it after --, as in: iflow sandbox run -- npm test")
			}
			return nil
		},
		RunE: a.runCommand,
	}
	command.Flags().SetInterspersed(false)
	return command
}

func (a *app) runCommand(cmd *cobra.Command, argv []string) error {
	cfg, err := read(cmd, true, a.warn)
	if err != nil {
		return err
	}
	starting, stop := interruptible(cmd.Context())
	defer stop()
	t, err := task.Open(starting, task.Options{Config: cfg, Frontend: a, Once: true})
	if err != nil {
		return err
	}
	var status int
	err = t.Exec(starting, words.Join(argv), func(box link.Executor) (err error) {
		status, err = a.attach(cmd.Context(), box, link.Command{Argv: argv})
		return err
	})
	a.report(t.Close())
	return cmp.Or(outputError(err), error(exitStatus(status)))
}
