package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
)

// app is what all the commands share.
type app struct {
	streams
	sessions sessionFlags
	job      job
	// raw is set while the terminal is, and a newline does not return the cursor.
	raw atomic.Bool
}

func newRootCommand(a *app) *cobra.Command {
	var options promptOptions
	root := &cobra.Command{
		Use:   "iflow [flags] [PROMPT]",
		Short: "A coding agent that does its work inside a sandbox",
		Long: `iflow is a coding agent that does its work inside a sandbox. Your key stays outside,
nothing leaves unasked, and iflow undo takes back what a run has changed.`,
		Example: `  iflow                                    # a conversation
  iflow -p "run the test suite"            # changes nothing
  iflow --yolo -p "fix the failing test"   # approves everything
  iflow sandbox run -- npm test            # no model
  iflow wrap claude                        # another vendor's agent`,
		Version: version() + ", commit " + commit(), Args: cobra.ArbitraryArgs, SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.checkFlags(cmd) },
		RunE:              func(cmd *cobra.Command, args []string) error { return a.converse(cmd, options, args) },
	}
	root.SetUsageFunc(printUsage)
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return hint.Errorf("%w", err).Try("see %s --help", cmd.CommandPath())
	})

	config.AddFlags(root.PersistentFlags())
	root.MarkFlagsMutuallyExclusive("yolo", "approval-mode")
	a.sessions.addFlags(root)
	root.RunE = a.orSessions(root.RunE)
	a.orExtensions(root)
	a.orEditor(root)
	root.Flags().StringVarP(&options.prompt, "prompt", "p", "", "Work on this prompt, print the answer and exit.")
	root.Flags().StringP(interactiveFlag, "i", "", "Begin an interactive session with this prompt.")
	root.Flags().StringVarP(&options.format, "output-format", "o", "text", "The form of the answer: text, json or stream-json.")
	root.Flags().StringVar(&options.schema, schemaFlag, "", "A file with a JSON Schema that the answer must fit.")
	choices := config.FlagChoices()
	choices["output-format"] = []string{"text", "json", "stream-json"}
	for name, values := range choices {
		_ = root.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // each flag exists
	}

	root.AddCommand(newSandboxCommand(a), newWrapCommand(a), newConfigCommand(a), newTrustCommand(a), newPolicyCommand(a),
		newCheckpointCommand(a), newUndoCommand(a), newChangesCommand(a), newTaskCommand(a), newMCPCommand(a), newExtensionsCommand(a),
		newDoctorCommand(a), newManCommand(a))
	explainArguments(root)
	return root
}

// read reads the configuration for the working directory.
func read(cmd *cobra.Command, headless bool, warn func(string)) (*config.Config, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("the working directory: %w", err)
	}
	return readIn(cmd, dir, headless, warn)
}

func readIn(cmd *cobra.Command, dir string, headless bool, warn func(string)) (*config.Config, error) {
	return task.Load(config.Options{Dir: dir, Environ: os.Environ(), Flags: cmd.Flags(), Headless: headless}, warn)
}

// load is [read] for a command that opens no task, which would show the warnings.
func (a *app) load(cmd *cobra.Command) (*config.Config, error) {
	cfg, err := read(cmd, true, a.warn)
	if err != nil {
		return nil, err
	}
	for _, warning := range cfg.Warnings {
		a.warn(warning)
	}
	return cfg, nil
}

// Person implements [task.Frontend]: the commands ask nothing.
func (*app) Person() task.Person { return nil }

// Show implements [task.Frontend].
func (a *app) Show(event session.Event) {
	switch e := event.(type) {
	case session.Notice:
		a.warn(e.Text)
	case session.Progress:
		fmt.Fprint(a.err, e.Text)
	}
}

func (a *app) report(outcome task.Outcome) {
	for _, line := range outcome.Lines() {
		fmt.Fprintln(a.err, "iflow:", plain.Text(line))
	}
}

func (a *app) warn(text string) {
	text = "iflow: warning: " + plain.Text(text) + "\n"
	if a.raw.Load() {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	fmt.Fprint(a.err, text)
}

// interruptible returns a context that ends at Ctrl-C. A second one ends the
// program at once, which is safe: a sandbox ends with its link.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	outliveClosedPipes()
	return ctx, stop
}

// outliveClosedPipes makes a write to one an error, where it would end the program
// before a task has done its last duties. Children would inherit signal.Ignore.
func outliveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// newGroup returns a command that only holds others.
func newGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	group.AddCommand(commands...)
	return group
}

// configured returns a command that needs the configuration.
func (a *app) configured(use, short string, check cobra.PositionalArgs, run func(cfg *config.Config, args []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: check, RunE: func(cmd *cobra.Command, args []string) error {
		cfg, err := a.load(cmd)
		if err != nil {
			return err
		}
		return run(cfg, args)
	}}
}

// say prints a line that may quote a project's files.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.out, plain.Text(fmt.Sprintf(format, args...)))
}

// confirm asks the person at the terminal. No answer is a no.
func (a *app) confirm() bool {
	fmt.Fprint(a.err, "Go ahead? [y/N] ")
	answer, _ := bufio.NewReader(a.in).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
