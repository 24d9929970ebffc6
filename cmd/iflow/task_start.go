package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/host/task/roster"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
	"iflow/internal/ui/batch"
	"iflow/internal/ui/headless"
)

// taskOptions are the flags of the commands that work on tasks.
type taskOptions struct {
	promptOptions
	name, check string
	from, shard string
	parallel    int
	detach      bool
}

func (o *taskOptions) addFlags(flags *pflag.FlagSet, prompt string) {
	flags.StringVarP(&o.prompt, "prompt", "p", "", prompt)
	flags.StringVarP(&o.format, "output-format", "o", "text", "The form of the log and of the answer: text, json or stream-json.")
	flags.StringVar(&o.check, "check", "", "Run this `command` in the sandbox at the end, and mark the task passed or failed.")
}

func (o *taskOptions) runner(cmd *cobra.Command) (*batch.Runner, error) {
	if kind, _ := cmd.Flags().GetString("workspace"); kind != "" && kind != "copy" { // it is our own
		return nil, hint.Errorf("%w: --workspace cannot be changed for a task, which always works on a copy", task.ErrInput).Try("leave out --workspace")
	}
	format, err := headless.ParseFormat(o.format)
	return &batch.Runner{Version: version(), Format: format, Classify: classify}, err
}

// promptByFlag is [cobra.ExactArgs] for a command where a word too many is likely to be its prompt.
func promptByFlag(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > count {
			return hint.Errorf("%w: %s cannot take %.60q", task.ErrInput, cmd.CommandPath(), args[count]).Try("pass a prompt with -p, in quotes")
		}
		return cobra.ExactArgs(count)(cmd, args)
	}
}

func newStartCommand(a *app) *cobra.Command {
	var o taskOptions
	cmd := &cobra.Command{
		Use: "start [flags] (-p PROMPT | --from FILE)", Short: "Start a task in the background, or run a file of them", Args: promptByFlag(0),
		Example: `  iflow task start --yolo --name lint -p "fix what the linter finds"
  iflow task start --yolo --from tasks.jsonl --parallel 10 --check "npm test"`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			switch flags := cmd.Flags(); {
			case flags.Changed("from"):
				return a.runBatch(ctx, cmd, o)
			case flags.Changed("parallel") || flags.Changed("shard"):
				return hint.Errorf("%w: --parallel and --shard are for a file of tasks", task.ErrInput).Try("name it with --from")
			case a.job.Detached:
				return a.startTask(ctx, cmd, o)
			}
			prompt, err := readPrompt(ctx, o.prompt, a.in, a.warn)
			if err != nil {
				return err
			}
			return a.detach(ctx, prompt)
		},
	}
	flags := cmd.Flags()
	o.addFlags(flags, "What the task is to do.")
	flags.StringVar(&o.name, "name", "", "What to call it. Otherwise a name is made from the prompt.")
	flags.StringVar(&o.from, "from", "", "Run the tasks in this `file` of JSON Lines, or in standard input for -, and wait for them.")
	flags.IntVar(&o.parallel, "parallel", 4, "How many tasks of the file run at once.")
	flags.StringVar(&o.shard, "shard", "", "Run only one part of the file: `I/N` is every Nth task, from the Ith, counted from 0.")
	cmd.MarkFlagsMutuallyExclusive("from", "prompt")
	cmd.MarkFlagsMutuallyExclusive("from", "name")
	return cmd
}

// startTask is the work of the detached process. Its parent returns once the copy is made.
func (a *app) startTask(ctx context.Context, cmd *cobra.Command, o taskOptions) error {
	runner, err := o.runner(cmd)
	if err != nil {
		return err
	}
	cfg, err := read(cmd, true, a.warn)
	if err == nil {
		err = a.vet(ctx, cfg)
	}
	if err != nil {
		return err
	}
	prompt := cfg.Redact(a.job.Prompt)
	claim, err := roster.Of(cfg.Project).Claim(cmp.Or(o.name, nameFor(prompt)))
	if err == nil && !claim.New {
		claim.Release()
	}
	if errors.Is(err, roster.ErrRunning) || err == nil && !claim.New {
		return hint.Errorf("%w: there is a task called %s already", task.ErrInput, o.name).
			Try("choose another name, go on with iflow task resume %s, or delete it with iflow task remove %[1]s", o.name)
	} else if err != nil {
		return err
	}
	claim.Prompt, claim.Check, claim.Flags = prompt, o.check, lastingFlags(cmd, cfg)
	run, err := runner.Begin(cfg, claim)
	if err != nil {
		return err
	}
	ctx, cancel := run.Watch(ctx)
	defer cancel()
	run.Echo = headless.New(headless.Text, a.err, a.err)
	if err := run.Open(ctx); err != nil {
		return errors.Join(err, run.Withdraw())
	}
	return a.goOnAlone(ctx, run, runner.Format, claim.Entry, a.job.Prompt)
}

// goOnAlone lets the parent of a detached process return, and does the work.
func (a *app) goOnAlone(ctx context.Context, run *batch.Run, format headless.Format, e roster.Entry, prompt string) error {
	_ = debug.SetCrashOutput(run.Log(), debug.CrashOptions{}) // without it, the task still shows as killed
	fmt.Fprintf(a.err, "iflow: started; see iflow task logs -f %s, and when it has ended, iflow changes diff %[1]s\n", e.Name)
	answer := e.Name
	if format != headless.Text {
		answer = `{"name":` + strconv.Quote(e.Name) + `}`
	}
	a.release(answer)
	debug.FreeOSMemory() // the listings from which the copy was made
	_, err := run.End(run.Work(ctx, prompt))
	return err
}

// vet fails for settings with which no task could run, and warns of those that let it change nothing.
func (a *app) vet(ctx context.Context, cfg *config.Config) error {
	changes, err := task.Vet(ctx, cfg, version())
	if err == nil && !changes {
		a.warn("nothing allows a change, so the copy is read-only, and a task can only answer\nhint: pass --yolo or --approval-mode auto_edit")
	}
	return err
}

var wordInName = lazy.Regexp(`[a-z0-9]{1,12}`)

// nameFor returns a new name that begins like a prompt.
func nameFor(prompt string) string {
	words := wordInName().FindAllString(strings.ToLower(prompt), 3)
	return strings.Join(append(words, strings.ToLower(rand.Text()[:5])), "-")
}
