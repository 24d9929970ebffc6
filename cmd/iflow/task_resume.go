package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/host/task/roster"
	"iflow/internal/ui/batch"
	"iflow/internal/ui/headless"
	"iflow/internal/ui/terminal"
)

func newResumeCommand(a *app) *cobra.Command {
	var o taskOptions
	cmd := &cobra.Command{Use: "resume NAME", Short: "Go on with a task's conversation, in its copy", Args: promptByFlag(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.resumeTask(cmd, o, args[0]) }}
	o.addFlags(cmd.Flags(), "Work on this prompt, print the answer and exit.")
	cmd.Flags().BoolVar(&o.detach, "detach", false, "Go on in the background.")
	return cmd
}

func (a *app) resumeTask(cmd *cobra.Command, o taskOptions, name string) error {
	flags := cmd.Flags()
	attended := a.atTerminal() && !inCI() && !slices.ContainsFunc([]string{"prompt", "output-format", "check", "detach"}, flags.Changed)
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	if o.detach && !a.job.Detached {
		return a.detach(ctx, "")
	}
	runner, err := o.runner(cmd)
	if err != nil {
		return err
	}
	cfg, claim, err := a.claimAgain(ctx, cmd, name, attended)
	if err != nil {
		return err
	}
	if flags.Changed("check") {
		claim.Check = o.check
	}
	if claim.Copy != "" && !task.HasCopy(cfg, claim.Copy) {
		a.warn("the task's copy has been discarded, so it begins again, in a new copy and a new conversation")
	}
	run, err := runner.Begin(cfg, claim)
	if err != nil {
		return err
	}
	if attended {
		stop() // Ctrl-C is the terminal's
		return a.attendTask(cmd.Context(), run, claim.Prompt)
	}
	ctx, cancel := run.Watch(ctx)
	defer cancel()
	if run.Echo = headless.New(runner.Format, a.out, a.err); a.job.Detached {
		run.Echo = headless.New(headless.Text, a.err, a.err)
	}
	if err = run.Open(ctx); err == nil && a.job.Detached {
		return a.goOnAlone(ctx, run, runner.Format, claim.Entry, o.prompt)
	} else if err == nil {
		err = run.Work(ctx, o.prompt)
	}
	entry, err := run.End(err)
	return cmp.Or(err, error(exitStatus(entry.ExitCode)))
}

// claimAgain takes a task that exists, with the settings that it is to go on under.
func (a *app) claimAgain(ctx context.Context, cmd *cobra.Command, name string, attended bool) (*config.Config, *roster.Claim, error) {
	here, err := read(cmd, true, a.warn)
	if err != nil {
		return nil, nil, err
	}
	tasks := roster.Of(here.Project)
	e, err := tasks.Get(name)
	if err == nil {
		err = restoreFlags(cmd.Flags(), e.Flags)
	}
	if err != nil {
		return nil, nil, err
	}
	cfg, err := readIn(cmd, cmp.Or(e.Dir, here.Dir), !attended, a.warn)
	if err == nil && !attended {
		err = a.vet(ctx, cfg)
	}
	if err != nil {
		return nil, nil, err
	}
	claim, err := tasks.Claim(name)
	if err != nil {
		return nil, nil, err
	} else if claim.New {
		claim.Release()
		return nil, nil, fmt.Errorf("%w: %s has been removed meanwhile", roster.ErrUnknown, name)
	}
	claim.Flags = lastingFlags(cmd, cfg)
	return cfg, claim, nil
}

func (a *app) attendTask(ctx context.Context, run *batch.Run, first string) error {
	if run.Options().Resume != "" { // the model has had it
		first = ""
	}
	ctx, cancel := run.Watch(ctx)
	defer cancel()
	outcome, cause := a.attend(ctx, terminal.Options{Prompt: first, Task: run.Options()})
	_, err := run.EndAttended(outcome, cause)
	return cmp.Or(cause, err)
}

// flagsForOneRun may hold a secret, answer a question, or allow what cannot be undone.
var flagsForOneRun = []string{"env", "proxy", "telemetry-otlp-endpoint", "accept-remote", "allow-push", "allow-force-push"}

// lastingFlags returns the other settings on the command line, for a task's record.
func lastingFlags(cmd *cobra.Command, cfg *config.Config) (lasting []string) {
	cmd.Root().PersistentFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Changed || slices.Contains(flagsForOneRun, f.Name) {
			return
		}
		values := []string{f.Value.String()}
		if list, isList := f.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			if cfg.Redact(value) == value {
				lasting = append(lasting, "--"+f.Name+"="+value)
			}
		}
	})
	return lasting
}

// restoreFlags sets those of a task's record that the command line does not.
func restoreFlags(flags *pflag.FlagSet, lasting []string) error {
	given := map[string]bool{}
	flags.Visit(func(f *pflag.Flag) { given[f.Name] = true })
	for _, pair := range [][2]string{{"yolo", "approval-mode"}, {"sandbox", "no-sandbox"}, {"include-directories", "add-dir"}} {
		if given[pair[0]] || given[pair[1]] {
			given[pair[0]], given[pair[1]] = true, true
		}
	}
	for _, flag := range lasting {
		if name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "="); !given[name] {
			if err := flags.Set(name, value); err != nil {
				return fmt.Errorf("the task was started with %s: %w", flag, err)
			}
		}
	}
	return nil
}
